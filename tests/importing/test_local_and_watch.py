import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import trajstore
from tests.formats import samples
from tests.importing.logs import Transcript, imported, rows, save
from trajstore.importing.local_logs import local_places
from trajstore.importing.watching import changes

USUAL = {
    "claude-code": ".claude/projects/p",
    "codex": ".codex/sessions/2026/01/01",
    "gemini-cli": ".gemini/tmp/p/chats",
    "qwen-code": ".qwen/projects/p/chats",
    "cursor": ".cursor/projects/p/agent-transcripts/a",
    "copilot": ".copilot/session-state/a",
    "pi": ".pi/agent/sessions/p",
    "cline": ".cline/data/tasks/1",
}


@pytest.fixture(autouse=True)
def only_the_throwaway_home(monkeypatch):
    for name in set(os.environ) - {"HOME", "PATH"}:
        monkeypatch.delenv(name)


def test_local_finds_each_agent_and_reads_none_of_their_settings(cli, db):
    for name, folder in USUAL.items():
        samples.write(Path.home() / folder, name)
        save(Path.home() / folder.partition("/")[0] / "auth.json", samples.messages(*samples.PASSED))
    done = cli("import", db, "--local")
    assert sorted(row.source for row in rows(db)) == sorted(USUAL)
    assert (done.returncode, "Claude Code: 1 file in ~/.claude/projects" in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("variable", "name", "folder"),
    [
        ("CLAUDE_CONFIG_DIR", "claude-code", "projects/p"),
        ("CODEX_HOME", "codex", "archived_sessions"),
        ("GEMINI_CLI_HOME", "gemini-cli", ".gemini/tmp/p/chats"),
        ("COPILOT_HOME", "copilot", "session-state/a"),
        ("PI_CODING_AGENT_DIR", "pi", "sessions/p"),
        ("OPENCLAW_STATE_DIR", "pi", "agents/main/sessions"),
        ("CLINE_DIR", "cline", "data/tasks/1"),
    ],
)
def test_an_agent_s_variable_moves_its_folder(db, tmp_path, monkeypatch, variable, name, folder):
    samples.write(tmp_path / "moved" / folder, name)
    monkeypatch.setenv(variable, str(tmp_path / "moved"))
    assert imported(db, *local_places()).formats == {name: 1}


def test_finding_nothing_says_so(cli, db):
    done = cli("import", db, "--local")
    assert (done.returncode, "No agent's logs were found" in done.stdout) == (1, True)


def test_only_a_change_starts_an_import_and_pauses_lengthen_while_a_log_grows(tmp_path):
    pauses, lines = [], Transcript()

    def sleep(seconds):
        pauses.append(seconds)
        if len(pauses) > 3:
            save(tmp_path / "a.jsonl", lines.say("More."))

    looks = [len(pauses) for _, _ in zip(range(5), changes(lambda: [tmp_path], sleep), strict=False)]
    assert (looks, pauses[-1] >= 3) == ([0, 4, 5, 6, 7], True)


def test_a_watched_trial_grows_and_keeps_its_label(cli, db):
    lines = Transcript().run("ls")
    path = save(Path.home() / ".claude/projects/p/s1.jsonl", lines)
    command = [sys.executable, "-m", "trajstore", "import", db, "--local", "--watch", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            assert json.loads(watcher.stdout.readline())["found"][0]["files"] == 1
            assert (
                cli(
                    "label", "add", db, rows(db)[0].trial, "--cause", "verification", "--step", 1, "--reviewer", "a"
                ).returncode
                == 0
            )
            save(path.with_suffix(".new"), {}).write_text(
                "".join(json.dumps(line) + "\n" for line in lines.say("Done."))
            )
            path.with_suffix(".new").replace(path)
            assert json.loads(watcher.stdout.readline())["superseded"] == 1
        finally:
            watcher.send_signal(signal.SIGINT)
    with trajstore.read(db) as store:
        found = [(len(trial.steps), [label.step for label in trial.labels]) for trial in store.trials()]
    assert (watcher.returncode, found) == (0, [(2, [1])])
