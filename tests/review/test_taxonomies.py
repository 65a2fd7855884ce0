import pytest

from tests.review.stores import label
from trajstore.base.errors import TrajstoreError
from trajstore.review.sitting import ReviewSession
from trajstore.review.taxonomies import load_taxonomy
from trajstore.store.database import Database
from trajstore_replay.labels.taxonomy import Taxonomy
from trajstore_schemas.labels import Cause

TEAM = Taxonomy("team", "2", (Cause("wrong_file", "Another file."), Cause("超时", "Too slow.")))


def test_the_built_in_sets():
    assert load_taxonomy("default").names == [
        *("goal_misunderstanding", "retrieval", "parameters", "execution"),
        *("verification", "environment", "task_defect", "cannot_tell"),
    ]
    mast = load_taxonomy("MAST")
    assert len(set(mast.names)) == 14
    assert "Cemri" in mast.credit


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("team.toml", 'version = 2\n[causes]\nwrong_file = "Another file."\n"超时" = "Too slow."\n'),
        ("team.YML", "\ufeffversion: 2\r\ncauses:\r\n  Wrong file: Another file.\r\n  超时: Too slow.\r\n"),
        (
            "other.json",
            '{"name": "team", "version": "2", "causes": [{"name": "wrong-file", "description": "Another file."},'
            ' {"name": "超时", "description": "Too slow."}]}',
        ),
    ],
)
def test_a_teams_file(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert load_taxonomy(tmp_path / name) == TEAM


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("causes: [a]\nverison: 2", "verison: unknown key"),
        ("version: ''\ncauses: [a]", "version: it must not be empty"),
        ("causes: []", "causes: .*at least 1"),
        ("causes: [Wrong file, wrong_file]", "wrong_file appears twice"),
        ("causes: ['=cmd()']", "is not a valid cause name"),
        ("name: default\ncauses: [a]", "built-in"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "team.yaml").write_text(text)
    with pytest.raises(TrajstoreError, match=f"team.yaml: .*{message}"):
        load_taxonomy(tmp_path / "team.yaml")


def test_an_unknown_name_lists_the_known():
    with pytest.raises(TrajstoreError, match="default, mast"):
        load_taxonomy("mats")


def test_the_store_keeps_a_teams_taxonomy_once_and_offers_it_next_time(db, trials):
    for trial in trials:
        label(db, "a", trial, "wrong_file", TEAM)
    with Database(db) as database:
        assert ReviewSession(database, "b").taxonomy == TEAM
        assert database.query("SELECT count(*) FROM events WHERE json_extract(body, '$.kind') = 'taxonomy'") == [(1,)]
