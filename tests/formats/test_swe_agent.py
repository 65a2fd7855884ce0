import json

from tests.formats.reading import actions, endings, read, words
from trajstore.formats.swe_agent import traj_files
from trajstore_schemas.actions import Edit, Shell, Submit, Write


def step(action, observation="", open_file="n/a", thought=""):
    state = json.dumps({"open_file": open_file, "working_dir": "/repo"})
    return {"action": action, "observation": observation, "thought": thought, "state": state}


def test_old_edits_act_on_the_open_file(tmp_path):
    steps = [
        step("create r.py"),
        step("edit 1:1\nassert 1\nend_of_edit\n", "[File: /repo/r.py]", "/repo/r.py"),
        step("edit 4:5\nx =\nend_of_edit", "Your proposed edit has introduced new syntax error(s).", "/repo/a.py"),
        step("python r.py", "EXECUTION TIMED OUT"),
        step("rm r.py && submit"),
    ]
    log = {"trajectory": steps, "history": [], "info": {"exit_status": "submitted", "submission": "diff"}}
    reading = read(traj_files, tmp_path / "org__repo-1.traj", log)
    assert actions(reading.trial) == [
        Write("/repo/r.py", ""),
        Write("/repo/r.py", "assert 1\n"),
        Edit("/repo/a.py", new="x =\n", lines=(4, 5)),
        Shell("python r.py", "/repo"),
        Shell("rm r.py", "/repo"),
        Submit(),
    ]
    assert [status for status, _ in endings(reading.trial)] == ["ok", "ok", "error", "timed_out", "unknown"]
    assert (reading.trial.ended.submission, reading.parsed[0].task_from_path) == ("diff", "org__repo-1")


def test_an_automatic_submit_is_not_the_agents(tmp_path):
    steps = [
        step("str_replace_editor str_replace /a.py --old_str 'a b' --new_str ''", "has been edited", thought="Fix."),
        step("", "Exited (autosubmitted)", thought="Exit due to cost limit"),
    ]
    trial = read(traj_files, tmp_path / "t.traj", {"trajectory": steps}).trial
    assert (actions(trial), words(trial)) == ([Edit("/a.py", "a b", "")], ["Fix."])
    assert trial.ended.detail == "Exit due to cost limit"


def test_a_demonstration_is_read_from_its_history(tmp_path):
    history = [
        {"role": "user", "content": "Example", "is_demo": True, "agent": "main"},
        {"role": "user", "content": "Fix it.\n(Open file: /r/a.py)\n(Current directory: /r)\nbash-$"},
        {"role": "assistant", "thought": "So.", "action": "edit 'a' 'b' True"},
        {"role": "tool", "content": "Text replaced."},
    ]
    trial = read(traj_files, tmp_path / "t.traj", {"history": history}).trial
    assert trial.started.goal.startswith("Fix it.")
    assert actions(trial) == [Edit("/r/a.py", "a", "b", everywhere=True)]


def test_reasoning_comes_from_the_history(tmp_path):
    blocks = [{"type": "thinking", "thinking": "Look first."}]
    history = [{"role": "assistant", "thought": "Hm.", "action": "ls", "thinking_blocks": blocks}]
    log = {"trajectory": [step("ls", thought="Hm.") | {"query": history, "extra_info": {}}], "history": history}
    assert read(traj_files, tmp_path / "a.traj", log).trial.steps[0].decision.reasoning == "Look first."
