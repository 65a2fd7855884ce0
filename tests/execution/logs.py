"""Small logs in several agents' formats, and the repositories that they start from."""

import json
import subprocess

ROOT = "/testbed"
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


def git(folder, *words):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout.decode()


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            (folder / path).unlink()
        else:
            (folder / path).write_bytes(content.encode())
    return folder


def repository(folder, files):
    git(write(folder, files), "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Base")
    return folder


def diff_to(repo, files):
    """What git prints for these final files. The repository is left as it was."""
    git(write(repo, files), "add", "-A")
    diff = git(repo, "diff", "--cached")
    git(repo, "reset", "-q", "--hard")
    return diff


def mini(commands, submission="", task="t", submit=SUBMIT):
    """A command, or (command, exit code, output)."""
    messages = [{"role": "system", "content": "Work."}, {"role": "user", "content": "Fix it."}]
    for step in commands:
        command, code, output = (step, 0, "") if isinstance(step, str) else step
        messages.append({"role": "assistant", "content": f"```bash\n{command}\n```"})
        messages.append({"role": "user", "content": f"<returncode>{code}</returncode>\n<output>\n{output}</output>"})
    messages += [{"role": "assistant", "content": f"```bash\n{submit}\n```"}, {"role": "user", "content": submission}]
    info = {"exit_status": "Submitted", "submission": submission, "config": {"environment": {"cwd": ROOT}}}
    return {"trajectory_format": "mini-swe-agent-1", "instance_id": task, "info": info, "messages": messages}


def swe_agent(steps, submission):
    """(action, observation, the folder afterwards), with app.py as the open file."""
    trajectory = [
        {"action": action, "observation": seen, "state": {"open_file": f"{ROOT}/app.py", "working_dir": ROOT + folder}}
        for action, seen, folder in steps
    ]
    return {"trajectory": trajectory, "history": [], "info": {"exit_status": "submitted", "submission": submission}}


def openhands(steps, submission):
    """A command, or the editor's arguments."""
    history = []
    for step in steps:
        kind, arguments = ("run", {"command": step}) if isinstance(step, str) else ("edit", step)
        at, extras = len(history), {"metadata": {"exit_code": 0}} if kind == "run" else {}
        history.append({"id": at, "source": "agent", "action": kind, "args": arguments})
        history.append({"id": at + 1, "cause": at, "observation": kind, "content": "", "extras": extras})
    return [
        {"instance_id": "t", "instruction": "Fix it.", "history": history, "test_result": {"git_patch": submission}}
    ]


def claude_code(steps):
    """(tool, input), or with a third item: the error that answered it, or what a Read showed."""
    lines = [{"type": "user", "cwd": ROOT, "message": {"role": "user", "content": "Fix it."}}]
    for number, (tool, given, *error) in enumerate(steps):
        use = {"type": "tool_use", "id": f"c{number}", "name": tool, "input": given}
        failed = bool(error) and tool != "Read"
        answer = {"type": "tool_result", "tool_use_id": use["id"], "content": "".join(error), "is_error": failed}
        lines.append({"type": "assistant", "message": {"id": f"m{number}", "role": "assistant", "content": [use]}})
        lines.append({"type": "user", "message": {"role": "user", "content": [answer]}})
    return [line | {"sessionId": "s", "uuid": str(at), "parentUuid": None} for at, line in enumerate(lines)]


def codex(steps):
    """A patch, or the arguments of a command."""
    items = []
    for number, step in enumerate(steps):
        if isinstance(step, str):
            request = {"type": "custom_tool_call", "name": "apply_patch", "input": step}
        else:
            request = {"type": "function_call", "name": "exec_command", "arguments": json.dumps(step)}
        answer = {"type": request["type"] + "_output", "output": "Exit code: 0\nOutput:\n"}
        items += [item | {"call_id": f"c{number}"} for item in (request, answer)]
    header = {"type": "session_meta", "payload": {"id": "s", "cwd": ROOT}}
    return [header, *({"type": "response_item", "payload": item} for item in items)]
