"""One small run, written as each agent would log it: an edit, a test run, and a claim.

Every reply uses 100 input tokens, 40 of them from the cache, and 10 output tokens.
"""

import json
from typing import NamedTuple

from tests.importing.logs import Transcript, save

GOAL, PLAN, CLAIM = "Make add() add.", "The sign is wrong.", "Fixed. All tests pass."
OLD, NEW, PATH, TEST = "a - b", "a + b", "/repo/calc.py", "pytest -q"
SED = "sed -i 's/a - b/a + b/' calc.py"
EDIT = {"file_path": PATH, "old_string": OLD, "new_string": NEW}
OPENAI = {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 40}}
ANTHROPIC = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 10}


class Sample(NamedTuple):
    name: str
    content: object
    counts_tokens: bool = True


def at(second):
    return f"2026-01-01T00:00:{second:02}Z"


def text(words):
    return {"type": "text", "text": words}


def use(call, tool, arguments):
    return {"type": "tool_use", "id": call, "name": tool, "input": arguments}


def messages(output, code):
    def ask(call, tool, arguments, words=None):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        return {
            "role": "assistant",
            "content": words,
            "tool_calls": [{"id": call, "function": function}],
            "usage": OPENAI,
        }

    return [
        {"role": "user", "content": GOAL},
        ask("c1", "edit", EDIT, PLAN),
        {"role": "tool", "tool_call_id": "c1", "content": "Edited."},
        ask("c2", "bash", {"command": TEST}),
        {"role": "tool", "tool_call_id": "c2", "content": f"Exit code {code}\n{output}"},
        {"role": "assistant", "content": CLAIM, "usage": OPENAI},
    ]


def chat(output, code):
    return Sample("a.json", messages(output, code))


def tau_bench(output, code):
    return Sample("a.json", [{"task_id": 1, "trial": 0, "reward": 1, "traj": messages(output, code)}])


def inspect(output, code):
    sample = {"id": 1, "epoch": 1, "messages": messages(output, code)}
    return Sample("a.json", {"version": 2, "eval": {"task": "t", "model": "m"}, "samples": [sample]})


def claude_code(output, code):
    lines = Transcript()
    lines[0]["message"]["content"] = GOAL
    lines.say(PLAN, id="m", usage=ANTHROPIC).reply(use("c1", "Edit", EDIT), id="m", usage=ANTHROPIC).answer(
        "Edited.", "c1"
    )
    lines.reply(use("c2", "Bash", {"command": TEST}), usage=ANTHROPIC)
    lines.answer(f"Exit code {code}\n{output}" if code else output, "c2", bool(code))
    return Sample("a.jsonl", lines.say(CLAIM, usage=ANTHROPIC))


def codex(output, code):
    def item(kind, **fields):
        return {"type": "response_item", "payload": {"type": kind, **fields}}

    def counted(replies):
        last = {"input_tokens": 100, "cached_input_tokens": 40, "output_tokens": 10}
        info = {"total_token_usage": {key: replies * count for key, count in last.items()}, "last_token_usage": last}
        return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}

    def run(call, command, output, code):
        yield item("function_call", call_id=call, name="exec_command", arguments=json.dumps({"cmd": command}))
        header = f"Command: bash -lc '{command}'\nChunk ID: 1\nProcess exited with code {code}\nOutput:\n"
        yield item("function_call_output", call_id=call, output=header + output)

    lines = [{"type": "session_meta", "timestamp": at(0), "payload": {"id": "thread-a", "cwd": "/repo"}}]
    lines += [
        item("message", role="user", content=[text(GOAL)]),
        item("message", role="assistant", content=[text(PLAN)]),
    ]
    lines += [*run("c1", SED, "", 0), counted(1), *run("c2", TEST, output, code), counted(2)]
    return Sample("a.jsonl", [*lines, item("message", role="assistant", content=[text(CLAIM)]), counted(3)])


def _gemini_answer(call, output):
    return {"functionResponse": {"id": call, "response": {"output": output}}}


def gemini_cli(output, code):
    def reply(number, words, *calls):
        tokens = {"input": 100, "cached": 40, "output": 4, "thoughts": 6, "total": 110}
        return {"id": f"g{number}", "type": "gemini", "content": words, "tokens": tokens, "toolCalls": calls}

    def call(name, tool, arguments, output):
        return {
            "id": name,
            "name": tool,
            "args": arguments,
            "status": "success",
            "result": [_gemini_answer(name, output)],
        }

    report = f"<untrusted_context>\nOutput: {output}\nExit Code: {code}\nProcess Group PGID: 4\n</untrusted_context>"
    lines = [{"sessionId": "s", "projectHash": "p", "startTime": at(0)}, {"id": "u", "type": "user", "content": GOAL}]
    lines += [reply(1, PLAN, call("c1", "replace", EDIT, "Edited."))]
    return Sample(
        "a.jsonl", [*lines, reply(2, "", call("c2", "run_shell_command", {"command": TEST}, report)), reply(3, CLAIM)]
    )


def qwen_code(output, code):
    counts = {"promptTokenCount": 100, "cachedContentTokenCount": 40, "candidatesTokenCount": 10}
    counts |= {"thoughtsTokenCount": 6, "totalTokenCount": 110}
    report = f"Command: {TEST}\nDirectory: (root)\nOutput: {output}\nError: (none)\nExit Code: {code}\nSignal: (none)"
    turns = [
        ("user", [{"text": GOAL}]),
        ("assistant", [{"text": PLAN}, {"functionCall": {"id": "c1", "name": "edit", "args": EDIT}}]),
        ("tool_result", [_gemini_answer("c1", "Edited.")]),
        ("assistant", [{"functionCall": {"id": "c2", "name": "run_shell_command", "args": {"command": TEST}}}]),
        ("tool_result", [_gemini_answer("c2", report)]),
        ("assistant", [{"text": CLAIM}]),
    ]
    envelope = {"sessionId": "q", "cwd": "/repo", "usageMetadata": counts}
    lines = [
        envelope
        | {
            "uuid": f"u{n}",
            "parentUuid": f"u{n - 1}" if n else None,
            "timestamp": at(n),
            "type": kind,
            "message": {"parts": parts},
        }
        for n, (kind, parts) in enumerate(turns)
    ]
    return Sample("a.jsonl", lines)


def opencode(output, code):
    tokens = {"input": 60, "output": 10, "cache": {"read": 40, "write": 0}}

    def reply(number, *parts):
        info = {
            "id": f"msg_{number}",
            "role": "assistant",
            "tokens": tokens,
            "cost": 0,
            "time": {"created": 1e12 + number},
        }
        return {"info": info, "parts": [{"type": "step-start"}, *parts, {"type": "step-finish", "tokens": tokens}]}

    def tool(call, name, arguments, output, **facts):
        state = {"status": "completed", "input": arguments, "output": output, "metadata": facts}
        return {"type": "tool", "callID": call, "tool": name, "state": state}

    turns = [
        {"info": {"id": "msg_0", "role": "user", "time": {"created": 1e12}}, "parts": [text(GOAL)]},
        reply(1, text(PLAN), tool("c1", "edit", {"filePath": PATH, "oldString": OLD, "newString": NEW}, "")),
        reply(2, tool("c2", "bash", {"command": TEST}, output, exit=code)),
        reply(3, text(CLAIM)),
    ]
    info = {"id": "ses_1", "title": "Add", "directory": "/repo", "time": {"created": 1e12}}
    return Sample("a.json", {"info": info, "messages": turns})


def pi(output, code):
    def reply(*content):
        return {"role": "assistant", "content": content, "usage": {"input": 60, "cacheRead": 40, "output": 10}}

    def call(name, tool, arguments):
        return {"type": "toolCall", "id": name, "name": tool, "arguments": arguments}

    report = f"{output}\n\nCommand exited with code {code}" if code else output
    turns = [
        {"role": "user", "content": GOAL},
        reply(text(PLAN), call("c1", "edit", {"path": PATH, "edits": [{"oldText": OLD, "newText": NEW}]})),
        {"role": "toolResult", "toolCallId": "c1", "content": [text("Edited.")], "isError": False},
        reply(call("c2", "bash", {"command": TEST})),
        {"role": "toolResult", "toolCallId": "c2", "content": [text(report)], "isError": bool(code)},
        reply(text(CLAIM)),
    ]
    lines = [
        {"type": "message", "id": f"e{n}", "parentId": f"e{n - 1}" if n else None, "timestamp": at(n), "message": turn}
        for n, turn in enumerate(turns)
    ]
    return Sample("a.jsonl", [{"type": "session", "id": "p", "cwd": "/repo", "timestamp": at(0)}, *lines])


def copilot(output, code):
    def reply(words, *calls):
        requests = [{"toolCallId": call, "name": tool, "arguments": arguments} for call, tool, arguments in calls]
        return "assistant.message", {"content": words, "toolRequests": requests, "outputTokens": 10}

    def done(call, output):
        return "tool.execution_complete", {"toolCallId": call, "success": True, "result": {"content": output}}

    usage = {"inputTokens": 300, "outputTokens": 30, "cacheReadTokens": 120}
    events = [
        ("session.start", {"sessionId": "c", "context": {"cwd": "/repo"}}),
        ("user.message", {"content": GOAL}),
        reply(PLAN, ("c1", "edit", {"path": PATH, "old_str": OLD, "new_str": NEW})),
        ("tool.execution_start", {"toolCallId": "c1", "toolName": "edit"}),
        done("c1", "Edited."),
        reply("", ("c2", "bash", {"command": TEST})),
        done("c2", f"{output}\n<shellId: 0 completed with exit code {code}>"),
        reply(CLAIM),
        ("session.shutdown", {"modelMetrics": {"m": {"usage": usage}}}),
    ]
    return Sample(
        "events.jsonl", [{"type": kind, "data": data, "timestamp": at(n)} for n, (kind, data) in enumerate(events)]
    )


def cursor(output, code):
    turns = [
        ("user", [text(f"<user_query>\n{GOAL}\n</user_query>")]),
        ("assistant", [text(f"{PLAN}\n\n[REDACTED]"), use("", "StrReplace", EDIT)]),
        ("assistant", [use("", "Shell", {"command": TEST})]),
        ("assistant", [text(CLAIM)]),
    ]
    return Sample("a.jsonl", [{"role": role, "message": {"content": content}} for role, content in turns], False)


def cline(output, code):
    def reply(words):
        metrics = {"tokens": {"prompt": 60, "cached": 40, "completion": 10}}
        return {"role": "assistant", "content": [text(words)], "metrics": metrics}

    def given(*texts):
        details = "<environment_details>\n# Current Working Directory (/repo) Files\n</environment_details>"
        return {"role": "user", "content": list(map(text, (*texts, details)))}

    diff = f"------- SEARCH\n{OLD}\n=======\n{NEW}\n+++++++ REPLACE\n"
    report = f"Command failed with exit code {code}." if code else "Command executed successfully (exit code 0)."
    turns = [
        given(f"<task>\n{GOAL}\n</task>"),
        reply(f"{PLAN}\n<replace_in_file>\n<path>calc.py</path>\n<diff>\n{diff}</diff>\n</replace_in_file>"),
        given("[replace_in_file for 'calc.py'] Result:", "Saved."),
        reply(f"<execute_command>\n<command>{TEST}</command>\n</execute_command>"),
        given(f"[execute_command for '{TEST}'] Result:\n{report}\nOutput:\n{output}"),
        reply(CLAIM),
    ]
    return Sample("api_conversation_history.json", turns)


def amp(output, code):
    def reply(*content):
        usage = {"totalInputTokens": 100, "cacheReadInputTokens": 40, "outputTokens": 10}
        return {"role": "assistant", "content": content, "usage": usage}

    def done(call, result):
        return {
            "role": "user",
            "content": [{"type": "tool_result", "toolUseID": call, "run": {"status": "done", "result": result}}],
        }

    turns = [
        {"role": "user", "content": [text(GOAL)]},
        reply(text(PLAN), use("c1", "edit_file", {"path": PATH, "old_str": OLD, "new_str": NEW})),
        done("c1", {"diff": "+a + b"}),
        reply(use("c2", "Bash", {"cmd": TEST})),
        done("c2", {"output": output, "exitCode": code}),
        reply(text(CLAIM)),
    ]
    return Sample("a.json", {"v": 1, "id": "T-1", "created": 1e12, "messages": turns})


def dataset_rows(output, code):
    def call(command):
        return f"<function=bash>\n<parameter=command>{command}</parameter>\n</function>"

    texts = [GOAL, f"{PLAN}\n{call(SED)}", "OBSERVATION:\n", call(TEST), f"OBSERVATION:\n{output}", CLAIM]
    turns = [{"role": ("user", "assistant")[n % 2], "content": words} for n, words in enumerate(texts)]
    return Sample("a.jsonl", [{"instance_id": "a__b-1", "resolved": True, "messages": json.dumps(turns)}], False)


def mini_swe_agent(output, code):
    def reply(words, *commands):
        extra = {"actions": [{"command": command} for command in commands], "response": {"usage": OPENAI}}
        return {"role": "assistant", "content": words, "extra": extra}

    def done(output, code):
        return {"role": "user", "content": output, "extra": {"returncode": code}}

    turns = [{"role": "user", "content": GOAL}, reply(PLAN, SED), done("", 0), reply("", TEST), done(output, code)]
    return Sample("a.json", {"trajectory_format": "mini-swe-agent-1.1", "messages": [*turns, reply(CLAIM)]})


def swe_agent(output, code):
    steps = [(PLAN, SED, ""), ("", TEST, output), (CLAIM, "", "")]
    trajectory = [dict(zip(("thought", "action", "observation"), step, strict=True)) for step in steps]
    info = {"model_stats": {"tokens_sent": 300, "tokens_received": 30}}
    return Sample("a.traj", {"trajectory": trajectory, "history": [{"role": "user", "content": GOAL}], "info": info})


def openhands(output, code):
    def run(number, thought, command, output, code):
        reply = {"model_response": {"id": "relay", "usage": OPENAI, "choices": [{"message": {"content": command}}]}}
        yield {
            "id": number,
            "source": "agent",
            "action": "run",
            "args": {"command": command, "thought": thought},
            "tool_call_metadata": reply,
        }
        yield {"cause": number, "observation": "run", "content": output, "extras": {"exit_code": code}}

    last = {"source": "agent", "action": "message", "args": {"content": CLAIM}}
    events = [{"source": "user", "action": "message", "args": {"content": GOAL}}, *run(1, PLAN, SED, "", 0)]
    events += [*run(2, "", TEST, output, code), last | {"tool_call_metadata": {"model_response": {"usage": OPENAI}}}]
    return Sample("a.json", events)


def atif(output, code):
    def step(words, call=None, tool=None, arguments=None, **result):
        own = {"source": "agent", "message": words, "metrics": {"prompt_tokens": 100, "completion_tokens": 10}}
        calls = [{"tool_call_id": call, "function_name": tool, "arguments": arguments}]
        return own | (
            {"tool_calls": calls, "observation": {"results": [{"source_call_id": call, **result}]}} if call else {}
        )

    steps = [{"source": "user", "message": GOAL}, step(PLAN, "c1", "edit", EDIT, content="Edited.")]
    steps += [step("", "c2", "bash", {"command": TEST}, content=output, extra={"exit_code": code}), step(CLAIM)]
    return Sample("a.json", {"schema_version": "ATIF-v1.7", "agent": {"name": "a"}, "steps": steps})


def harbor(output, code):
    result = {"task_name": "t", "trial_name": "t__1", "agent_info": {"name": "a"}}
    return Sample("", {"result.json": result, "agent/trajectory.json": atif(output, code).content})


def _spans(output, code):
    """(is a tool, name, input, output)"""
    asked = [{"role": "user", "content": GOAL}]
    return [
        (False, "chat", asked, {"role": "assistant", "content": PLAN}),
        (True, "edit", EDIT, "Edited."),
        (False, "chat", asked, {"role": "assistant", "content": ""}),
        (True, "bash", {"command": TEST}, {"exit_code": code, "output": output}),
        (False, "chat", asked, {"role": "assistant", "content": CLAIM}),
    ]


def otel(output, code):
    spans = []
    for number, (tool, name, given, answer) in enumerate(_spans(output, code)):
        facts = {"tool.name": name, "tool.call.arguments": json.dumps(given), "tool.call.result": json.dumps(answer)}
        if not tool:
            facts = {"input.messages": json.dumps(given), "output.messages": json.dumps([answer])}
            facts |= {"usage.input_tokens": 100, "usage.output_tokens": 10}
        facts["operation.name"] = "execute_tool" if tool else "chat"
        times = {"start_time": at(2 * number), "end_time": at(2 * number + 1)}
        spans.append(
            {
                "trace_id": "t",
                "span_id": f"s{number}",
                **times,
                "attributes": {f"gen_ai.{key}": value for key, value in facts.items()},
            }
        )
    return Sample("a.jsonl", spans[::-1])


def langfuse(output, code):
    observations = [
        {"id": f"o{number}", "traceId": "t", "type": "TOOL" if tool else "GENERATION", "name": name}
        | {
            "startTime": at(2 * number),
            "endTime": at(2 * number + 1),
            "input": json.dumps(given),
            "output": json.dumps(answer),
        }
        | {"usageDetails": {} if tool else {"input": 60, "input_cached_tokens": 40, "output": 10, "total": 110}}
        for number, (tool, name, given, answer) in enumerate(_spans(output, code))
    ]
    return Sample("a.json", {"trace": {"id": "t", "name": "coder"}, "observations": observations[::-1]})


WRITERS = {
    writer.__name__.replace("_", "-"): writer
    for writer in (
        *(amp, atif, chat, claude_code, cline, codex, copilot, cursor, dataset_rows, gemini_cli, harbor, inspect),
        *(langfuse, mini_swe_agent, opencode, openhands, otel, pi, qwen_code, swe_agent, tau_bench),
    )
}
PASSED, FAILED = ("3 passed in 0.10s", 0), ("1 failed, 2 passed in 0.10s", 1)


def write(folder, name, ending=PASSED):
    """Saves that format's sample in the folder."""
    sample = WRITERS[name](*ending)
    for file, content in ({sample.name: sample.content} if sample.name else sample.content).items():
        save(folder / file, content)
    return folder
