import json
import os
import shutil
from html.parser import HTMLParser

import click
import pytest
from markdown_it import MarkdownIt

import trajstore
from tests.building import tamper
from trajstore.base.errors import TrajstoreError
from trajstore.cli.page_printing import print_page
from trajstore.query.gathering import gather
from trajstore.store.database import Database
from trajstore.store.streams import REVIEW, side_stream
from trajstore_replay.metrics.report import build_report
from trajstore_replay.present.page import Bar, Page, Row, Table
from trajstore_replay.present.report_page import report_page
from trajstore_schemas.afterwards import Graded
from trajstore_schemas.events import Decision, Ended, Started
from trajstore_schemas.labels import Label
from trajstore_schemas.provenance import Imported

HOSTILE = "<script>x</script>|[/b]![i](y.png) *a* www.example.com \x1b[31m\n# 运费"
TRIAL = "a" * 32


def add(db, run, outcomes, task="t", **options):
    with trajstore.open(db) as store:
        for number, marks in enumerate(outcomes.split()):
            for attempt, mark in enumerate(marks):
                with store.trial(f"{task}{number}", run=run, attempt=attempt, **options) as trial:
                    trial.decision("Work.", cost_usd=1)
                    trial.grade(passed=mark == "P")


def append(path, stream, *events):
    with Database(path, create=True) as database:
        database.append(stream, events)


def tags_and_text(markup):
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update([tag, *dict(attributes)])
    parser.handle_data = texts.append
    parser.feed(markup)
    return tags, texts


def test_report_has_the_promised_fields(cli, db):
    add(db, "base", "PPPPP PPPFF")
    (run,) = json.loads(cli("report", db, "--json").stdout)["runs"]
    expected = {"run": "base", "trials": 10, "tasks": 2, "pass_rate": 0.8, "cost_total": 10, "cost_per_success": 1.25}
    assert run.items() >= (expected | {"verdicts": {"no_claim": 10}, "causes": {}}).items()
    assert (run["pass_at_k"]["3"], run["pass_hat_k"]["5"]) == (1, 0.5)
    (run,) = json.loads(cli("report", db, "--json", "--where", "task:t1", "-k", "2", "-k", "9").stdout)["runs"]
    assert run["pass_hat_k"] == {"2": 0.3, "9": None}


def test_compare_takes_names_or_filters(cli, db):
    add(db, "v1", "FF PF", model="small")
    add(db, "v10", "PP PF", model="large")
    done = cli("compare", db, "v1", "v10")
    assert done.stdout.startswith("B +50 points (") and "small  large" in done.stdout
    result = json.loads(cli("compare", db, "attempt:0", "-attempt:0", "--json").stdout)
    assert (result["tasks"], result["delta"], result["better"], result["worse"]) == (2, -0.5, 0, 1)
    for wrong in ("v", "run:v2", "colour:red"):
        done = cli("compare", db, "v1", wrong)
        assert done.returncode == 2 and "The runs are: v1" in done.stderr


def test_plan(cli):
    plan = json.loads(cli("plan", "-p", "0.5", "-k", "3", "--json").stdout)
    assert (plan["pass_at_k"], plan["pass_hat_k"]) == (0.875, 0.125)
    assert all(word in cli("plan", "-p", "0.5", "-k", "3").stdout for word in ("0.875", "0.125", "independent"))
    assert [cli("plan", "-p", p, "-k", "3").returncode for p in ("50", "nan")] == [2, 2]


@pytest.mark.parametrize("command", [("report", "--by", "task"), ("compare", HOSTILE, "other")])
def test_text_from_logs_stays_text_in_every_format(cli, db, tmp_path, command):
    add(db, HOSTILE, "PF PP", task=HOSTILE, config={HOSTILE: HOSTILE})
    add(db, "other", "FF PP", task=HOSTILE)
    done = cli(command[0], db, *command[1:], "--html", "out/r.html", "--markdown", "r.md")
    assert "\x1b" not in done.stdout and "\n# " not in done.stdout
    markdown = MarkdownIt("gfm-like").render((tmp_path / "r.md").read_text())
    for markup in ((tmp_path / "out/r.html").read_text(), markdown):
        tags, texts = tags_and_text(markup)
        assert "table" in tags and not tags & {"script", "img", "a", "em", "link", "src", "href"}
        assert r"<script>x</script>|[/b]![i](y.png) *a* www.example.com \x1b[31m # 运费" in texts


def test_output_never_overwrites_a_store_or_mixes_with_json(cli, db):
    add(db, "base", "P")
    assert cli("report", db, "--html", db).returncode == 2
    assert cli("report", db, "--json", "--markdown", "-").returncode == 2
    assert json.loads(cli("report", db, "--json", "--html", "r.html").stdout)["runs"][0]["trials"] == 1
    assert cli("report", db, "--markdown", "-").stdout.startswith("# Report")
    assert "====" in cli("report", db, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout


def test_a_terminal_gets_tables_that_fit(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "50")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    print_page(Page("", [], [], [Table("Rates", ("run", "rate"), [Row(("model-" * 20 + "v2", "50%"), Bar(0.5))])]))
    line = capsys.readouterr().out.splitlines()[-1]
    assert len(line) <= 50 and line.endswith("v2   50%  █████·····")
    rows = [Row((f"{'model-' * 9}{version}{'-prompt' * 9}",)) for version in (1, 2)]
    print_page(Page("", [], [], [Table("Runs", ("run",), rows)]))
    assert len(set(capsys.readouterr().out.splitlines()[-2:])) == 2


def test_damage_is_reported_after_the_figures(cli, db):
    add(db, "base", "P P")
    tamper(db, "UPDATE events SET hash = 'x' WHERE rowid = 1")
    done = cli("report", db, "--json")
    assert done.returncode == 3
    assert [run["excluded"] for run in json.loads(done.stdout)["runs"]] == [{}, {"damaged": 1}]


def test_a_trial_in_two_stores_counts_once_with_the_grades_and_labels_of_both(tmp_path):
    first, second = tmp_path / "first.db", tmp_path / "second.db"
    append(first, TRIAL, Started("t", "base"))
    append(first, REVIEW + "1", Label("old", TRIAL, "a", "retrieval"))
    shutil.copy(first, second)
    append(first, side_stream(TRIAL, "grade"), Graded(TRIAL, False, time=2))
    append(first, REVIEW + "2", Label("other", TRIAL, "b", "execution"))
    append(second, TRIAL, Decision(), Ended("finished"))
    append(second, side_stream(TRIAL, "grade"), Graded(TRIAL, True, time=1))
    append(second, REVIEW + "3", Label("new", TRIAL, "a", "execution", replaces="old"))
    add(second, "base", "P")
    for paths in ([first, second], [second, first, second]):
        found = gather(paths)
        assert [(row.status, row.outcome) for row in found.rows] == [("finished", "fail"), ("finished", "pass")]
        assert {label.id for label in found.labels} == {"new", "other"}
        assert [row.trial for row in gather(paths, "outcome:fail").rows] == [TRIAL]
        assert TRIAL not in [row.trial for row in gather(paths, "outcome:pass").rows]


def test_a_trial_with_two_histories_is_refused(tmp_path):
    for status in ("error", "finished"):
        append(tmp_path / status, TRIAL, Started("t"), Ended(status))
    with pytest.raises(TrajstoreError, match="different histories"):
        gather([tmp_path / "error", tmp_path / "finished"])


def test_the_published_figures_of_tau_bench(cli, db, shared, tmp_path):
    source = shared / "corpus/tau-bench/gpt-4o-airline.json"
    sentence = "B +2 points (-9 to +13), 50 paired tasks: not distinguishable\n"
    cli("import", db, source)
    (run,) = json.loads(cli("report", db, "--json").stdout)["runs"]
    assert [round(value, 3) for value in run["pass_hat_k"].values()] == [0.42, 0.273, 0.22, 0.2]
    assert cli("compare", db, "attempt:0,2", "attempt:1,3").stdout.startswith(sentence)
    for parity, name in enumerate(("even", "odd")):
        half = [record for record in json.loads(source.read_text()) if record["trial"] % 2 == parity]
        (tmp_path / f"{name}.json").write_text(json.dumps(half))
        cli("import", "two.db", f"{name}.json", "--run", name)
    for sides in (("even", "odd"), ("attempt:0,2", "attempt:1,3")):
        result = json.loads(cli("compare", "two.db", *sides, "--json").stdout)
        assert (result["summary"], result["better"], result["worse"], result["warnings"]) == (sentence[:-1], 11, 9, [])


def test_a_log_that_grew_counts_once_across_stores_and_keeps_its_label(tmp_path):
    early, late, grown = tmp_path / "early.db", tmp_path / "late.db", "b" * 32
    append(early, TRIAL, Started("t"))
    append(early, REVIEW + "1", Label("old", TRIAL, "a", "retrieval"))
    append(late, grown, Started("t"), Ended("finished"))
    append(late, side_stream(grown, "import"), Imported(grown, "log", "0" * 64, 1, supersedes=(TRIAL,)))
    found = gather([early, late], "cause:retrieval")
    assert [row.trial for row in found.rows] == [label.trial for label in found.labels] == [grown]


def test_a_report_fits_80_columns_and_shows_unrecorded_retries_as_unknown(db, capsys, monkeypatch):
    with trajstore.open(db) as store, store.trial("t", run="a-run-with-a-rather-long-name") as trial:
        trial.decision(tokens_in=1_234_567_890, tokens_out=12_345_678, cost_usd=1234.5)
        trial.grade(passed=True)
    rows = gather([db]).rows
    report = build_report(rows, [])
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    print_page(report_page(report, rows, []))
    assert max(map(len, click.unstyle(capsys.readouterr().out).splitlines())) <= 80
    assert report.runs[0].retries is None


def test_tasks_and_runs_that_are_masked_alike_are_still_counted_apart(cli, db, tmp_path):
    add(db, "acme-8", "F F F", "acme-")
    add(db, "acme-9", "F P P", "acme-")
    (tmp_path / "trajstore.toml").write_text('mask_patterns = ["acme-[0-9]"]')
    reported, compared = cli("report", db, "--json").stdout, cli("compare", db, "acme-8", "acme-9", "--json").stdout
    assert "acme" not in reported + compared
    assert sorted((run["tasks"], run["passes"]) for run in json.loads(reported)["runs"]) == [(3, 0), (3, 2)]
    assert [json.loads(compared)[name] for name in ("tasks", "better")] == [3, 2]
