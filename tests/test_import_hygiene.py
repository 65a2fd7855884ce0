import re
import subprocess
import sys
from pathlib import Path

import pytest

import trajstore

HEAVY = {"pydantic", "textual", "sqlite_utils", "scipy", "tree_sitter", "rich", "click", "pathspec", "yaml"}


def loaded(*arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()} & HEAVY


def test_the_api_loads_no_heavy_library():
    assert loaded("-c", "import trajstore; trajstore.open") == set()


def test_only_the_store_runs_sql_on_events_and_blobs():
    package, sql = Path(trajstore.__file__).parent, re.compile(r"(FROM|INTO|JOIN|UPDATE) (events|blobs)\b")
    assert {path.parent for path in package.rglob("*.py") if sql.search(path.read_text())} == {package / "store"}


def test_help_loads_only_click():
    assert loaded("-m", "trajstore", "--help") == {"click"}


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_ls_loads_neither_pydantic_nor_textual(db, options):
    with trajstore.open(db) as store, store.trial("t") as trial:
        trial.claim("Done.")
    assert not loaded("-m", "trajstore", "ls", db, *options) & {"pydantic", "textual"}
