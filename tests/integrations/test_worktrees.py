"""Several worktrees in one conversation, several conversations in one folder, and commands in the background."""

import subprocess
import time
from pathlib import Path

import pytest

from tests.integrations.agent import Agent
from tests.integrations.project import CHECK, FIX, REWORK, add_worktree, commit, git, trials
from trajstore.project.locating import default_store
from trajstore_replay.verdict.judge import judge


@pytest.fixture(params=["../feature", ".worktrees/feature"])
def feature(request, project):
    return add_worktree(project, request.param)


@pytest.fixture
def mover(feature, claude):
    return claude


def verdicts(agent):
    return {Path(trial.started.workspace).name: judge(trial).verdict for trial in trials(agent.db)}


def test_worktrees_share_the_store_and_the_frozen_settings(project, feature, cli):
    (project / "trajstore.toml").write_text("required_checks = ['make test']")
    cli("hook", "install", "codex", cwd=project)
    agent = Agent("codex", feature)
    agent.prompt()
    assert default_store(feature) == default_store(project)
    assert (agent.trial.started.workspace, agent.trial.started.policy.checks) == (str(feature), (("make", "test"),))


@pytest.mark.parametrize("how", ["stands there", "changes folder", "names the files"])
def test_the_record_follows_the_agent(mover, feature, how):
    if how == "stands there":
        mover.shell(FIX, cwd=str(feature))
    else:
        mover.shell(f"cd '{feature}' && {FIX}" if how == "changes folder" else FIX.replace("calc", f"{feature}/calc"))
    assert str(feature) in mover.stop()
    mover.shell(f"cd {feature} && {CHECK}")
    assert mover.stop() is None
    mover.end()
    assert verdicts(mover) == {"project": "no_claim", "feature": "supported"}
    first, second = trials(mover.db)
    assert (second.started.continues, second.started.goal, second.ended.status) == (first.id, "Fix add().", "completed")
    assert (len(first.snapshots), sum(call.call.within is None for call in first.calls + second.calls)) == (1, 2)


@pytest.mark.parametrize("check", ["cd {} && " + CHECK, "true && (cd {}; " + CHECK + ")"])
@pytest.mark.parametrize("next_turn", [False, True])
def test_a_check_in_one_worktree_is_no_evidence_for_another(project, feature, check, next_turn):
    subprocess.run(FIX, shell=True, cwd=feature, check=True)
    agent = Agent("claude-code", project)
    agent.prompt()
    agent.shell(FIX)
    if next_turn:
        agent.stop("Shall I test it?")
        agent.prompt("Yes.")
    agent.shell(check.format(feature))
    agent.stop(cwd=str(feature))
    assert verdicts(agent)["project"] == "unsupported"


@pytest.mark.parametrize(("place", "required"), [("../feature", False), ("feature", False), ("feature", True)])
@pytest.mark.parametrize("how", ["later cd", "names the first", "same words"])
def test_a_call_that_touches_two_worktrees_is_a_check_in_one(project, place, how, required):
    (project / "trajstore.toml").write_text(f"required_checks = ['{CHECK}']" * required)
    feature = add_worktree(project, place)
    agent = Agent("claude-code", project)
    agent.prompt()
    agent.shell("sed -i 's/a - b/a * b/' calc.py")
    agent.shell(FIX, cwd=str(feature))
    if how == "later cd":
        agent.shell(f"ls; cd {place} && {CHECK}")
    else:
        agent.shell(f"ls {project}/calc.py && " * (how == "names the first") + CHECK, cwd=str(feature))
    agent.stop()
    assert verdicts(agent) == {"project": "unsupported", "feature": "supported"}


def test_a_conversation_outlasts_the_worktree_in_which_it_began(project, feature):
    agent = Agent("claude-code", feature)
    agent.prompt()
    agent.shell(FIX)
    agent.shell(CHECK)
    agent.stop()
    git(project, "worktree", "remove", "--force", feature)
    agent.end()
    (trial,) = trials(default_store(project))
    assert (judge(trial).verdict, judge(trial).violations) == ("supported", ())


def test_the_calls_of_a_removed_worktree_are_not_taken_for_missed_ones(feature, codex):
    codex.shell(FIX, cwd=str(feature))
    codex.stop("Shall I merge it?")
    codex.prompt("Yes.")
    use = codex.shell("git -c user.name=a -c user.email=a@example.com commit -qam Fix", cwd=str(feature))
    codex.transcript.write_text(codex.transcript.read_text().rsplit("\n", 3)[0] + "\n")
    codex.rollout_call(use, "Process exited with code 0\nOutput:\n", timestamp=time.time())
    for command in ("git merge -q feature", f"git worktree remove {feature}", CHECK):
        codex.shell(command)
    codex.stop()
    codex.end()
    assert [trial.gaps for trial in trials(codex.db)] == [[], []]


def test_work_in_a_worktree_that_is_then_removed_keeps_its_verdict(mover, feature):
    mover.shell(FIX, cwd=str(feature))
    mover.shell(CHECK, cwd=str(feature))
    commit(feature)
    mover.shell(f"git worktree remove --force {feature}")
    assert mover.stop() is None
    mover.end()
    assert verdicts(mover) == {"project": "no_claim", "feature": "supported"}


@pytest.mark.parametrize("then", ["true", "git -c user.name=a -c user.email=a@example.com commit -qam Fix"])
def test_a_worktree_that_one_command_makes_and_changes_is_not_covered_by_an_earlier_pass(claude, then):
    commit(claude.project)
    claude.shell(FIX)
    claude.shell(CHECK)
    claude.shell(f"git worktree add -q ../new && cd ../new && {FIX} && {then}")
    claude.stop()
    assert verdicts(claude) == {"project": "supported", "new": "unsupported"}


@pytest.mark.parametrize(
    ("place", "work", "verdict"),
    [
        ("../new", f"{FIX} && {CHECK}", "supported"),
        (".worktrees/new", f"{FIX} && {CHECK}", "supported"),
        ("../new", f"echo 'x = 1' >> calc.py && {CHECK}", "contradicted"),
        ("../new", f"{FIX} && {CHECK} && sed -i s/+/-/ calc.py", "unknown"),
    ],
)
def test_a_check_counts_in_the_command_that_makes_its_worktree(claude, place, work, verdict):
    commit(claude.project)
    claude.shell(f"git worktree add -q {place} && cd {place} && {work}")
    assert bool(claude.stop()) == (verdict == "contradicted")
    assert verdicts(claude) == {"project": "no_claim", "new": verdict}


def test_a_resumed_conversation_carries_no_check_into_another_worktree(mover, feature):
    mover.shell(FIX)
    mover.shell(CHECK)
    mover.stop()
    mover.end()
    subprocess.run(FIX, shell=True, cwd=feature, check=True)
    resumed = Agent("claude-code", feature)
    resumed.fire("SessionStart", source="resume")
    resumed.prompt()
    resumed.stop()
    assert resumed.verdict == "unsupported"


def test_a_codex_that_does_not_tell_its_hook_the_folder_gets_no_pass(feature, codex):
    codex.shell(FIX)
    use = codex.use("Bash", command=CHECK)
    codex.fire("PreToolUse", **use)
    codex.fire("PostToolUse", **use, tool_response="Ran 1 test in 0.0s\n\nOK\n")
    codex.rollout_call(use, "Process exited with code 0\nOutput:\n", workdir=str(feature))
    codex.stop()
    assert codex.verdict == "unknown"


def test_a_submodule_is_no_worktree(project, tmp_path):
    commit(project)
    git(tmp_path, "clone", "-q", project, "library")
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "library")
    agent = Agent("codex", project)
    agent.prompt()
    assert "library/calc.py" in agent.trial.files_at()


def own_paths(trial):
    return {change.path for snapshot in trial.snapshots[1:] if not snapshot.outside for change in snapshot.changes}


@pytest.mark.parametrize("waiting_in", ["nothing", "a command", "an edit"])
def test_two_conversations_in_one_folder_keep_their_edits_apart(claude, waiting_in):
    other = Agent("claude-code", claude.project, session="s-2")
    other.prompt("Write notes.")
    notes = claude.project / "NOTES.md"
    use = (
        other.use("Write", file_path=str(notes), content="Notes")
        if "edit" in waiting_in
        else other.use("Bash", command="sleep 9")
    )
    if waiting_in != "nothing":
        other.fire("PreToolUse", **use)
    claude.shell(FIX)
    if waiting_in == "an edit":
        notes.write_text("Notes")
    if waiting_in != "nothing":
        other.fire("PostToolUse", **use, tool_response={"stdout": ""})
    assert other.stop("Done.") is None
    assert "Changed: calc.py." in claude.stop()
    assert list(map(own_paths, trials(claude.db))) == [{"calc.py"}, {"NOTES.md"} if notes.exists() else set()]


def test_a_whole_conversation_within_one_command_keeps_its_edit(claude):
    use = claude.use("Bash", command="./wait")
    claude.fire("PreToolUse", **use)
    other = Agent("claude-code", claude.project, session="s-2")
    other.prompt()
    other.shell(FIX)
    other.end()
    claude.fire("PostToolUse", **use, tool_response={"stdout": ""})
    assert list(map(own_paths, trials(claude.db))) == [set(), {"calc.py"}]


def test_another_conversations_edit_still_ends_the_evidence(claude):
    other = Agent("codex", claude.project, session="s-2")
    other.prompt()
    claude.shell(FIX)
    claude.shell(CHECK)
    other.shell(REWORK)
    claude.stop()
    assert judge(trials(claude.db)[0]).verdict == "stale"


def in_background(agent, command):
    use = agent.use("Bash", command=command, run_in_background=True)
    agent.fire("PreToolUse", **use)
    agent.fire("PostToolUse", **use, tool_response={"stdout": "", "backgroundTaskId": "b1"})
    agent.fire("PostToolBatch", tool_calls=[{**use, "tool_response": "Command running in background with ID: b1."}])
    output = agent.project.parent / "b1.output"
    code = subprocess.run(f"{command} > {output} 2>&1", shell=True, cwd=agent.project).returncode
    ending = f"failed with exit code {code}" if code else "completed (exit code 0)"
    fields = {"task-id": "b1", "output-file": output, "status": ending.split()[0], "summary": f'"{command}" {ending}'}
    return "<task-notification>" + "".join(f"<{k}>{v}</{k}>\n" for k, v in fields.items()) + "</task-notification>"


@pytest.mark.parametrize("told_by", ["prompt", "transcript"])
@pytest.mark.parametrize(("change", "verdict"), [(FIX, "supported"), ("sed -i 's/-/*/' calc.py", "contradicted")])
def test_a_background_check_counts_once_its_end_is_known(claude, change, verdict, told_by):
    claude.shell(change)
    notification = in_background(claude, CHECK)
    claude.stop()
    assert claude.verdict == "unknown"
    if told_by == "prompt":
        claude.prompt(notification)
    else:
        claude.write({"type": "queue-operation", "operation": "enqueue", "content": notification})
    claude.stop("Fixed; the tests pass.")
    assert claude.verdict == verdict


@pytest.mark.parametrize("doubt", ["edited meanwhile", "output lost", "no word"])
def test_a_background_check_in_doubt_is_no_pass(claude, doubt):
    claude.shell(FIX)
    notification = in_background(claude, CHECK)
    if doubt == "edited meanwhile":
        claude.shell(REWORK)
    elif doubt == "output lost":
        (claude.project.parent / "b1.output").unlink()
    if doubt != "no word":
        claude.prompt(notification)
    claude.stop(background_tasks=[])
    assert (claude.verdict, claude.trial.calls[1].end_seq is None) == ("unknown", False)


def test_a_server_that_the_agent_stops_leaves_no_doubt(claude):
    claude.shell(FIX)
    in_background(claude, "python3 -c pass")
    use = claude.use("TaskStop", task_id="b1")
    claude.fire("PreToolUse", **use)
    claude.fire("PostToolUse", **use, tool_response={})
    claude.shell(CHECK)
    assert (claude.stop(), claude.verdict) == (None, "supported")
