import pytest

from tests.importing.logs import SUBMIT, imported, listed, mini, only_trial, save
from trajstore_schemas.actions import Shell, Submit
from trajstore_schemas.base import Usage


@pytest.fixture
def read(db, tmp_path):
    return lambda run: only_trial(db, save(tmp_path / "task-7.traj.json", run))


def version_2(*messages, status="Submitted"):
    ending = {"role": "exit", "extra": {"exit_status": status, "submission": "the diff"}}
    return {
        "trajectory_format": "mini-swe-agent-1.1",
        "messages": [{"role": "user", "content": "Go."}, *messages, ending],
    }


def turn(*commands):
    actions = [{"command": command, "tool_call_id": command} for command in commands]
    return {"role": "assistant", "content": None, "extra": {"actions": actions}}


def test_version_1(read):
    run = mini("pytest -q")
    run["info"] |= {"model_stats": {"instance_cost": 0.5}}
    run["info"]["config"]["model"]["model_kwargs"] = {"temperature": 0.2, "api_key": "private"}
    usage = {"prompt_tokens": 9, "completion_tokens": 2}
    run["messages"][1]["extra"] = {"response": {"usage": usage, "choices": [{"message": {"reasoning": "Hm."}}]}}
    trial = read(run)
    first = trial.steps[0].decision
    assert (trial.started.task, trial.started.goal, trial.started.config) == ("a__b-1", "Fix it.", {"temperature": 0.2})
    assert (first.text, first.reasoning, first.usage) == ("Next.", "Hm.", Usage(9, 2))
    assert [call.call.actions for call in trial.calls] == [(Shell("pytest -q"),), (Shell(SUBMIT), Submit())]
    assert (trial.calls[0].result.output, trial.calls[0].result.exit_code) == ("fine\n", 0)
    assert (trial.ended.status, trial.ended.submission, trial.ended.usage.cost_usd) == ("submitted", "the diff", 0.5)


def test_a_reply_with_two_commands_ran_nothing(read):
    run = mini("ls\n```\n```bash\npwd", status=None)
    run["messages"][2]["content"] = "Please provide exactly one action."
    trial = read(run)
    assert (trial.calls, trial.last_messages[0].role, trial.ended.status) == ([], "harness", "unknown")


@pytest.mark.parametrize(
    ("observation", "status", "output"),
    [
        ("<returncode>2</returncode>\n<output>\n</output>\n</output>", "error", "</output>\n"),
        ("The last command <command>x</command> timed out.\n<output>\nhalf\n</output>", "timed_out", "half\n"),
        ("Observation: 3 passed", "unknown", "Observation: 3 passed"),
        (
            "<returncode>0</returncode>\n<warning>Long.</warning><output_head>\nfirst\n</output_head>\n"
            "<elided_chars>\n9 characters elided\n</elided_chars>\n<output_tail>\nlast\n</output_tail>",
            "ok",
            "first\n[... 9 characters elided ...]\nlast\n",
        ),
    ],
)
def test_observations(read, observation, status, output):
    run = mini("x")
    run["messages"][2]["content"] = observation
    result = read(run).calls[0].result
    assert (result.status, result.output) == (status, output)


def test_a_limit_is_no_submission(read):
    trial = read(version_2(turn(SUBMIT), status="LimitsExceeded"))
    assert (trial.calls[0].call.actions, trial.ended.status) == ((Shell(SUBMIT),), "budget_exhausted")


def test_the_submitting_turn_ran_only_up_to_the_submission(read):
    trial = read(version_2(turn("touch a", SUBMIT, "touch b")))
    assert [call.result.status for call in trial.calls] == ["unknown", "ok", "refused"]


def test_parallel_results_are_paired_by_id(read):
    answers = [
        {"role": "tool", "tool_call_id": "b", "extra": {"returncode": 1, "raw_output": "B"}},
        {"role": "tool", "tool_call_id": "a", "extra": {"returncode": -1, "exception_info": "timed out after 2 s"}},
    ]
    trial = read(version_2(turn("a", "b"), *answers, status="KeyError"))
    assert [(call.result.status, call.result.exit_code) for call in trial.calls] == [("timed_out", None), ("error", 1)]
    assert (trial.ended.status, trial.ended.submission) == ("error", "")


def test_the_responses_api(read):
    reply = {
        "object": "response",
        "output": [{"type": "message", "content": [{"type": "output_text", "text": "Look."}]}],
        "usage": {"input_tokens": 5, "output_tokens": 1},
        "extra": {"actions": [{"command": "ls", "tool_call_id": "c"}]},
    }
    answer = {
        "type": "function_call_output",
        "call_id": "c",
        "output": "<returncode>0</returncode>\n<output>a</output>",
    }
    [step, _] = read(version_2(reply, answer, turn(SUBMIT))).steps
    assert (step.decision.text, step.decision.usage, step.calls[0].result.output) == ("Look.", Usage(5, 1), "a")


def test_a_bare_list_takes_its_task_from_the_file_name(db, tmp_path):
    imported(db, save(tmp_path / "task-7.traj.json", mini("ls")["messages"]))
    [(trial, attached)] = listed(db)
    assert (attached.task, trial.started.task, trial.ended.submission) == ("task-7", None, "the diff")
    assert trial.calls[-1].call.actions[-1] == Submit()
