"""What is meant for other people carries no token, also from a store that holds one."""

import pytest
from pyarrow.parquet import read_table

import trajstore
from tests.custody.stores import label, talk
from trajstore.custody.redact import redact
from trajstore.export.exporting import ExportOrder, export

TOKEN = "ghp_" + "Zq7" * 12
PART = TOKEN[:10]


@pytest.fixture
def leaky(db, tmp_path):
    """A verdict's reason and a hint cut this command short in the middle of the token."""
    (tmp_path / "work").mkdir()
    with trajstore.open(db, mask=False) as store:
        options = {"run": f"run {TOKEN}", "goal": TOKEN, "config": {"key": TOKEN}, "workspace": tmp_path / "work"}
        with store.trial(f"task {TOKEN}", **options) as trial:
            trial.decision(f"Use {TOKEN}.")
            trial.run(f"echo 'KEY = \"{TOKEN}\"' > {TOKEN}.py")
            trial.decision()
            trial.run(f"echo {'-' * 40} {TOKEN}; echo {f'{TOKEN} ' * 20}; false")
            trial.claim(f"Done with {TOKEN}.")
            trial.grade(passed=False, output=f"FAILED tests/test_a.py::test_key[{TOKEN}] - no\n1 failed in 0.1s")
    label(db, trial.id, note=TOKEN)
    talk(db, "clean", passed=True)


def everything_in(out):
    if out.suffix == ".parquet" and out.is_file():
        return str(read_table(out).to_pylist())
    return "".join(map(everything_in, out.iterdir())) if out.is_dir() else out.read_text(errors="replace")


@pytest.mark.parametrize("form", ["html", "markdown", "tables", "parquet", "csv", "atif"])
def test_an_export_is_masked_unless_told_otherwise(leaky, db, tmp_path, form):
    for mask in (True, False):
        assert export([db], ExportOrder(out := tmp_path / f"out-{mask}", form, mask=mask)) == 2
        assert (PART in everything_in(out), "[masked" in everything_in(out)) == (not mask, mask)


@pytest.mark.parametrize("form", ["store", "jsonl"])
def test_a_lossless_export_refuses_only_what_would_carry_one(leaky, db, tmp_path, form):
    out = tmp_path / "out"
    with pytest.raises(trajstore.TrajstoreError, match=r"trajstore redact.*--no-mask"):
        export([db], ExportOrder(out, form))
    assert not out.exists()
    assert export([db], ExportOrder(out, form, "task:clean")) == 1
    assert export([db], ExportOrder(tmp_path / "exact", form, mask=False)) == 2
    redact(db, tmp_path / "public.db")
    assert export([tmp_path / "public.db"], ExportOrder(tmp_path / "public", form)) == 2


def test_the_projects_patterns_count_too(cli, db, tmp_path):
    talk(db, "task", "The code is ACME-1234.")
    (tmp_path / "trajstore.toml").write_text("mask_patterns = ['ACME-[0-9]+']")
    assert "ACME" not in cli("export", db, "-", "--format", "markdown").stdout
    assert "ACME" in cli("export", db, "-", "--format", "markdown", "--no-mask").stdout


@pytest.mark.parametrize("words", [["report", "--by", "task"], ["compare", "base", "outcome:fail"]])
def test_reports_carry_none(leaky, cli, db, tmp_path, words):
    talk(db, f"task {TOKEN}", passed=True)
    done = cli(words[0], db, *words[1:], "--json", "--html", "out.html", "--markdown", "out.md")
    for text in (done.stdout, everything_in(tmp_path / "out.html"), everything_in(tmp_path / "out.md")):
        assert "masked" in text
        assert PART not in text


def test_exported_labels_carry_none(cli, db):
    label(db, talk(db, "task"), note=f"It printed {TOKEN}.")
    assert "It printed [masked]." in cli("label", "export", db).stdout


def test_junit_carries_none_even_where_a_reason_cuts_it_short(leaky, cli, db, tmp_path):
    with trajstore.open(db, mask=False) as store:
        for width in range(0, 120, 15):
            with store.trial("cut", workspace=tmp_path / "work") as trial:
                trial.run(f"pytest() {{ false; }}; A={'a' * width} B={TOKEN} pytest")
                trial.claim("The tests pass.")
    assert PART in cli("verify", db, "--junit", "out.xml").stdout
    assert "ghp_" not in (tmp_path / "out.xml").read_text()
