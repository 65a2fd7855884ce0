from tests.formats.reading import actions, endings, read, save, words
from tests.importing.logs import imported, listed
from trajstore.formats.openhands import containers
from trajstore_schemas.actions import Edit, Read, Shell, Submit, Write


def pair(number, action, arguments, content="", **extras):
    return [
        {"id": number, "source": "agent", "action": action, "args": arguments},
        {"cause": number, "observation": action, "content": content, "extras": extras},
    ]


def test_a_slow_command_ends_when_a_later_call_sees_its_exit(tmp_path):
    events = [
        *pair(1, "run", {"command": "pytest"}, "..", metadata={"exit_code": -1}),
        *pair(2, "run", {"command": "", "is_input": True}, "F", metadata={"exit_code": 1}),
        *pair(3, "run", {"command": "serve"}, "up", exit_code=-1),
    ]
    trial = read(containers, tmp_path / "t.json", events).trial
    assert actions(trial) == [Shell("pytest"), Read(), Shell("serve")]
    assert endings(trial) == [("error", 1), ("ok", None), ("timed_out", None)]
    assert trial.calls[0].result.output == "..F"


def test_each_line_of_an_evaluation_is_a_trial_and_a_bad_one_costs_only_itself(tmp_path):
    history = [
        pair(1, "edit", {"command": "str_replace", "path": "/a", "old_str": "a", "new_str": "b"}, "ERROR:\nNo"),
        pair(2, "run_ipython", {"code": "print(file_editor(**{'command': 'create', 'path': '/b', 'file_text': 'x'}))"}),
        pair(3, "finish", {"final_thought": "No luck.", "task_completed": "false"})[:1],
    ]
    line = {
        "instance_id": "a-1",
        "history": history,
        "test_result": {"git_patch": "diff"},
        "report": {"resolved": False},
    }
    reading = read(containers, tmp_path / "output.jsonl", [line, {"note": 1}, {**line, "instance_id": 2}])
    first, second = reading.trials
    assert actions(first) == [Edit("/a", "a", "b"), Write("/b", "x"), Submit("No luck.", completed=False)]
    assert endings(first) == [("error", None), ("ok", None), None]
    assert (first.ended.submission, reading.parsed[0].outcome.passed, second.started.task) == ("diff", False, "2")
    assert sum(reading.unknown.values()) == 1


def test_early_events_have_no_source_id_or_args(tmp_path):
    history = [
        {"action": "message", "content": "Fix it."},
        {"action": "run", "command": "pytest", "thought": "Test."},
        {"observation": "run", "content": "ok", "exit_code": 0},
        {"action": "message", "content": "Done."},
    ]
    trial = read(containers, tmp_path / "output.jsonl", [{"issue": {"number": 7}, "history": history}]).trial
    assert (trial.started.goal, words(trial), endings(trial)) == ("Fix it.", ["Test.", "Done."], [("ok", 0)])


def test_a_conversation_folder_is_one_trial(tmp_path):
    call = {"kind": "ActionEvent", "tool_name": "terminal", "llm_response_id": "r"}
    events = {
        8: {**call, "tool_call_id": "a", "action": {"command": "pytest"}},
        9: {**call, "tool_call_id": "b"},
        10: {"kind": "ObservationEvent", "tool_call_id": "a", "observation": {"content": "ok", "exit_code": 0}},
        11: {"kind": "AgentErrorEvent", "tool_call_id": "b", "error": "Invalid."},
        12: {"kind": "NewEvent"},
    }
    for number, event in events.items():
        save(tmp_path / "events" / f"event-{number}-x.json", {"source": "agent", **event})
    stats = {"usage_to_metrics": {"agent": {"accumulated_cost": 0.5}, "condenser": {"accumulated_cost": 0.25}}}
    state = {"agent": {"llm": {"model": "m"}}, "execution_status": "finished", "stats": stats}
    reading = read(containers, tmp_path / "base_state.json", state)
    trial = reading.trial
    assert (len(trial.steps), endings(trial)) == (1, [("ok", 0), ("error", None)])
    assert (trial.ended.usage.cost_usd, reading.unknown) == (0.75, {"NewEvent": 1})


def test_a_folder_of_numbered_events_is_one_trial_with_its_running_cost(db, tmp_path):
    events = [event for number in range(6) for event in pair(number, "run", {"command": f"echo {number}"})]
    events[-2]["llm_metrics"] = {"accumulated_cost": 0.25}
    for number, event in enumerate(events):
        save(tmp_path / "session/events" / f"{number}.json", event)
    save(tmp_path / "session/event_cache/0-4.json", events[:4])
    account = imported(db, tmp_path / "session")
    [(trial, _)] = listed(db)
    assert (account.imported, account.skipped, trial.ended.usage.cost_usd) == (1, [], 0.25)
    assert actions(trial) == [Shell(f"echo {number}") for number in range(6)]
