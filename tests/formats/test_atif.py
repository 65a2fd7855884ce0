import json

from tests.formats.reading import actions, endings, read, save, words
from trajstore.formats import atif
from trajstore_schemas.actions import Delegate, Other, Shell, Submit, Write


def trajectory(*steps, name="agent", **fields):
    numbered = [{"step_id": number, "source": "agent", **step} for number, step in enumerate(steps, 1)]
    return {"schema_version": "ATIF-v1.7", "agent": {"name": name}, "steps": numbered, **fields}


def step(tool, arguments, *results, **fields):
    call = {"tool_call_id": "c", "function_name": tool, "arguments": arguments}
    return {"tool_calls": [call], "observation": {"results": list(results)}, **fields}


def test_a_call_that_never_ran_takes_its_place_by_time(tmp_path):
    failed = {"source_call_id": "c", "content": "Exit code 1\nno", "extra": {"tool_result_is_error": True}}
    log = trajectory(
        step("Bash", {"command": "pytest"}, failed, timestamp="2026-01-01T00:00:02Z", message="Executed Bash c"),
        {"message": "Done.", "timestamp": "2026-01-01T00:00:03Z"},
        step("Write", {"file_path": "a.py", "content": "x"}, timestamp="2026-01-01T00:00:01Z"),
    )
    trial = read(atif, tmp_path / "t.json", log).trial
    assert actions(trial) == [Write("a.py", "x"), Shell("pytest")]
    assert endings(trial) == [None, ("error", 1)]
    assert words(trial) == ["", "", "Done."]


def test_a_continuation_joins_its_run_without_the_copied_history(tmp_path):
    copied = {"message": "One.", "is_copied_context": True}
    totals = {"total_prompt_tokens": 30}
    save(tmp_path / "next.json", trajectory(copied, {"message": "Two."}, final_metrics=totals))
    trial = read(atif, tmp_path / "t.json", trajectory({"message": "One."}, continued_trajectory_ref="next.json")).trial
    assert (words(trial), trial.ended.usage.tokens_in, trial.gaps) == (["One.", "Two."], 30, [])


def test_a_missing_or_circular_continuation_is_a_gap(tmp_path):
    for name in ("gone.json", "t.json"):
        reading = read(atif, tmp_path / "t.json", trajectory({"message": "One."}, continued_trajectory_ref=name))
        assert name in reading.warnings
        assert (words(reading.trial), len(reading.trial.gaps)) == (["One."], 1)


def test_an_embedded_subagent_runs_inside_its_call(tmp_path):
    helper = trajectory(step("bash", {"command": "ls"}, {"content": "a"}), name="helper", trajectory_id="h")
    result = {"source_call_id": "c", "content": "ok", "subagent_trajectory_ref": [{"trajectory_id": "h"}]}
    log = trajectory(step("ask", {}, result), subagent_trajectories=[helper])
    trial = read(atif, tmp_path / "t.json", log).trial
    assert actions(trial) == [Delegate(), Shell("ls")]
    assert [(s.decision.agent, s.decision.parent) for s in trial.steps] == [(None, None), ("helper", "c")]
    assert [call.result.output for call in trial.calls] == ["ok", "a"]


def test_commands_in_text_count_only_where_they_ran_and_share_their_screen(tmp_path):
    reply = json.dumps({"analysis": "Go.", "commands": [{"keystrokes": "make\n"}, {"keystrokes": "./t\n"}]})
    log = trajectory(
        {"message": reply, "observation": {"results": [{"content": "Previous response had parsing errors"}]}},
        {"message": reply, "observation": {"results": [{"content": "a:/# make\nbuilt\na:/# ./t\nPASS\n"}]}},
        name="terminus-2",
    )
    trial = read(atif, tmp_path / "t.json", log).trial
    assert [call.result.output for call in trial.calls] == ["a:/# make\nbuilt\n", "a:/# ./t\nPASS\n"]
    assert all(call.call.within for call in trial.calls)


def test_a_wrapped_run_has_its_task_reward_and_submit(tmp_path):
    submit = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
    steps = [
        {"tool_calls": [{"tool_name": tool, "arguments": {"keystrokes": keys}}]}
        for tool, keys in (("write", '[write] {"file_path":"a.py","content":"x ='), ("bash", "$3e"), ("bash", submit))
    ]
    log = {"task_name": "fee", "reward": 0, "trajectory": trajectory(*steps, schema_version="converted")}
    reading = read(atif, tmp_path / "t.json", log)
    assert actions(reading.trial) == [Write("a.py"), Other(), Shell(submit), Submit()]
    assert (reading.trial.started.task, reading.parsed[0].outcome.passed) == ("fee", False)
    assert "placeholders" in reading.warnings
