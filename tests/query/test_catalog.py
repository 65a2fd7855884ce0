import os
import shutil
from pathlib import Path

import pytest

from tests.building import tamper
from trajstore import TrajstoreError
from trajstore.base.system import cache_folder
from trajstore.query.catalog import Catalog
from trajstore.store.database import Database
from trajstore.store.streams import review_stream, side_stream
from trajstore_schemas.afterwards import Graded
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Decision, Ended, Started
from trajstore_schemas.labels import Label
from trajstore_schemas.provenance import Imported


def add(database, trial, task, run="A", cost=None, passed=None):
    database.append(trial, [Started(task, run), Decision(usage=Usage(cost_usd=cost)), Ended("finished")])
    if passed is not None:
        database.append(side_stream(trial, "grade"), [Graded(trial, passed)])


@pytest.fixture
def database(db):
    with Database(db, create=True) as opened:
        add(opened, "aa1", "10", cost=2.0, passed=True)
        add(opened, "ab2", "9", "B", cost=0.5, passed=False)
        add(opened, "cc3", "o'brien_50%", "B")
        opened.append(review_stream(), [Label("l1", "ab2", "first", "retrieval", more_causes=("execution",))])
        yield opened


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", "aa1 ab2 cc3"),
        ("run:b", "ab2 cc3"),
        ("outcome:pass,none", "aa1 cc3"),
        ("-outcome:pass", "ab2 cc3"),
        ("run:B unlabelled", "cc3"),
        ("labelled", "ab2"),
        ("cause:execution reviewer:first", "ab2"),
        ("cost>1", "aa1"),
        ("cost:none", "cc3"),
        ("task:o*", "cc3"),
        ('"\'brien_50%"', "cc3"),
        ("task:_", ""),
        ("trial:a verdict:no_claim", "aa1 ab2"),
    ],
)
def test_filters(database, query, expected):
    with Catalog(database) as catalog:
        assert catalog.ids(query) == expected.split()
        assert catalog.count(query) == len(expected.split())


def test_sorting_keeps_unknown_values_last(database):
    with Catalog(database) as catalog:
        assert catalog.ids(sort="cost") == ["ab2", "aa1", "cc3"]
        assert catalog.ids(sort="-cost") == ["aa1", "ab2", "cc3"]
        assert [row.task for row in catalog.rows(sort="task", offset=1, limit=2)] == ["9", "10"]


@pytest.mark.parametrize("query", ["verdcit:stale", "verdict:stael", "steps>many", "run>3", "'open"])
def test_a_wrong_filter_is_an_error_not_an_empty_list(database, query):
    with Catalog(database) as catalog, pytest.raises(TrajstoreError):
        catalog.rows(query)


def test_a_trial_is_named_by_id_task_or_prefix(database):
    with Catalog(database) as catalog:
        assert [catalog.resolve(name) for name in ("aa1", "9", "c")] == ["aa1", "ab2", "cc3"]
        with pytest.raises(TrajstoreError, match="matches 2 trials"):
            catalog.resolve("a")
        with pytest.raises(TrajstoreError, match="no trial or task"):
            catalog.resolve("z")


def test_only_what_is_new_is_indexed_again(database):
    Catalog(database).close()
    database.append(side_stream("cc3", "grade"), [Graded("cc3", True)])
    work = []
    with Catalog(database, lambda done, total: work.append(total)) as catalog:
        assert work == [1]
        assert catalog.ids("outcome:pass") == ["aa1", "cc3"]
        assert not catalog.refresh()


def test_a_grown_log_takes_its_earlier_imports_place_and_labels(database):
    with Catalog(database) as catalog:
        add(database, "dd4", "9", "B")
        database.append(side_stream("dd4", "import"), [Imported("dd4", "log", "", 1, "C", supersedes=("ab2",))])
        catalog.refresh()
        assert [(row.trial, row.run) for row in catalog.rows("labelled")] == [("dd4", "C")]
        assert (catalog.count(), catalog.resolve("9"), catalog.labels("dd4")[0].cause) == (3, "dd4", "retrieval")


def test_an_edited_store_is_not_listed_from_the_cache(db, database):
    Catalog(database).close()
    tamper(db, "UPDATE events SET body = replace(body, '2.0', '1.0') WHERE stream = 'aa1'")
    with Catalog(database) as catalog:
        assert (catalog.row("aa1").status, catalog.row("aa1").outcome, len(catalog.damage())) == ("damaged", None, 1)


def test_the_cache_is_disposable(database, tmp_path, monkeypatch):
    Catalog(database).close()
    [file] = (tmp_path / cache_folder() / "catalogs").iterdir()
    file.write_text("rubbish" * 1000)
    with Catalog(database) as catalog:
        assert catalog.count() == 3
    monkeypatch.setenv("XDG_CACHE_HOME", str(file))
    with Catalog(database) as catalog:
        assert catalog.count() == 3


def cache_file(catalog):
    return Path(catalog.cache.execute("PRAGMA database_list").fetchone()[2])


def test_damage_is_forgotten_once_a_sound_copy_is_back(db, database):
    database.close()
    sound = db.read_bytes()
    for content, statuses in ((sound.replace(b'"task":"10"', b'"task":"11"'), ["damaged"]), (sound, ["finished"])):
        db.write_bytes(content)
        with Database(db) as reopened, Catalog(reopened) as catalog:
            assert [row.status for row in catalog.rows("trial:aa1")] == statuses
            assert len(catalog.damage()) == statuses.count("damaged")


def test_a_second_indexer_neither_waits_for_ever_nor_spoils_the_first(database, monkeypatch):
    monkeypatch.setattr("trajstore.query.cache._WAIT_SECONDS", 0.05)
    counts = []

    def meanwhile(done, total):
        if done == total:
            database.append(side_stream("aa1", "grade"), [Graded("aa1", False, time=1.0)])
            with Catalog(database) as second:
                counts.append(second.count("outcome:fail"))

    Catalog(database, meanwhile).close()
    with Catalog(database) as third:
        assert counts == [third.count("outcome:fail")] == [2]


def test_a_cache_with_a_damaged_page_is_thrown_away(database):
    with Catalog(database) as catalog:
        path = cache_file(catalog)
        ((page,),) = catalog.cache.execute("SELECT rootpage FROM sqlite_master WHERE name = 'trials'")
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    with Catalog(database) as catalog:
        assert len(catalog.rows()) == 3
    assert not path.exists()


def listed(db, traceless=False):
    with Database(db, traceless=traceless) as database, Catalog(database) as catalog:
        return [(row.task, row.status) for row in catalog.rows()]


def store_ending_alike(path, task):
    with Database(path, create=True) as database:
        add(database, "first", task)
        add(database, "last", "same")
    return path


@pytest.mark.parametrize("settled", [0, 10**18])
@pytest.mark.parametrize("traceless", [False, True])
@pytest.mark.parametrize("replace", [os.replace, shutil.copy2])
def test_another_store_at_the_same_path_is_not_listed_from_the_cache(db, replace, traceless, settled, monkeypatch):
    monkeypatch.setattr("trajstore.query.indexing._SETTLED_NANOSECONDS", settled)
    assert listed(store_ending_alike(db, "old"))[0] == ("old", "finished")
    replace(store_ending_alike(db.with_name("other.db"), "new"), db)
    assert listed(db, traceless) == [("new", "finished"), ("same", "finished")]


def test_a_changed_byte_is_seen_although_the_trial_was_cached(db):
    listed(store_ending_alike(db, "old"))
    db.write_bytes(db.read_bytes().replace(b'"task":"old"', b'"task":"odd"'))
    assert listed(db) == [(None, "damaged"), ("same", "finished")]


def test_a_process_that_holds_a_deleted_store_shares_no_cache_with_the_new_one(db):
    with Database(store_ending_alike(db, "old")) as database, Catalog(database) as catalog:
        for path in db.parent.glob("run.db*"):
            path.unlink()
        assert listed(store_ending_alike(db, "new"))[0][0] == "new"
        assert catalog.rows()[0].task == "old"


def test_an_unchanged_store_is_not_read_again(db, monkeypatch):
    monkeypatch.setattr("trajstore.query.indexing._SETTLED_NANOSECONDS", 0)
    listed(store_ending_alike(db, "old"))
    monkeypatch.setattr("trajstore.query.indexing.extended", None)
    assert listed(db) == listed(db, traceless=True) == [("old", "finished"), ("same", "finished")]


def test_a_store_that_grew_bit_by_bit_keeps_its_cache_until_any_row_changes(db, monkeypatch):
    monkeypatch.setattr("trajstore.store.positions._BLOCK", 4)
    work = []
    for number in range(6):
        with Database(db, create=True) as database:
            add(database, f"t{number}", f"task{number}")
        with Database(db) as database:
            Catalog(database, lambda done, total: work.append(total)).close()
    assert work == [1] * 6
    sound = db.read_bytes()
    for number in range(6):
        db.write_bytes(sound.replace(b"task%d" % number, b"taskX"))
        assert listed(db, traceless=True)[number] == (None, "damaged")
