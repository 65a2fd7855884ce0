import gzip
import json
import os
import resource
import signal

import pytest

from tests.importing.logs import Transcript, event_count, imported, listed, mini, only_trial, save
from trajstore.custody.lossless import write_export
from trajstore.importing.preparing import Options
from trajstore.importing.storing import Writer
from trajstore.store import streams
from trajstore.store.database import Database
from trajstore.store.reading import read_streams
from trajstore_replay.log.hashing import session_trial_id
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Started
from trajstore_schemas.policy import Policy


@pytest.fixture
def logs(tmp_path):
    return tmp_path / "logs"


def test_the_same_log_again_changes_nothing_wherever_it_lies(db, logs):
    path = save(logs / "a.json", mini("ls"))
    imported(db, path)
    before = event_count(db)
    (logs / os.fsdecode(b"copy \xff")).write_bytes(gzip.compress(path.read_text().encode("utf-16")))
    account = imported(db, logs)
    assert (account.imported, account.unchanged, event_count(db)) == (0, 2, before)


def test_one_bad_file_does_not_stop_the_rest(cli, db, logs):
    save(logs / "good.json", mini("ls"))
    (logs / "README.md").write_text("Notes")
    os.mkfifo(logs / "pipe")
    done = cli("import", db, logs)
    assert (done.returncode, "Imported 1 trial, 0 unchanged, 2 files skipped" in done.stdout) == (0, True)
    (logs / "cut.json").write_text(json.dumps(mini("pwd"), indent=1)[:200])
    done = cli("import", db, logs, "--json")
    account = json.loads(done.stdout)
    assert (done.returncode, account["unchanged"]) == (1, 1)
    assert [os.path.basename(file["path"]) for file in account["skipped"] if file["failed"]] == ["cut.json"]


@pytest.mark.parametrize(
    "call", [["missing"], [".", "--mask-pattern", "("], [".", "--format", "x"], [".", "--run", ""]]
)
def test_a_wrong_call_makes_no_store(cli, db, call):
    assert (cli("import", db, *call).returncode, db.exists()) == (2, False)


def test_the_store_and_links_out_of_the_folder_are_not_read(logs, tmp_path):
    save(logs / "a.json", mini("ls"))
    (logs / "link.json").symlink_to(save(tmp_path / "outside.json", mini("pwd")))
    account = imported(logs / "run.db", logs)
    assert (account.imported, [os.path.basename(file.path) for file in account.skipped]) == (1, ["link.json"])


def test_unknown_records_are_counted(db, logs):
    account = imported(db, save(logs / "a.jsonl", [*Transcript().say("Hi."), {"type": "novel"}, {"type": "novel"}]))
    assert account.unknown_records == {"claude-code": {"novel": 2}}
    assert "novel (2)" in account.warnings[0]


@pytest.mark.parametrize(("torn", "gaps"), [(1, 1), (3, 0)])
def test_a_torn_line_that_held_a_call_is_a_gap(db, logs, torn, gaps):
    path = save(logs / "a.jsonl", Transcript().run("ls").say("Hm.").say("Done."))
    lines = path.read_text().splitlines()
    lines[torn] = lines[torn][:40]
    path.write_text("\n".join(lines))
    assert len(only_trial(db, path).gaps) == gaps


@pytest.mark.parametrize("order", [1, -1])
def test_the_longest_copy_of_a_session_stands(db, logs, order):
    lines = Transcript().run("ls").run("pytest").say("Done.")
    for length in list(range(1, len(lines) + 1))[::order]:
        imported(db, save(logs / f"{length}.jsonl", lines[:length]))
    [(trial, attached)] = listed(db)
    assert (len(trial.steps), attached.counted_elsewhere) == (3, None)
    assert len(attached.supersedes) == (5 if order == 1 else 0)


def test_a_grown_log_keeps_its_run_and_attempt(db, logs):
    imported(db, save(logs / "a.json", mini("ls", status=None)), run="mine")
    assert imported(db, save(logs / "a.json", mini("ls", "pwd"))).superseded == 1
    assert [(len(trial.steps), attached.run, attached.attempt) for trial, attached in listed(db)] == [(3, "mine", 1)]


def test_attempts_that_begin_alike_stay_apart_and_are_numbered(db, logs):
    save(logs / "1" / "a.json", mini(status=None))
    save(logs / "2" / "a.json", mini("ls", status="LimitsExceeded"))
    imported(db, logs)
    imported(db, save(logs / "10" / "a.json", mini("ls", "pwd")))
    places = [(attached.run, attached.attempt) for _, attached in listed(db)]
    assert places == [("mini-swe-agent/small", attempt) for attempt in (1, 2, 3)]


def test_different_runs_that_share_an_id_stay_different(db, logs):
    save(logs / "a.jsonl", Transcript().run("pytest").say("Done."))
    save(logs / "b.jsonl", Transcript().run("pytest").say("I gave up."))
    save(logs / "c.jsonl", Transcript().run("pytest", "Exit code 1", failed=True).say("Done."))
    save(logs / "d.jsonl", Transcript().run("make").say("Done."))
    imported(db, logs)
    assert len(listed(db)) == 4


def test_a_resumed_transcript_counts_repeated_replies_once(db, logs):
    lines = Transcript().run("ls").say("Done.")
    imported(db, save(logs / "a.jsonl", lines))
    resumed = [line | {"sessionId": "s2"} for line in lines.line("user", "More.").say("Done again.")]
    imported(db, save(logs / "b.jsonl", resumed))
    assert [attached.counted_elsewhere for _, attached in listed(db)] == [None, Usage(200, 20)]


def test_a_conversation_recorded_by_hooks_is_unchanged(db, logs):
    with Database(db, create=True) as database:
        database.append(session_trial_id("claude-code", "s1"), [Started(source="hook")])
    account = imported(db, save(logs / "a.jsonl", Transcript().say("Done.")))
    assert (account.unchanged, len(listed(db))) == (1, 1)


def test_another_run_name_moves_the_trial_and_says_so(db, logs):
    path = save(logs / "a.json", mini("ls"))
    imported(db, path, run="old")
    assert "moved from run 'old' to 'new'" in imported(db, path, run="new").warnings[0]
    assert imported(db, path).warnings == []
    assert [attached.run for _, attached in listed(db)] == ["new"]


def test_other_settings_supersede_and_never_hide_both(db, logs):
    path, policy = save(logs / "a.json", mini("ls")), Policy(ignore=("*.log",))
    imported(db, path)
    assert imported(db, path, options=Options(policy=policy)).superseded == 1
    assert "other settings" in imported(db, path).warnings[0]
    assert [trial.started.policy for trial, _ in listed(db)] == [policy]


def test_settings_are_found_and_secrets_masked(cli, db, logs, tmp_path):
    (tmp_path / "trajstore.toml").write_text('ignore = ["*.log"]\n')
    token = "ghp_" + "a1" * 18
    save(logs / "a.json", mini(f"login {token} hunter2"))
    assert json.loads(cli("import", db, logs, "--mask-pattern", r"hunter\d", "--json").stdout)["masked"] == 2
    [(trial, _)] = listed(db)
    assert (trial.calls[0].call.actions[0].command, trial.started.policy.ignore) == (
        "login [masked] [masked]",
        ("*.log",),
    )
    assert token.encode() not in db.read_bytes()


def test_published_labels_are_the_same_in_every_store(tmp_path, logs):
    history = [{"name": "Planner", "role": "user", "content": "Guess."}]
    save(logs / "a.json", {"history": history, "mistake_agent": "Planner", "mistake_step": "0", "question_ID": "q"})
    found = []
    for store in (tmp_path / "a.db", tmp_path / "a.db", tmp_path / "b.db"):
        imported(store, logs)
        with Database(store) as database:
            found.append((database.streams(streams.REVIEW), read_streams(database, streams.REVIEW)))
    assert found[0] == found[1] == found[2]
    assert [label.agent for label in found[0][1]] == ["Planner"]


def test_jobs_give_the_same_trials(cli, db, logs, tmp_path):
    for number in range(20):
        save(logs / f"{number}.json", mini(f"echo {number}"))
    imported(tmp_path / "serial.db", logs)
    assert cli("import", db, logs, "--jobs", 2).returncode == 0
    spread, serial = (
        [(trial.id, found.attempt) for trial, found in listed(one)] for one in (db, tmp_path / "serial.db")
    )
    assert (spread, len(spread)) == (serial, 20)


def test_an_interrupt_leaves_whole_trials_and_the_next_import_finishes(db, logs, monkeypatch):
    path = save(logs / "all.jsonl", [mini(f"echo {number}") for number in range(6)])
    monkeypatch.setattr("trajstore.importing.pipeline._BATCH_EVENTS", 10)
    store, calls = Writer.store, []

    def interrupted(self, trial):
        store(self, trial)
        calls.append(trial)
        if len(calls) == 3:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Writer, "store", interrupted)
    with pytest.raises(KeyboardInterrupt):
        imported(db, path)
    assert [bool(trial.ended and attached.imports) for trial, attached in listed(db)] == [True, True]
    account = imported(db, path)
    assert (account.imported, account.unchanged) == (4, 2)


def test_a_full_disk_leaves_whole_trials(cli, db, logs):
    imported(db, save(logs / "first.json", mini("ls")))
    save(logs / "more.jsonl", [mini(os.urandom(20_000).hex()) for _ in range(30)])
    done = cli("import", db, logs, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000)))
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert all(trial.ended and attached.imports for trial, attached in listed(db))
    imported(db, logs)
    assert len(listed(db)) == 31


def test_the_whole_corpus_imports_and_then_is_unchanged(db, shared):
    first = imported(db, shared / "corpus")
    before = event_count(db)
    second = imported(db, shared / "corpus")
    assert first.ok and len(first.formats) == 22
    assert (second.imported, second.unchanged, event_count(db)) == (0, first.imported + first.unchanged, before)


def test_one_log_under_two_task_names_is_pointed_out(db, logs):
    for name in ("a", "b"):
        save(logs / f"{name}.json", mini("ls", task=None))
    account = imported(db, logs)
    assert (account.imported, account.warnings) == (
        1,
        [f"{logs / 'b.json'}: the same log is already there as task 'a'"],
    )


def test_progress_moves_within_a_large_file(db, logs, monkeypatch):
    monkeypatch.setattr("trajstore.importing.pipeline._BATCH_EVENTS", 1)
    path, seen = save(logs / "all.jsonl", [mini(letter * 1_000_000) for letter in "abc"]), []
    imported(db, path, progress=lambda done, total: seen.append(done / total))
    assert (seen == sorted(seen), 0 < seen[0] < 0.5, seen[-1]) == (True, True, 1)


def test_an_export_imports_again_but_is_never_taken_for_masked(db, logs, tmp_path):
    imported(tmp_path / "first.db", save(logs / "a.json", mini("x" * 600 + " hunter2")), run="mine")
    export = tmp_path / "export.jsonl"
    with Database(tmp_path / "first.db") as database, export.open("wb") as file:
        write_export(database, file)
    assert "cannot be masked" in imported(db, export, options=Options(mask_patterns=("hunter2",))).skipped[0].reason
    assert (imported(db, export).imported, imported(db, export, logs).unchanged) == (1, 2)
    assert [attached.run for _, attached in listed(db)] == ["mine"]
    assert "trajstore merge" in imported(db, tmp_path / "first.db").skipped[0].reason


@pytest.mark.parametrize("order", [1, -1])
def test_a_resumed_transcripts_running_cost_counts_once(cli, db, logs, order):
    lines = Transcript().say("Done.")
    first = [*lines, {"type": "cost-state", "totalCostUSD": 1}]
    resumed = [line | {"sessionId": "s2"} for line in lines.line("user", "More.").say("Done again.")]
    for name, log in [("a", first), ("b", [*resumed, {"type": "cost-state", "totalCostUSD": 3}])][::order]:
        imported(db, save(logs / f"{name}.jsonl", log))
    rows = json.loads(cli("ls", db, "--json").stdout)
    assert [sum(row[figure] or 0 for row in rows) for figure in ("cost_usd", "tokens_in")] == [3, 200]


@pytest.mark.parametrize("order", [1, -1])
def test_the_longest_copy_of_a_stream_stands_though_its_times_come_late(db, logs, order):
    lines = Transcript().run("ls").say("Done.").streamed(total_cost_usd=1)
    lines = [line | {"timestamp": None} if line["type"] == "assistant" else line for line in lines]
    for length in list(range(2, len(lines) + 1))[::order]:
        imported(db, save(logs / f"{length}.jsonl", lines[:length]))
    assert [trial.ended.status for trial, _ in listed(db)] == ["success"]


def test_an_unfinished_copy_with_times_does_not_stand_beside_the_finished_log(db, logs):
    for name, log in (("new", mini("ls", "pwd")), ("old", mini("ls", status=None))):
        log["messages"][1]["timestamp"] = 1_700_000_000
        imported(db, save(logs / f"{name}.json", log))
    assert [trial.ended.status for trial, _ in listed(db)] == ["submitted"]


def test_equal_conversations_with_their_own_ids_or_attempts_stay_apart(db, logs):
    chat = {"messages": [{"role": "user", "content": "1 + 1?"}, {"role": "assistant", "content": "2"}]}
    records = [chat | {key: number} for key in ("id", "trial") for number in (1, 2)]
    assert imported(db, save(logs / "a.jsonl", records)).imported == 4


@pytest.mark.parametrize("name", ["codex", "gemini-cli", "harbor", "swe-agent"])
def test_the_wrong_format_stores_no_empty_trial(db, logs, name):
    account = imported(db, save(logs / "a.json", mini("ls")), options=Options(format=name))
    assert (listed(db), account.skipped[0].reason) == ([], f"does not have the shape of {name}")


def test_blanks_past_the_limit_are_not_called_empty(db, logs, monkeypatch):
    monkeypatch.setattr("trajstore.importing.unpacking.EXPANSION_FLOOR", 7 << 20)
    logs.mkdir()
    (logs / "a.json.gz").write_bytes(gzip.compress(b" " * (8 << 20)))
    assert "expands" in imported(db, logs).skipped[0].reason
