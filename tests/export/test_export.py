import csv
import gzip
import json
import shutil
import stat

import atif
import duckdb
import pytest

import trajstore
from tests.building import record, tamper
from tests.custody.stores import add, add_future_event, contents, label, talk
from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.custody.merge import merge
from trajstore.export.exporting import ExportOrder, export
from trajstore.importing.own_exports import import_export
from trajstore.query.catalog import Catalog
from trajstore.store.database import Database
from trajstore.verification.stores import verify_stores
from trajstore_schemas.actions import Shell
from trajstore_schemas.events import Call, Decision, Ended, Result, Started
from trajstore_schemas.labels import Withdrawn


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    db = folder / "run.db"
    (folder / "work").mkdir()
    (folder / "work/logo.bin").write_bytes(b"\xff\x00\x80")
    ids = [record(db, folder / "work", passed=True), talk(db, "=cmd()", passed=False), talk(db, "中文", passed=False)]
    sitting = label(db, *ids)
    add(db, sitting, Withdrawn(f"ann-{ids[2]}", ids[2], "ann"))
    add_future_event(db, f"{ids[1]}/future-1", "from a later release")
    return db, ids


@pytest.fixture
def ids(built, db):
    shutil.copy(built[0], db)
    return built[1]


def labelled(db):
    with Database(db) as database, Catalog(database) as catalog:
        return [each.trial for each in catalog.labels()]


def test_a_filtered_store_has_labels_only_on_request(ids, db, tmp_path, cli):
    assert cli("export", db, "bare.db", "--where", "outcome:fail").returncode == 0
    assert {each.trial for each in verify_stores([tmp_path / "bare.db"]).trials} == set(ids[1:])
    assert labelled(tmp_path / "bare.db") == []
    assert set(contents(tmp_path / "bare.db")[0]) < set(contents(db)[0])

    out = tmp_path / "labelled.db"
    export([db], ExportOrder(out, "store", "outcome:fail", labels=True))
    assert labelled(out) == [ids[1]]
    assert ids[0].encode() not in out.read_bytes()
    merge(db, [out])
    assert sorted(labelled(db)) == sorted(ids[:2])


def test_json_lines_import_again_with_the_same_hashes(ids, db, tmp_path, cli):
    cli("export", db, "all.jsonl")
    assert json.loads(cli("import", "again.db", "all.jsonl", "--json").stdout)["imported"] == 3
    assert contents(tmp_path / "again.db") == contents(db)
    assert json.loads(cli("import", "again.db", "all.jsonl", "--json").stdout)["unchanged"] == 3


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: gzip.compress(text.encode()),
        lambda text: "\n".join(json.dumps(json.loads(line), sort_keys=True) for line in text.splitlines()).encode(),
        lambda text: (text * 2).encode(),
    ],
)
def test_json_lines_survive_being_saved_again(ids, db, tmp_path, saved):
    out = tmp_path / "all.jsonl"
    export([db], ExportOrder(out, "jsonl"))
    out.write_bytes(saved(out.read_text()))
    with Database(tmp_path / "again.db", create=True) as database:
        assert import_export(database, out) == (3, 0)
    assert contents(tmp_path / "again.db") == contents(db)


@pytest.mark.parametrize(
    "harm",
    [
        lambda lines: lines[:-1],
        lambda lines: lines[:-2] + lines[-1:],
        lambda lines: [line for line in lines if "base64" not in line],
        lambda lines: [line.replace("Run the checks", "Skip the checks") for line in lines],
        lambda lines: [line.replace("says hello", "says bye") for line in lines],
        lambda lines: [lines[0], "[1]", *lines[1:]],
    ],
)
def test_a_cut_or_edited_export_imports_nothing(ids, db, tmp_path, harm):
    out = tmp_path / "all.jsonl"
    export([db], ExportOrder(out, "jsonl"))
    out.write_text("\n".join(harm(out.read_text().splitlines())))
    with Database(tmp_path / "again.db", create=True) as database:
        with pytest.raises(TrajstoreError, match="the export is damaged"):
            import_export(database, out)
        assert database.streams() == []


def test_atif_is_valid_and_holds_the_steps(ids, db, tmp_path):
    add(db, "..no-steps", Started())
    export([db], ExportOrder(tmp_path / "atif", "atif"))
    found = [atif.Trajectory.model_validate_json(path.read_text()) for path in (tmp_path / "atif").iterdir()]
    assert len(found) == 4
    [hashed] = [each for each in found if each.trajectory_id == ids[0]]
    replies = [step for step in hashed.steps if step.source == "agent"]
    assert replies[1].observation.results[0].content == "1 passed\n"
    assert replies[2].message == "The checks pass."
    assert hashed.extra["trajstore"]["verdict"] == "supported"


def test_atif_does_not_call_a_timeout_a_failure(db, tmp_path):
    Database(db, create=True).close()
    add(db, "slow", Started(), Call("1", "bash"), Result("1", "timed_out"), Ended("submitted", submission="a diff"))
    export([db], ExportOrder(tmp_path / "one.json", "atif"))
    trajectory = atif.Trajectory.model_validate_json((tmp_path / "one.json").read_text())
    assert trajectory.steps[-1].observation.results[0].extra == {"status": "timed_out"}
    assert trajectory.extra["trajstore"]["submission"] == "a diff"


def test_every_real_log_exports_as_valid_atif(shared, db, tmp_path, cli):
    cli("import", db, shared / "corpus")
    count = export([db], ExportOrder(tmp_path / "all.jsonl", "atif"))
    lines = (tmp_path / "all.jsonl").read_bytes().splitlines()
    assert len({atif.Trajectory.model_validate_json(line).trajectory_id for line in lines}) == count > 50


def test_csv_holds_no_formula(ids, db, cli):
    rows = list(csv.DictReader(cli("export", db, "-", "--format", "csv").stdout.splitlines()))
    assert [(row["task"], row["outcome"], row["cause"]) for row in rows] == [
        ("shipping", "pass", "execution"),
        ("'=cmd()", "fail", "execution"),
        ("中文", "fail", ""),
    ]


def test_duckdb_reads_the_parquet_tables_of_many_stores_as_one_set(ids, db, tmp_path):
    other = shutil.copy(db, tmp_path / "other.db")
    label(other, talk(other, "extra"), reviewer="bo")
    assert export([db, other], ExportOrder(tmp_path / "tables", "parquet")) == 4
    table = {name: f"'{tmp_path}/tables/{name}.parquet'" for name in ("trials", "steps", "labels")}
    joined = duckdb.sql(
        f"SELECT task, verdict, count(*), sum(s.cost_usd) FROM {table['trials']} JOIN {table['steps']} s USING (trial)"
        " WHERE task IN ('extra', 'shipping') GROUP BY ALL ORDER BY 1"
    )
    assert joined.fetchall() == [("extra", "no_claim", 1, 0.5), ("shipping", "supported", 3, 0.01)]
    assert duckdb.sql(f"SELECT reviewer, count(*) FROM {table['labels']} GROUP BY 1 ORDER BY 1").fetchall() == [
        ("ann", 2),
        ("bo", 1),
    ]


def test_outputs_are_private_and_never_replace_a_store_or_an_input(ids, db, tmp_path):
    other, notes = shutil.copy(db, tmp_path / "other.db"), tmp_path / "notes.csv"
    (tmp_path / "link.db").symlink_to(db)
    before = db.read_bytes()
    for out in (db, tmp_path / "link.db", tmp_path / "run.db-wal", other, tmp_path, tmp_path / "no/folder.csv"):
        with pytest.raises(TrajstoreError):
            export([db], ExportOrder(out, "csv", replace=True))
    assert db.read_bytes() == other.read_bytes() == before
    notes.write_text("mine")
    with pytest.raises(TrajstoreError, match="exists"):
        export([db], ExportOrder(notes, "csv"))
    export([db], ExportOrder(notes, "csv", replace=True))
    assert stat.S_IMODE(notes.stat().st_mode) == 0o600 and notes.read_text().startswith("trial,")


def test_a_damaged_store_leaves_no_output(ids, db, tmp_path):
    tamper(db, "DELETE FROM events WHERE stream = ? AND seq = 1", ids[2])
    with pytest.raises(DamagedStoreError):
        export([db], ExportOrder(tmp_path / "out.jsonl", "jsonl"))
    assert [path.name for path in tmp_path.iterdir()] == ["run.db"]


def test_atif_imports_again_with_its_names_and_outcome(db, tmp_path, cli):
    with trajstore.open(db) as store:
        for attempt, passed in ((2, True), (5, False), (7, None)):
            with store.trial("fees", run="night", attempt=attempt, tags={"type": "bug"}) as trial:
                trial.decision("Look around.")
                if passed is not None:
                    trial.grade(passed=passed)
    export([db], ExportOrder(tmp_path / "atif", "atif"))
    cli("import", tmp_path / "again.db", tmp_path / "atif")
    query = "select task, run, attempt, outcome, json_extract(tags, '$.type') from trials order by attempt"
    rows = cli("sql", tmp_path / "again.db", query, "--csv").stdout.splitlines()[1:]
    assert rows == ["fees,night,2,pass,bug", "fees,night,5,fail,bug", "fees,night,7,,bug"]


def through_atif(db, tmp_path, cli):
    export([db], ExportOrder(tmp_path / "all.jsonl", "atif"))
    cli("import", tmp_path / "again.db", tmp_path / "all.jsonl")
    return [trial.verdict for trial in verify_stores([tmp_path / "again.db"]).trials]


def test_atif_never_turns_a_finding_into_success(db, tmp_path, cli):
    cli("demo", db)
    findings = tmp_path / "findings.db"
    export([db], ExportOrder(findings, "store", "verdict:stale"))
    assert set(through_atif(findings, tmp_path, cli)) == {"unknown"}


def test_atif_keeps_shell_commands_and_the_trials_of_one_session(db, tmp_path, cli):
    Database(db, create=True).close()
    for name, tool, typed in (("one", "run", False), ("two", "bash_command", True)):
        call = Call("1", tool, (Shell("pytest\n", typed=typed),))
        result = Result("1", "ok", "3 passed in 0.1s", 0)
        add(db, name, Started(session="s", time=1), Decision("Test."), call, result, Decision("All tests pass."))
    add(db, "short", Started(session="s", time=1), Decision("Test."))
    add(db, "long", Started(session="s", time=1), Decision("Test."), Decision("Again."))
    assert len(through_atif(db, tmp_path, cli)) == 4
    commands = cli("sql", tmp_path / "again.db", "select action from calls", "--csv").stdout.split()
    assert commands == ["action", "shell", "shell"]
