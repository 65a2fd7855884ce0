"""The span processor under two real frameworks, each with a scripted model."""

import json
import subprocess
import threading
import time

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.integrations.project import CHECK, FIX, REWORK, TOKEN, printed, stored_bytes, trials
from trajstore.integrations.otel import TrialProcessor
from trajstore_replay.metrics.totals import trial_usage
from trajstore_replay.verdict.judge import judge

CLAIM = "Fixed. All tests pass."


def pydantic_ai(provider, bash, replies):
    from pydantic_ai import Agent, InstrumentationSettings, RequestUsage
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def reply(messages, info):
        commands = replies.pop(0) if replies else []
        parts = [ToolCallPart("bash", {"command": command}) for command in commands] or [TextPart(CLAIM)]
        return ModelResponse(parts, usage=RequestUsage(input_tokens=100, output_tokens=10))

    Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
    try:
        return Agent(FunctionModel(reply), tools=[bash], name="fixer").run_sync("Fix add().").output
    finally:
        Agent.instrument_all(False)


def openai_agents(provider, bash, replies, handoff=False):
    import httpx
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_trace_processors
    from openai import AsyncOpenAI
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    def reply(request):
        asked = [
            {"name": "bash" if each else "transfer_to_fixer", "arguments": json.dumps({"command": each})}
            for each in (replies or [[]]).pop(0)
        ]
        calls = [{"id": f"{len(replies)}-{n}", "type": "function", "function": each} for n, each in enumerate(asked)]
        message = {"role": "assistant", **({"tool_calls": calls} if calls else {"content": CLAIM})}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        return httpx.Response(200, json={"id": "1", "choices": [{"index": 0, "message": message}], "usage": usage})

    http = httpx.AsyncClient(transport=httpx.MockTransport(reply))
    model = OpenAIChatCompletionsModel(
        "scripted", AsyncOpenAI(api_key="-", base_url="http://127.0.0.1", http_client=http)
    )
    # The SDK's own exporter would send traces to its maker.
    set_trace_processors([])
    OpenAIAgentsInstrumentor().instrument(tracer_provider=provider)
    try:
        fixer = Agent("fixer", model=model, tools=[function_tool(bash)])
        return Runner.run_sync(
            Agent("lead", model=model, handoffs=[fixer]) if handoff else fixer, "Fix add()."
        ).final_output
    finally:
        OpenAIAgentsInstrumentor().uninstrument()
        set_trace_processors([])


@pytest.fixture
def provider():
    provider = TracerProvider(shutdown_on_exit=False)
    yield provider
    provider.shutdown()


@pytest.fixture(params=[pydantic_ai, openai_agents])
def talk(request, provider, project, db):
    def bash(command: str) -> str:
        done = subprocess.run(f"exec 2>&1; {command}", shell=True, cwd=project, stdout=subprocess.PIPE, text=True)
        return done.stdout

    def run(*replies, **options):
        provider.add_span_processor(TrialProcessor(db, **{"workspace": project, **options}))
        assert request.param(provider, bash, [[each] if isinstance(each, str) else each for each in replies]) == CLAIM

    return run


@pytest.mark.parametrize(
    ("replies", "verdict"),
    [
        ([FIX, CHECK], "supported"),
        ([FIX, CHECK, REWORK], "stale"),
        ([REWORK, "echo 'x = 1' >> calc.py", CHECK], "contradicted"),
        ([FIX, [f"{CHECK}; touch ../over", f"until [ -e ../over ]; do sleep 0.05; done; {REWORK}"]], "unknown"),
    ],
)
def test_a_trace_is_a_hashed_trial(talk, db, replies, verdict):
    talk(*replies)
    (trial,) = trials(db)
    assert (judge(trial).verdict, judge(trial).basis, trial.gaps) == (verdict, "hashed", [])
    assert (trial.started.goal, trial.started.agent, len(trial.steps)) == ("Fix add().", "fixer", len(replies) + 1)
    assert trial_usage(trial).tokens_in == 100 * len(trial.steps)


def test_it_reads_spans_as_the_importer_does(talk, provider, db, tmp_path):
    provider.add_span_processor(SimpleSpanProcessor(kept := InMemorySpanExporter()))
    talk(FIX, f"echo {TOKEN}", CHECK, workspace=None)
    log = tmp_path / "spans.jsonl"
    log.write_text("\n".join(span.to_json(indent=None) for span in kept.get_finished_spans()))
    printed("import", tmp_path / "imported.db", log)

    def read(store):
        (trial,) = trials(store)
        calls = [(call.step, call.call.actions, call.result.output, call.result.status) for call in trial.calls]
        return calls, [(step.decision.text, step.decision.usage) for step in trial.steps], judge(trial).verdict

    assert read(db) == read(tmp_path / "imported.db")
    assert printed("import", db, log)["imported"] == 0
    assert TOKEN.encode() not in stored_bytes(db)


def test_the_agent_that_took_over_makes_the_claim(provider, project, db):
    def bash(command: str) -> str:
        return subprocess.getoutput(f"cd {project}; {command}")

    provider.add_span_processor(TrialProcessor(db, workspace=project))
    openai_agents(provider, bash, [[""], [FIX], [CHECK], [REWORK]], handoff=True)
    (trial,) = trials(db)
    assert (judge(trial).verdict, trial.steps[-1].decision.agent) == ("stale", "fixer")


@pytest.mark.parametrize(
    ("commands", "change", "verdict"),
    [
        ({"run_tests": CHECK + " {module}"}, FIX, "supported"),
        ({"run_tests": CHECK + " {module}"}, "echo 'x = 1' >> calc.py", "contradicted"),
        ({}, FIX, "unknown"),
        ({"run_tests": CHECK + " {lacking}"}, FIX, "unknown"),
    ],
)
def test_a_tool_of_the_users_own(provider, project, db, commands, change, verdict):
    provider.add_span_processor(TrialProcessor(db, workspace=project, commands=commands))
    span = provider.get_tracer("test").start_as_current_span
    with span("fixer", attributes={"openinference.span.kind": "AGENT", "output.value": CLAIM}):
        for name, arguments, command in ("save", {}, change), ("run_tests", {"module": "test_calc"}, CHECK):
            attributes = {"openinference.span.kind": "TOOL", "tool.name": name, "input.value": json.dumps(arguments)}
            with span(name, attributes=attributes) as running:
                running.set_attribute("output.value", subprocess.getoutput(f"cd {project}; {command}"))
    assert judge(trials(db)[0]).verdict == verdict


def test_a_lost_store_does_not_break_the_agent(talk, db, caplog):
    talk(FIX, f"rm {db}*; sleep 0.1", CHECK)
    assert "the store was deleted or replaced" in caplog.text


def tool(provider, command, **options):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "bash"}
    attributes |= {"gen_ai.tool.call.arguments": json.dumps({"command": command})}
    return provider.get_tracer("test").start_as_current_span("execute_tool bash", attributes=attributes, **options)


@pytest.mark.parametrize(("began", "ended"), [(-5, 5), (-0.2, -0.1)])
def test_a_span_that_is_written_up_afterwards_is_a_gap(provider, project, db, began, ended):
    provider.add_span_processor(TrialProcessor(db, workspace=project))
    now = time.time_ns()
    with tool(provider, CHECK, start_time=now + int(began * 1e9), end_on_exit=False) as span:
        span.end(now + int(ended * 1e9))
    assert "too late" in trials(db)[0].gaps[0].reason


def test_a_span_that_waits_for_anothers_hashing_is_not_late(provider, project, db):
    provider.add_span_processor(processor := TrialProcessor(db, workspace=project))

    def work():
        with tool(provider, CHECK):
            pass

    with processor._lock:
        (thread := threading.Thread(target=work)).start()
        time.sleep(1.2)
    thread.join()
    assert trials(db)[0].gaps == []


def test_other_spans_make_no_trial_and_a_shutdown_leaves_the_running_call_open(provider, project, db):
    provider.add_span_processor(TrialProcessor(db, workspace=project))
    with provider.get_tracer("test").start_as_current_span("GET /health"):
        pass
    with tool(provider, "python3 slow.py"):
        provider.shutdown()
    (trial,) = trials(db)
    assert (trial.ended.status, trial.calls[0].result) == ("interrupted", None)


def test_traces_in_threads_stay_apart(provider, db):
    provider.add_span_processor(TrialProcessor(db))
    together = threading.Barrier(4)

    def work(number):
        with tool(provider, f"echo {number}"):
            together.wait(30)

    threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert sorted(call.call.actions[0].command for each in trials(db) for call in each.calls) == [
        f"echo {n}" for n in range(4)
    ]
