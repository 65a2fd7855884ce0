import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integrations.project import CHECK, FIX, REWORK, TOKEN, printed, stored_bytes, trials
from trajstore.base.errors import TrajstoreError
from trajstore.integrations.jsonlines import append_lines
from trajstore.project.locating import default_store
from trajstore.recording.starting import start_trial
from trajstore.store.database import Database
from trajstore_replay.verdict.judge import judge
from trajstore_schemas.events import Started

DECISION = '{"kind": "decision", "text": "中文"}'


def bash(script, folder):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(["bash", "-c", script], cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture
def append(db, project):
    with Database(db, create=True) as database:
        recorder = start_trial(database, Started(workspace=str(project)))

        def append(*events):
            lines = [json.dumps(event).encode() if isinstance(event, dict) else event for event in events]
            return append_lines(recorder, b"\n".join(lines), "events.jsonl")

        yield append


def call(command, call_id="1"):
    return {"kind": "call", "id": call_id, "tool": "bash", "arguments": json.dumps({"command": command})}


def result(call_id="1", output=""):
    return {"kind": "result", "call": call_id, "exit_code": 0, "output": output}


def test_a_trial_from_a_shell(project):
    (project / "trajstore.toml").write_text("mask_patterns = ['ACME-[0-9]+']")
    done = bash(
        f"""eval "$(trajstore start "it's here.db" --task add --check '{CHECK}')"
        trajstore exec -- {CHECK} > /dev/null; echo "check $?"
        trajstore exec -- {FIX}
        echo {TOKEN} ACME-1 | trajstore exec -- cat
        trajstore claim "Fixed." > /dev/null; echo "claim $?"
        trajstore exec -- {CHECK} > /dev/null
        trajstore claim "Fixed." > /dev/null; echo "claim $?"
        trajstore end
        trajstore exec -- touch late; echo "late $?"
        """,
        project,
    )
    *lines, ending, late = done.stdout.splitlines()
    assert (lines, late) == (["check 1", f"{TOKEN} ACME-1", "claim 1", "claim 0"], "late 2")
    assert ending.endswith("success, supported (hashed). 2 secrets masked.")
    assert not (project / "late").exists()
    assert TOKEN.encode() not in stored_bytes(project / "it's here.db")
    assert printed("ls", project / "it's here.db")[0]["steps"] == 6


def test_with_no_trial_the_error_says_how_to_start_one(cli):
    done = cli("exec", "--", "true")
    assert done.returncode == 2
    assert "trajstore start" in done.stderr


@pytest.mark.parametrize(("last", "verdict"), [("true", "supported"), (REWORK, "stale")])
def test_the_workspace_is_seen_around_appended_calls(append, db, project, last, verdict):
    for command in (FIX, CHECK, last):
        append({"kind": "decision"}, call(command))
        append(result(output=bash(command, project).stderr))
    append({"kind": "claim", "text": "Done."})
    judgement = judge(trials(db)[0])
    assert (judgement.verdict, judgement.basis) == (verdict, "hashed")


def test_calls_appended_after_the_fact_prove_nothing(append, db, project):
    bash(f"{FIX}; {REWORK}", project)
    passed = result("2", "Ran 1 test in 0.001s\n\nOK")
    append(call(FIX), result(), call(CHECK, "2"), passed, call(REWORK, "3"), result("3"), {"kind": "claim"})
    assert judge(trials(db)[0]).verdict == "unknown"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"{", "truncated"),
        (b"\xff", "not UTF-8"),
        (b"[]", "is one of"),
        ({"kind": ["call"]}, "is one of"),
        ({"kind": "snapshot", "revision": "a"}, "cannot be appended"),
        ({"kind": "evidence", "call": "1", "check": ["x"], "before": "a", "after": "a"}, "cannot be appended"),
        ({"kind": "claim", "revision": "a"}, "no revision"),
        ({"kind": "decision", "text": {"blob": "0" * 64}}, "as a string"),
        ({"kind": "decision", "usage": {"tokens": 1}}, "unknown key 'tokens'"),
        ({"kind": "result", "call": "1", "exitcode": 1}, "unknown key 'exitcode'"),
        ({"kind": "result", "call": "1", "exit_code": "1"}, "exit_code"),
        (result("2"), "no open call"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_stored(append, db, line, cause):
    with pytest.raises(TrajstoreError, match=f"events.jsonl, line 3: .*{cause}"):
        append(call("ls"), b"", line)
    assert trials(db)[0].steps == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_lines_read_alike_however_they_were_saved(append, encoding, line_end):
    assert [event.text for event in append(((DECISION + line_end) * 2).encode(encoding))] == ["中文"] * 2


def test_projects_of_one_name_have_different_stores(tmp_path, monkeypatch):
    assert default_store(tmp_path / "a" / "app") != default_store(tmp_path / "b" / "app")
    monkeypatch.setenv("TRAJSTORE_DB", "mine.db")
    assert default_store() == Path("mine.db")
