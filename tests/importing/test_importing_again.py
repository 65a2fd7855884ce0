import json
import os
import shutil
import time
from pathlib import Path

import pytest

import trajstore
from tests.formats import samples
from tests.importing.logs import Transcript, imported, listed, mini, rows, save
from trajstore.importing import file_states, pipeline
from trajstore.importing.grading import add_grade, origin_of
from trajstore.importing.preparing import Options
from trajstore.store.database import Database
from trajstore_schemas.provenance import Outcome, Reported

TOKEN = "ghp_" + "a1" * 18
UNMASKED = Options(mask_patterns=None)
RELEASED = Path(__file__).parents[1] / "fixtures" / "imported-0.1"


@pytest.fixture
def logs(tmp_path):
    return tmp_path / "logs"


@pytest.fixture
def parsed(monkeypatch):
    """The names of the files that are parsed."""
    names, prepare = [], pipeline.prepare
    monkeypatch.setattr(
        pipeline, "prepare", lambda source, options: names.append(source.path.name) or prepare(source, options)
    )
    return names


@pytest.fixture(params=["just written", "settled"])
def age(request, monkeypatch):
    if request.param == "settled":
        monkeypatch.setattr(file_states, "_SETTLED_NS", 0)


def test_an_unchanged_file_is_not_parsed_and_its_warnings_stay(db, logs, parsed, age):
    save(logs / "a.jsonl", [*Transcript().say("Hi."), {"type": "novel"}])
    first, second = imported(db, logs), imported(db, logs)
    assert (parsed, second.unchanged, second.warnings) == (["a.jsonl"], 1, first.warnings)


def test_a_file_rewritten_with_the_same_size_and_time_is_read(db, logs, age):
    path = save(logs / "a.json", mini("echo 1"))
    before = path.stat()
    imported(db, logs)
    time.sleep(0.02)
    os.utime(save(path, mini("echo 2")), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (path.stat().st_size, imported(db, logs).imported) == (before.st_size, 1)


def test_a_side_file_that_appears_or_grows_is_read(db, logs, age):
    save(logs / "s1.jsonl", Transcript().ask("Agent", prompt="Fix it."))
    subagent = Transcript(start=5, isSidechain=True)
    for steps in (1, 2, 3):
        imported(db, logs)
        assert [row.steps for row in rows(db)] == [steps]
        save(logs / "s1" / "subagents" / "agent-x.jsonl", subagent.run("ls"))


def test_a_new_store_at_the_same_place_and_a_damaged_cache_lose_nothing(db, logs):
    imported(db, save(logs / "a.json", mini("ls")))
    db.unlink()
    assert imported(db, logs / "a.json").imported == 1
    for cached in Path.home().glob(".cache/trajstore/imports/*"):
        cached.write_bytes(b"\xc1 nonsense")
    assert imported(db, logs / "a.json").unchanged == 1


def test_secrets_are_masked_by_default_and_the_home_folder_is_not_recorded(db):
    project = Path.home() / "projects" / f"{Path.home()}/work".replace("/", "-").replace("_", "-")
    save(project / "a.json", mini(f"login {TOKEN}"))
    save(project / "report.json", {"resolved_ids": ["a__b-1"]})
    assert imported(db, project).masked == 1
    assert listed(db)[0][1].imports[0].path == "~/projects/~-work/a.json"
    assert not any(secret.encode() in db.read_bytes() for secret in (TOKEN, Path.home().name))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("second", ["a.jsonl", "copy.jsonl"])
@pytest.mark.parametrize("grows", [False, True])
def test_masked_and_unmasked_imports_give_no_doubles(db, logs, order, second, grows):
    lines = Transcript().run(f"login {TOKEN}", f"as {TOKEN}")
    options = [Options(), UNMASKED][::order]
    imported(db, save(logs / "a.jsonl", lines), options=options[0])
    account = imported(db, save(logs / second, lines.say("Done.") if grows else lines), options=options[1])
    [(trial, _)] = listed(db)
    assert (TOKEN in trial.calls[0].result.output) == (order == 1)
    assert ("redact" in " ".join(account.warnings)) == (order == -1)


def test_a_store_of_the_first_release_comes_right_and_keeps_its_labels(db, logs):
    """The fixture holds logs that 0.1 misread, and its store, with a label on each trial's last step."""
    shutil.copy(RELEASED / "run.db", db)
    shutil.copytree(RELEASED / "logs", logs)

    def labelled():
        with trajstore.read(db) as store:
            return {
                label.note: (trial.steps[label.step - 1].text, label.step, trial.row.verdict, trial.outcome)
                for trial in store.trials()
                for label in trial.labels
            }

    before = labelled()
    imported(db, logs)
    assert labelled() == {
        "gemini": (samples.CLAIM, 3, "contradicted", None),
        "qwen": (samples.CLAIM, 3, "supported", None),
        "harbor": (samples.CLAIM, 3, "supported", None),
        "acp": (samples.CLAIM, 2, "contradicted", None),
    }
    assert (len(rows(db)), before["acp"][1], before["harbor"][3]) == (4, 1, "fail")
    assert [row.run.partition("/")[0] for row in rows(db) if row.source == "qwen-code"] == ["qwen-code"]
    assert imported(db, logs).imported == 0


def test_a_file_that_was_taken_for_a_trial_joins_its_run(db, logs):
    imported(db, save(logs / "s1.jsonl", Transcript().say("Done.")))
    stray = save(logs / "stray.jsonl", Transcript("other", 9).say("Summary."))
    imported(db, stray)
    (folder := logs / "s1" / "subagents" / "model-calls").mkdir(parents=True)
    stray.rename(folder / "calls.jsonl.record")
    assert (imported(db, logs).superseded, len(rows(db))) == (1, 1)


def test_a_report_is_found_again_under_the_home_folder(db):
    report = save(Path.home() / "report.json", {"resolved_ids": ["a__b-1"]})
    imported(db, report)
    imported(db, report)
    with Database(db) as database:
        [(body,)] = database.query("SELECT body FROM events")
    assert json.loads(body)["path"] == "~/report.json"


def test_another_run_s_report_that_was_applied_unchecked_is_taken_back(db, logs):
    result = samples.write(logs / "job", "harbor") / "result.json"
    save(result, json.loads(result.read_text()) | {"verifier_result": {"rewards": {"reward": 1}}})
    imported(db, logs)
    [row], path = rows(db), save(logs / "other.json", {"task_id": "t", "passed": False})
    report = Reported(str(path), file_states.sha256_of(str(path)), 1.0, {"t": Outcome(False, "report")}, (row.run,))
    with Database(db, write=True) as database:
        database.append("store/report-1", [report])
        add_grade(database, row.trial, report.outcomes["t"], origin_of(report))
    outcomes = [rows(db)[0].outcome]
    for paths, run in [(logs, None), (logs, None), (path, row.run), (logs, None)]:
        imported(db, paths, run=run)
        outcomes.append(rows(db)[0].outcome)
    assert outcomes == ["fail", "pass", "pass", "fail", "fail"]


def test_a_report_that_waits_for_its_own_batch_does_not_take_another_s_trial_the_second_time(db, logs):
    save(logs / "one" / "a.json", mini("ls", task="a__b-1"))
    save(logs / "one" / "report.json", {"resolved_ids": ["a__b-2"]})
    save(logs / "two" / "a.json", mini("pwd", task="a__b-2"))
    imported(db, logs)
    imported(db, logs)
    assert [row.outcome for row in rows(db)] == [None, None]
