import io
import shutil

import pytest

from tests.review.stores import event_count, label, labels, standing, unite
from trajstore.base.errors import TrajstoreError
from trajstore.query.catalog import Catalog
from trajstore.review.label_files import as_rows, write_labels
from trajstore.review.label_import import import_labels
from trajstore.review.sitting import ReviewSession
from trajstore.store.database import Database
from trajstore_replay.labels.taxonomy import MAST, Taxonomy
from trajstore_schemas.labels import Cause

CLEAN = 'trial,reviewer,cause,step,agent,note\nt0,a,task_defect,3,,"café, twice"\nt1,a,retrieval,,planner,\n'


def take(db, content, name="labels.csv", **options):
    path = db.parent / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with Database(db, write=True) as database, Catalog(database) as catalog:
        return import_labels(catalog, path, **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode("cp1252"),
        (
            "Trial\tReviewer\tCause\tStep\tAgent\tNote\nt0\ta\tTask defect\t3.0\t\tcafé, twice\n"
            "t1\ta\tretrieval\tN/A\tplanner"
        ).encode("utf-16"),
        "sep=;\nMarch;;\n\nnote;TRIAL ;reviewer;cause;step;agent;;\ncafé, twice;t0; a ;task_defect;3,00;\n;;;\n"
        ";t1;a;retrieval;;planner;;\n",
        '{"trial":"t0","reviewer":"a","cause":"task_defect","step":"3","note":"café, twice"}\r\n\r\n'
        '{"Trial":"t1","reviewer":"a","cause":"retrieval","step":null,"agent":"planner"}',
        '[{"trial":"t0","reviewer":"a","cause":"task_defect","step":3,"note":"café, twice"},\n'
        '{"trial":"t1","reviewer":"a","cause":"retrieval","agent":"planner"}]',
    ],
)
def test_a_file_reads_alike_however_it_was_saved(db, trials, content):
    result = take(db, content, "labels.txt")
    assert (result.added, result.warnings) == (2, [])
    assert [tuple(row.values()) for row in as_rows(labels(db))] == [
        (trials[0], "a", "task_defect", 3, None, "café, twice"),
        (trials[1], "a", "retrieval", None, "planner", ""),
    ]
    before = event_count(db)
    assert take(db, CLEAN).unchanged == 2
    assert event_count(db) == before


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("t9,a,execution", "no trial or task 't9'"),
        ("1.23457E+15,a,execution", "converted the id to a number"),
        ("t2,a,exeuction", "Did you mean execution"),
        ("t2,a,", "no cause"),
        ("t2,,execution", "no reviewer"),
        ("t2,a,execution,6", "has 5 steps"),
        ("t2,a,execution,0", "no step 0"),
        ("t2,a,execution,2.5", "whole number"),
        ("t2,a,execution,1.000", "whole number"),
        ("t2,a,execution,1,,one, two", "more cells than the header"),
        ('t2,a,execution,1,,"open\nt3,a,execution', "unclosed quote"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_applied(db, trials, row, message):
    with pytest.raises(TrajstoreError, match=f"(?s)labels.csv: nothing was imported.*line 4: .*{message}"):
        take(db, CLEAN + row)
    assert labels(db) == []


def test_every_bad_json_line_is_named(db, trials):
    lines = '{"trial":"t0","cause":"execution"}\n{"trial":\n3\n{"trial":"t1","cause":"execution","step":true}'
    with pytest.raises(TrajstoreError, match=r"line 2: not valid JSON.*\n.*line 3: not a JSON.*\n.*line 4: the step"):
        take(db, lines, "labels.jsonl", reviewer="program")


def test_an_edited_row_corrects_and_keeps_what_the_file_has_no_column_for(db, trials):
    take(db, CLEAN)
    result = take(db, "trial,cause,owner\nt0,execution,x\n", reviewer="a")
    assert (result.corrected, result.warnings) == (1, ["these columns were not read: owner"])
    assert [(one.cause, one.step, one.note) for one in labels(db)][-1] == ("execution", 3, "café, twice")


def test_an_old_file_does_not_take_back_a_correction_unless_asked(db, trials):
    take(db, CLEAN)
    label(db, "a", trials[0], "execution")
    assert "line 2" in take(db, CLEAN).warnings[0]
    assert standing(db) == [("a", "execution"), ("a", "retrieval")]
    assert take(db, CLEAN, overwrite=True).corrected == 1
    assert standing(db) == [("a", "retrieval"), ("a", "task_defect")]


def test_two_rows_for_one_trial_are_both_kept_with_a_warning(db, trials):
    twice = CLEAN + "t0,a,execution\nt0,a,execution\n"
    assert "2 different labels" in take(db, twice).warnings[0]
    assert take(db, twice).unchanged == 4
    assert len(labels(db)) == 3


def test_one_file_imported_into_two_copies_merges_without_doubles(db, trials, tmp_path):
    copy = shutil.copy(db, tmp_path / "copy.db")
    take(db, CLEAN)
    take(copy, CLEAN)
    unite(db, copy)
    unite(copy, db)
    assert labels(db) == labels(copy)
    assert len(labels(db)) == 2


@pytest.mark.parametrize("form", ["csv", "jsonl", "json"])
def test_an_export_moves_everything_to_another_store(db, trials, tmp_path, form):
    other = shutil.copy(db, tmp_path / "other.db")
    with Database(db, write=True) as database:
        session = ReviewSession(database, "@a")
        session.label(
            trials[0], "execution", step=1, agent="-x", note=" =1+1\r\n'中文'\u2028\0", more_causes=["retrieval"]
        )
        session.add_cause("flaky")
        session.label(trials[0], "flaky", settle=True)
    label(db, "b", trials[1], "task_derailment", MAST)
    label(db, "b", trials[2], "slow", Taxonomy("team", "3", (Cause("slow"),)))
    file = io.StringIO(newline="")
    write_labels(file, labels(db), form)
    assert take(other, file.getvalue(), f"labels.{form}").added == 4
    assert as_rows(labels(other)) == as_rows(labels(db))
    assert take(db, file.getvalue(), f"labels.{form}").unchanged == 4
    with Database(other) as database:
        assert "flaky" in ReviewSession(database, "c", Taxonomy("default", "1", ())).taxonomy.names


def test_a_name_in_another_letter_case_is_the_same_reviewer(db, trials):
    take(db, "trial,reviewer,cause\nt0,first,execution\nt1,First,ｅxecution\nt2,ＦＩＲＳＴ,execution\n")
    label(db, "FIRST", trials[0], "retrieval")
    assert standing(db) == [("first", "execution"), ("first", "execution"), ("first", "retrieval")]
