"""Exports for people and for other tools: HTML, Markdown and plain tables."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from html.parser import HTMLParser

import pandas
import pytest
from markdown_it import MarkdownIt

import trajstore
from tests.building import record
from tests.custody.stores import add, label, talk
from trajstore.export.exporting import ExportOrder, export
from trajstore_schemas.actions import Edit, Shell
from trajstore_schemas.afterwards import FailedTest, Graded, GraderTests
from trajstore_schemas.events import Call, Claim, Decision, Ended, Message, Result, Started

MARKUP = "<script>x</script><img src=//e.test/i></details></pre> [a](//e.test) ![b](c) `d` | \x1b[2J\u202e"
BLOCKS = f"{MARKUP}\n# title\n---\n1. one\n\n[ref]: //e.test\nwww.e.test\n==="
FENCES = f"````\n{BLOCKS}\n```\n~~~\n    <b>indented</b>"


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def named(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def exported(db, form, where=""):
    out = db.with_name(f"out.{form}")
    export([db], ExportOrder(out, form, where, replace=True))
    text = out.read_text()
    return Parsed(MarkdownIt("gfm-like", {"linkify": False}).render(text) if form == "markdown" else text)


@pytest.mark.parametrize("form", ["html", "markdown"])
def test_a_trial_reads_from_its_outcome_down_to_its_steps(db, tmp_path, form):
    label(db, record(db, tmp_path / "work", stale=True, passed=False), note="It edited after the check.")
    talk(db, "left out", passed=True)
    page = exported(db, form, "outcome:fail")
    parts = ["fail", "The checks pass.", "stale, hashed", "else 12", "It edited after the check.", "Step 1", "1 passed"]
    assert re.search(".*".join(map(re.escape, parts)), page.text, re.DOTALL)
    assert "left out" not in page.text
    assert page.named("details")


@pytest.mark.parametrize("form", ["html", "markdown"])
def test_many_failed_tests_are_folded_below_the_verdict(db, form):
    trajstore.open(db).close()
    add(db, "many", Started("t"), Decision("Done."), Ended("finished"))
    tests = GraderTests(tuple(FailedTest(f"case{number}.") for number in range(200)))
    add(db, "many/grade-1", Graded("many", False, tests=tests))
    above, below = exported(db, form).text.split("no_claim, inferred")
    assert (above.count("case"), below.count("case")) == (8, 200)


@pytest.mark.parametrize("form", ["html", "markdown"])
@pytest.mark.parametrize("text", [MARKUP, BLOCKS, FENCES], ids=["inline", "blocks", "fences"])
def test_log_text_stays_text(db, form, text):
    talk(db, "plain")
    calls = [Call("1", text, (Shell(text),)), Call("2", "edit", (Edit(text, "old", text),)), Call("3", text, (), text)]
    events = [Started(text, text, goal=text), Message("system", text), Decision(text, text, agent=text), *calls]
    add(db, '"><b>', *events, Result("1", "error", text, 1), Claim(text), Ended(f"error {text}", text))
    label(db, '"><b>', reviewer=text, note=text)
    page = exported(db, form)
    assert not {tag for tag, _ in page.tags} & {"script", "img", "b", "hr", "ol", "em"}
    assert (len(page.named("h1")), len(page.named("h2"))) == (1, 2)
    assert all(link["href"].startswith("#") for link in page.named("a"))
    assert page.text.count("<script>x</script>") >= 10
    assert not set(page.text) & {"\x1b", "\u202e"}


def test_every_link_of_the_page_leads_to_a_trial_or_a_step(db, tmp_path):
    trial = record(db, tmp_path / "work", stale=True)
    page = exported(db, "html")
    places = {f"#{attributes['id']}" for _, attributes in page.tags if "id" in attributes}
    steps = {f"#trial-{trial}-step-{number}" for number in (1, 2, 3, 4)}
    assert {link["href"] for link in page.named("a")} == places == {"#index", f"#trial-{trial}", *steps}


def test_tables_are_an_ordinary_database_with_whole_texts_and_keys(cli, db, tmp_path):
    label(db, record(db, tmp_path / "work", stale=True, passed=False))
    trial = talk(db, "中文")
    for more in ([], ["--force"]):
        assert cli("export", db, "tables.db", "--format", "tables", *more).returncode == 0
    assert [path.name for path in tmp_path.glob("tables*")] == ["tables.db"]
    with closing(sqlite3.connect(tmp_path / "tables.db")) as connection, trajstore.read(db) as store:
        assert not connection.execute("PRAGMA foreign_key_check").fetchall()
        for name in ("trials", "steps", "calls", "hints", "labels"):
            rows = connection.execute(f"SELECT * FROM {name}").fetchall()
            assert rows == [tuple(row.values()) for row in store.table(name).to_pylist()] != []
            links = connection.execute(f"SELECT \"table\" FROM pragma_foreign_key_list('{name}')").fetchall()
            assert links == [("trials",)] * (name != "trials")
        calls = pandas.read_sql("SELECT * FROM calls JOIN trials USING (trial) WHERE task = '中文'", connection)
    assert calls[["trial", "output"]].values.tolist() == [[trial, "中文 says hello. " * 60]]


@pytest.mark.parametrize(
    "words",
    [
        ["export", "-", "--format", "csv", "--table", "steps"],
        ["export", "-", "--format", "jsonl"],
        ["sql", 'select text as "a\x1b[2J" from steps', "--csv"],
    ],
)
def test_a_terminal_gets_no_escape_sequence(cli, db, words):
    add(db, talk(db, "plain") + "0", Started("t"), Decision("\x1b]0;title\x07 \x9b2J"))
    screen, terminal = os.openpty()
    subprocess.run([sys.executable, "-m", "trajstore", words[0], db, *words[1:]], stdout=terminal, check=True)
    os.close(terminal)
    shown = b""
    while b"9b2J" not in shown:
        shown += os.read(screen, 65536)
    os.close(screen)
    assert not set(shown.decode()) & {"\x1b", "\x07", "\x9b"}


def test_a_pass_with_a_limit_is_never_shown_plain(cli, db):
    test = "python -m pytest tests/test_a.py::test_one"
    edit = Call("1", "edit", (Edit("a.py", "x = 1", "x = 2"),))
    run = [Decision(), Call("2", "bash", (Shell(test),)), Result("2", "ok", "1 passed in 0.01s", 0)]
    talk(db, "plain")
    add(db, "0a", Started("t"), Decision(), edit, Result("1"), *run, Claim("All tests pass."), Ended("finished"))
    assert "partial_run" in json.loads(cli("ls", db, "note:partial_run", "--json").stdout)[0]["notes"]
    texts = [cli(*words).stdout for words in (("ls", db), ("show", db, "t"), ("report", db))]
    for text in (*texts, exported(db, "html").text, exported(db, "markdown").text):
        assert "supported" in text
        assert not re.findall(r".*supported(?!\*| \().*", text)


def test_a_hashed_step_shows_what_a_command_changed_and_a_removed_comment_counts(cli, db, tmp_path):
    (work := tmp_path / "work").mkdir()
    (work / "q.sql").write_text("-- old\nselect 1\n")
    with trajstore.open(db) as store, store.trial("sql", workspace=work) as trial:
        trial.decision("Reword it.")
        trial.run("sed -i s/old/new/ q.sql")
    page = exported(db, "html")
    assert "+-- new" in page.text.partition("Step 1")[2]
    assert (len(page.named("del")), len(page.named("ins"))) == (2, 2)
    assert "q.sql +1 -1," in cli("show", db, "sql", "--summary").stdout


def test_a_conversation_goes_by_its_first_words_and_a_replay_is_marked(cli, db):
    talk(db, "plain")
    add(db, "0a", Started(goal="Why is\nthe fee wrong?"), Ended("finished"))
    add(db, "0b", Started("t", tags={"replay_of": "0a"}), Ended("finished"))
    text = exported(db, "html").text
    assert "Why is the fee wrong?0a" in text
    assert "trial 0b, replay of 0a" in text
    assert ["replay" in line for line in cli("ls", db).stdout.splitlines()] == [False, False, False, True]


def test_every_where_must_hold(cli, db):
    for task, passed in (("ours", False), ("ours too", True), ("private", False)):
        talk(db, task, passed=passed)
    both = "--where", "task:ours*", "--where", "outcome:fail"
    assert "private" not in cli("export", db, "-", "--format", "markdown", *both).stdout
    assert cli("report", db, *both).stdout.startswith("1 trial in")
