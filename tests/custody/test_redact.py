import json
from pathlib import Path

import pytest

import trajstore
from benchmarks.scale import write_small_logs
from tests.building import CHECK, make_workspace, record
from tests.custody.stores import add_future_event, contents, label, talk
from trajstore.base.errors import TrajstoreError
from trajstore.custody.copying import ForkError
from trajstore.custody.merge import merge
from trajstore.custody.redact import redact
from trajstore.query.catalog import Catalog
from trajstore.store.database import Database
from trajstore.store.packing import decompress
from trajstore.store.reading import load_attachments, load_trial, read_streams
from trajstore.verification.stores import verify_stores
from trajstore_schemas.provenance import Imported, Reported

TOKEN = "ghp_" + "aB3" * 12
PATTERN = r"\bhush-\d+"


def everything_in(db):
    with Database(db) as database:
        blobs = [decompress(data) for (data,) in database.query("SELECT data FROM blobs")]
    return b"\n".join([db.read_bytes(), *blobs])


def verdicts(db):
    return {each.trial: (each.verdict, each.violations) for each in verify_stores([db]).trials}


@pytest.fixture
def leaky(db, tmp_path):
    workspace = make_workspace(tmp_path / "work")
    (workspace / "config.py").write_text(f"KEY = '{TOKEN}'\nOTHER = 'hush-1'\n")
    (workspace / "log.txt").write_text("from PowerShell: hush-2", encoding="utf-16")
    for number in range(10):
        (workspace / f"hush-{number}.txt").write_text(str(number))
    options = {"workspace": workspace, "checks": [CHECK], "config": {"hush-3": ["hush-4"], "id": "hush-5"}}
    with trajstore.open(db, mask=False) as store, store.trial("fix hush-6", **options) as trial:
        trial.decision(f"I use {TOKEN}. " + "padding " * 100)
        with trial.tool("note", {"text": "first line\nhush-7"}) as call:
            (workspace / "pricing.py").write_text("def fee(total):\n    return 0  # hush-8\n")
            call.result("hush-9")
        trial.run(CHECK)
        assert trial.claim("The checks pass.").verdict == "supported"
        trial.grade(passed=True)
    label(db, trial.id, note="it printed hush-10")
    add_future_event(db, f"{trial.id}/future-1", "hush-11")
    return trial.id


def test_no_trace_is_left_and_the_verdicts_stand(leaky, db, tmp_path):
    clean = record(db, tmp_path / "clean", stale=True)
    original, out = db.read_bytes(), tmp_path / "public.db"
    done = redact(db, out, [PATTERN])
    assert (done.trials, done.masked_trials, done.renamed_files) == (2, 1, 10)
    assert db.read_bytes() == original and b"hush-" in everything_in(db)
    for trace in (TOKEN.encode(), b"hush", "hush".encode("utf-16-le")):
        assert trace not in everything_in(out)
    assert verify_stores([out]).integrity.ok and verdicts(out) == verdicts(db)
    with Database(db) as source, Database(out) as copy:
        [derived] = read_streams(copy, "store/")
        assert derived.heads == {stream: source.head(stream)[1] for stream in source.streams()}
        assert copy.rows(clean) == source.rows(clean)
        assert len(load_trial(copy, leaky).files_at()) == len(load_trial(source, leaky).files_at())
        assert load_attachments(copy, leaky).grade.revision in (None, load_trial(copy, leaky).revision_at())
        assert b'"hologram"' in copy.rows(f"{leaky}/future-1")[0][1]


def test_checkout_names_the_masked_files(leaky, db, tmp_path, cli):
    assert json.loads(cli("redact", db, "public.db", "--pattern", PATTERN, "--json").stdout)["masked"] > 20
    said = cli("checkout", "public.db", leaky, "files").stdout
    assert "masked: config.py" in said and "masked: [masked].txt" in said and "checks.py" not in said
    assert (tmp_path / "files/config.py").read_text() == "KEY = '[masked]'\nOTHER = '[masked]'\n"


def test_a_greedy_pattern_leaves_hashes_and_the_formats_words_alone(db, tmp_path):
    record(db, tmp_path / "work", stale=True, passed=False)
    redact(db, tmp_path / "out.db", [r"[0-9a-f]{8,}", "snapshot|decision|revision"])
    assert verdicts(tmp_path / "out.db") == verdicts(db)


def test_a_pattern_that_changes_a_verdict_is_refused(db, tmp_path, cli):
    write_small_logs(tmp_path / "logs", 2)
    cli("import", db, "logs")
    with pytest.raises(TrajstoreError, match="would change the verdict of 2 trials"):
        redact(db, tmp_path / "out.db", ["python -m pytest"])
    with pytest.raises(TrajstoreError, match="not a regular expression"):
        redact(db, tmp_path / "out.db", ["("])
    assert not (tmp_path / "out.db").exists()


def test_labels_made_on_a_redacted_copy_come_back(db, tmp_path):
    trial, out = talk(db, "task", "The key is hush-1."), tmp_path / "public.db"
    label(db, trial, note="hush-1")
    redact(db, out, [PATTERN])
    label(out, trial, reviewer="outsider")
    before = contents(db)
    with pytest.raises(ForkError):
        merge(db, [out])
    assert merge(db, [out], labels_only=True).events == 1
    assert set(before[0]) < set(contents(db)[0])
    with Database(db) as database, Catalog(database) as catalog:
        assert {(each.reviewer, each.note) for each in catalog.labels()} == {("ann", "hush-1"), ("outsider", "")}


@pytest.mark.parametrize(
    "written",
    [
        lambda text: text.encode("utf-16-le"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.encode("utf-16") + b"\n",
        lambda text: b"started\r\n" + text.encode("utf-16-le"),
        lambda text: json.dumps([text]).encode("utf-8-sig"),
        lambda text: f"INFO {json.dumps([text])}".encode(),
    ],
    ids=["no mark", "big-endian", "odd length", "appended", "JSON with a mark", "JSON in a line"],
)
def test_a_file_is_masked_however_it_was_written(written, db, tmp_path):
    workspace = make_workspace(tmp_path / "work")
    (workspace / "log.txt").write_bytes(written("the key:\nhush-12"))
    with trajstore.open(db, mask=False) as store, store.trial("task", workspace=workspace):
        pass
    assert redact(db, tmp_path / "public.db", [PATTERN]).masked == 1
    assert written("the key:\n[masked]") in everything_in(tmp_path / "public.db")
    assert b"hush" not in everything_in(tmp_path / "public.db").replace(b"\0", b"")


def test_a_key_that_spans_the_strings_of_source_code_is_masked_whole(db, tmp_path):
    talk(db, "task", f'KEY = ("-----BEGIN PRIVATE KEY-----\\n{"A" * 64}\\n"\n"hush\\n-----END PRIVATE KEY-----")')
    redact(db, tmp_path / "public.db")
    assert b"hush" not in everything_in(tmp_path / "public.db")


@pytest.mark.parametrize("pattern", ["a{99999999999999}", "(" * 2000 + ")" * 2000], ids=["long", "deep"])
def test_a_pattern_that_is_too_large_is_a_clear_error(pattern, db, tmp_path):
    with pytest.raises(TrajstoreError, match="a pattern cannot be used"):
        redact(db, tmp_path / "public.db", [pattern])


def test_the_home_folder_leaves_the_paths_that_an_older_store_recorded(db, tmp_path):
    trial = talk(db, "task")
    with Database(db, write=True) as database:
        database.append(f"{trial}/import-0", [Imported(trial, f"{Path.home()}/logs/a.json", "0" * 64, 1.0)])
        database.append("store/report-0", [Reported(f"{Path.home()}/report.json", "1" * 64, 1.0, {})])
    redact(db, tmp_path / "public.db")
    with Database(tmp_path / "public.db") as database:
        events = [*read_streams(database, f"{trial}/import"), *read_streams(database, "store/report")]
    assert [event.path for event in events] == ["~/logs/a.json", "~/report.json"]
