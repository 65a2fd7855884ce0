import json

from tests.formats.reading import actions, endings, read, save, words
from tests.importing.logs import imported, listed
from trajstore.formats.otel import traces
from trajstore.importing.log_file import Findings, open_log
from trajstore_schemas.actions import Delegate, Shell


def span(name, parent, start, end, attributes, **fields):
    times = {"start_time": (1_700_000_000 + start) * 10**9, "end_time": (1_700_000_000 + end) * 10**9}
    return {"trace_id": "t", "span_id": name, "parent_span_id": parent, **times, "attributes": attributes, **fields}


def chat(text):
    messages = {"input": ("user", "Fix it."), "output": ("assistant", text)}
    return {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": "7"} | {
        f"gen_ai.{side}.messages": json.dumps([{"role": role, "parts": [{"type": "text", "content": content}]}])
        for side, (role, content) in messages.items()
    }


def tool(name, **arguments):
    return {"openinference.span.kind": "TOOL", "tool.name": name, "input.value": json.dumps(arguments)}


SPANS = [
    span("last", "root", 20, 21, chat("Done.")),
    span("run", "http", 8, 9, tool("bash", command="pytest"), status={"code": "ERROR"}),
    span("inner", "outer", 2, 3, chat("Ask.")),
    span("outer", "root", 1, 4, {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 7}),
    span("ask", "root", 5, 10, tool("tester")),
    span("http", "ask", 5, 10, {}),
    span("sub", "http", 6, 7, chat("Test.")),
    span("root", None, 0, 22, {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "lead"}),
]


def test_spans_are_ordered_nested_and_counted_once(tmp_path):
    reading = read(traces, tmp_path / "flat.json", [*SPANS, span("noise", None, 0, 1, {}, trace_id="other")])
    trial = reading.trial
    assert (trial.started.goal, trial.started.agent, trial.started.model) == ("Fix it.", "lead", "m")
    assert words(trial) == ["Ask.", "Test.", "Done."]
    assert [step.decision.parent for step in trial.steps] == [None, "ask", None]
    assert sum(step.decision.usage.tokens_in for step in trial.steps) == 21
    assert (actions(trial), endings(trial)) == ([Delegate(), Shell("pytest")], [("ok", None), ("error", None)])
    assert "1 trace left out" in reading.warnings


def test_otlp_lines_read_like_a_flat_dump(tmp_path):
    def line(flat):
        attributes = [{"key": key, "value": {"stringValue": value}} for key, value in flat["attributes"].items()]
        ids = {"traceId": "t", "spanId": flat["span_id"], "parentSpanId": flat["parent_span_id"]}
        times = {"startTimeUnixNano": str(flat["start_time"]), "endTimeUnixNano": str(flat["end_time"])}
        status = {"code": 2 if "status" in flat else 0}
        return {
            "resourceSpans": [
                {"scopeSpans": [{"spans": [{**ids, **times, "attributes": attributes, "status": status}]}]}
            ]
        }

    assert (
        read(traces, tmp_path / "a.jsonl", list(map(line, SPANS))).parsed
        == read(traces, tmp_path / "b.json", SPANS).parsed
    )


def test_flattened_messages_sort_by_number(tmp_path):
    attributes = {"openinference.span.kind": "LLM", "llm.output_messages.0.message.content": "Done."}
    for number in (10, 2):
        prefix = f"llm.input_messages.{number}.message"
        attributes |= {f"{prefix}.role": "user", f"{prefix}.content": str(number)}
    trial = read(traces, tmp_path / "t.json", [span("a", None, 0, 1, attributes)]).trial
    assert (trial.started.goal, words(trial)) == ("2", ["Done."])


def test_a_trace_is_handed_on_before_the_next_is_held(tmp_path):
    lines = [span("a", None, 0, 1, chat("One.")), span("b", None, 0, 1, chat("Two."), trace_id="u"), {"other": 1}]
    findings = Findings()
    trials = traces.read(open_log(save(tmp_path / "spans.jsonl", lines), findings=findings))
    assert (next(trials).events[0].session, findings.unknown_records) == ("t", {})
    assert (len(list(trials)), len(findings.unknown_records)) == (1, 1)


def test_messages_may_lie_in_a_spans_events(tmp_path):
    def told(role, content, answer):
        return [
            {"name": f"gen_ai.{role}.message", "attributes": {"content": json.dumps(content)}},
            {"name": "gen_ai.choice", "attributes": {"message": json.dumps([{"text": answer}, {"toolUse": {}}])}},
        ]

    spans = [
        span("a", None, 0, 1, {"gen_ai.operation.name": "chat"}, events=told("user", [{"text": "Fix it."}], "Test.")),
        span("b", None, 1, 2, {"gen_ai.tool.name": "shell"}, events=told("tool", {"command": "pytest"}, "1 passed")),
    ]
    spans[1]["name"] = "execute_tool shell"
    trial = read(traces, tmp_path / "spans.json", spans).trial
    assert (trial.started.goal, words(trial), actions(trial)) == ("Fix it.", ["Test."], [Shell("pytest")])
    assert trial.calls[0].result.output == "1 passed"


def test_a_trace_that_gains_earlier_spans_has_grown(db, tmp_path):
    spans = [span("b", "a", 2, 3, tool("bash", command="ls")), span("c", "a", 0, 1, chat("Look."))]
    for length in (1, 2):
        imported(db, save(tmp_path / "spans.jsonl", spans[:length]))
    assert [words(trial) for trial, _ in listed(db)] == [["Look."]]


def test_a_trace_of_chains_alone_is_a_trial(tmp_path):
    chain = {"openinference.span.kind": "CHAIN", "input.value": "Why?", "output.value": "Because."}
    trial = read(traces, tmp_path / "spans.json", [span("a", None, 0, 1, chain)]).trial
    assert (trial.started.goal, words(trial)) == ("Why?", ["Because."])
