import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.integrations.agent import Agent
from tests.integrations.project import CHECK, FIX
from trajstore.base.system import FileLock
from trajstore.integrations.hooks.fault_log import conversation_file, fault_log

HURRIED = {"TRAJSTORE_HOOK_SECONDS": "1"}


def sound_work(agent):
    agent.shell(FIX)
    agent.shell(CHECK)


@pytest.mark.parametrize("content", [b"", b"[]", b"{}", b"\xff\xfe", b'{"session_id": 7}'])
def test_unreadable_input_is_logged_and_the_agent_goes_on(project, content):
    status, output, errors = Agent("codex", project).spawn(content)
    assert (status, output, errors.count("\n")) == (0, "", 1)
    assert "hook failed" in Path(fault_log()).read_text()


def test_input_that_is_cut_off_marks_a_gap_at_once(claude):
    sound_work(claude)
    claude.stop()
    assert claude.spawn(claude.payload("PreToolUse", tool_name="Bash")[:-5])[:2] == (0, "")
    assert claude.verdict == "unknown"


def test_a_locked_store_does_not_hang_the_agent_and_the_next_hook_marks_the_gap(claude):
    sound_work(claude)
    with closing(FileLock(f"{claude.db}-lock", 1)) as lock, lock:
        payload = claude.payload("PreToolUse", **claude.use("Bash", command="ls"))
        assert claude.spawn(payload, env=os.environ | HURRIED)[:2] == (0, "")
    assert (claude.stop(), claude.verdict) == (None, "unknown")


def test_input_that_never_ends_does_not_hang_the_agent(project):
    with Agent("codex", project).process(env=os.environ | HURRIED) as process:
        assert process.wait(60) == 0


def test_a_hook_that_is_killed_leaves_a_gap(claude):
    sound_work(claude)
    memo = Path(conversation_file("claude-code", "s-1", "memo"))
    with closing(FileLock(f"{claude.db}-lock", 1)) as lock, lock, claude.process() as process:
        process.stdin.write(claude.payload("PreToolUse", **claude.use("Bash", command="ls")))
        process.stdin.close()
        while b"PreToolUse" not in memo.read_bytes() and process.poll() is None:
            pass
        process.kill()
    assert (claude.stop(), claude.verdict) == (None, "unknown")


def test_a_workspace_too_large_to_hash_in_time_is_recorded_without_hashes(project, db, monkeypatch):
    monkeypatch.setenv("TRAJSTORE_DB", str(db))
    with (project / "huge.bin").open("wb") as file:
        file.truncate(200 * 2**30)
    agent = Agent("claude-code", project)
    assert agent.spawn(agent.payload("UserPromptSubmit", prompt="Go."), env=os.environ | HURRIED)[:2] == (0, "")
    (project / "huge.bin").unlink()
    agent.shell(FIX)
    assert (agent.trial.hashed, len(agent.trial.calls), bool(agent.trial.gaps)) == (False, 1, True)


def test_a_file_that_is_no_store_is_left_alone(project, db):
    db.write_text("my notes")
    agent = Agent("claude-code", project)
    payload = agent.payload("Stop", last_assistant_message="Done.")
    status, output, errors = agent.spawn(payload, env=os.environ | {"TRAJSTORE_DB": str(db)})
    assert (status, output, db.read_text()) == (0, "", "my notes")
    assert "not a trajstore store" in errors
    # The fault becomes a clause of the verdict's reason.
    assert not errors.rstrip().endswith(".")


def test_a_wrong_call_never_exits_with_the_status_that_blocks(cli):
    assert cli("hook", "run", "claude", "--gates", input="").returncode == 1


def test_an_event_of_a_later_version_is_passed_over(claude):
    assert claude.spawn(claude.payload("SomethingNew", prompt=None)) == (0, "", "")


def test_a_hook_around_a_call_loads_no_heavy_package(claude):
    command = [sys.executable, "-X", "importtime", "-m", "trajstore", "hook", "run", "claude-code", "--gate"]
    payload = claude.payload("PreToolUse", **claude.use("Bash", command="ls"))
    loaded = subprocess.run(command, input=payload, capture_output=True, check=True).stderr.decode()
    names = {line.rpartition("|")[2].strip().partition(".")[0] for line in loaded.splitlines()}
    assert "msgspec" in names
    assert not names & {"click", "pydantic", "pathspec", "rich", "textual", "sqlite_utils", "tree_sitter", "zstandard"}
