"""What must hold for every format."""

import csv
import json
import shutil

import msgspec
import pytest

from tests.formats import samples
from tests.formats.samples import CLAIM, FAILED, GOAL, NEW, PASSED, PLAN, TEST, WRITERS, write
from tests.importing.logs import event_count, imported, listed, rows, save
from trajstore.formats.registry import MODULES, detect_format
from trajstore.importing.log_file import open_log
from trajstore_schemas.events import Call, Result

every_format = pytest.mark.parametrize("name", WRITERS)


def events_in(path):
    log = open_log(path)
    return [event for item in detect_format(log).read(log) for event in getattr(item, "events", ())]


def test_every_format_that_holds_calls_has_a_sample():
    assert set(MODULES) - set(WRITERS) == {"who-and-when", "swe-bench", "grades"}


@every_format
@pytest.mark.parametrize("ending", [PASSED, FAILED], ids=["passed", "failed"])
def test_a_run_is_read_whole(db, tmp_path, name, ending):
    folder = write(tmp_path / "logs", name, ending)
    account = imported(db, folder)
    [row], [(trial, _)] = rows(db), listed(db)
    assert (account.formats, row.source, account.skipped, account.unknown_records) == ({name: 1}, name, [], {})
    assert (trial.started.goal, row.tool_calls, row.steps) == (GOAL, 2, 3)
    assert [step.decision.text for step in trial.steps] == [PLAN, "", CLAIM]
    assert NEW in repr(trial.calls[0].call.actions) and trial.calls[1].call.actions[0].command == TEST
    assert all(call.result for call in trial.calls)
    counted = WRITERS[name](*ending).counts_tokens
    assert (row.tokens_in, row.tokens_out) == ((300, 30) if counted else (None, None))
    if name == "cursor":
        assert (row.verdict, len(account.warnings)) == ("unknown", 1)
    else:
        assert trial.calls[1].result.output.strip() == ending[0]
        assert (row.verdict, account.warnings) == ("supported" if ending is PASSED else "contradicted", [])


@every_format
def test_a_second_import_changes_nothing_wherever_the_log_lies(db, tmp_path, name):
    imported(db, write(tmp_path / "logs", name))
    before = event_count(db)
    accounts = [imported(db, tmp_path / "logs"), imported(db, write(tmp_path / "elsewhere", name))]
    assert ([(one.imported, one.unchanged) for one in accounts], event_count(db)) == ([(0, 1)] * 2, before)


@pytest.mark.parametrize("name", ["claude-code", "codex", "copilot", "gemini-cli", "pi", "qwen-code"])
@pytest.mark.parametrize(
    ("record", "verdict"),
    [
        ({"type": "novel", "mood": "fine"}, "supported"),
        ({"type": "novel", "tool_name": "bash", "input": {"command": "rm calc.py"}}, "unknown"),
        ('{"type": "novel", "tool_name": "bash", "input": {"command": "rm ca', "unknown"),
    ],
    ids=["bookkeeping", "call", "torn call"],
)
def test_what_is_passed_over_is_named_and_a_lost_call_is_never_a_pass(db, tmp_path, name, record, verdict):
    [path] = write(tmp_path / "logs", name).iterdir()
    *lines, last = path.read_text().splitlines()
    path.write_text("\n".join([*lines, record if isinstance(record, str) else json.dumps(record), last]))
    warnings = " ".join(imported(db, path).warnings)
    assert (rows(db)[0].verdict, "unknown" in warnings.rpartition(", so")[2] or "novel" in warnings) == (verdict, True)


@pytest.mark.parametrize("name", ["claude-code", "codex", "copilot", "pi", "qwen-code"])
def test_a_result_whose_call_is_lost_is_never_a_pass(db, tmp_path, name):
    [path] = write(tmp_path / "logs", name).iterdir()
    lines = path.read_text().splitlines()
    lines.remove(next(line for line in lines if NEW in line))
    path.write_text("\n".join(line for line in lines if "execution_start" not in line))
    assert "a result but not its call" in imported(db, path).warnings[0]
    assert rows(db)[0].verdict == "unknown"


def test_a_record_that_repeats_a_known_call_is_no_gap(db, tmp_path):
    lines = samples.claude_code(*PASSED).content
    lines = json.loads(json.dumps(lines).replace('"c2"', '"toolu_02"'))
    path = tmp_path / "a.jsonl"
    path.write_text("\n".join(map(json.dumps, [*lines, {"type": "novel", "tool_use_id": "toolu_02"}])))
    imported(db, path)
    assert rows(db)[0].verdict == "supported"


@pytest.mark.parametrize("folder", ["corpus", "inputs"])
def test_real_logs_agree_with_their_own_totals(shared, tmp_path, folder):
    with (shared / folder / "expected.tsv").open() as file:
        cases = [case for case in csv.DictReader(file, delimiter="\t") if case["trials"] != "0"]
    wrong = {}
    for number, case in enumerate(cases):
        source, db = shared / folder / case["file"], tmp_path / f"{number}.db"
        if source.is_file() and source.stat().st_size > 500_000:
            continue
        alone = tmp_path / str(number) / source.name
        alone.parent.mkdir()
        (shutil.copytree if source.is_dir() else shutil.copy)(source, alone)
        imported(db, alone)
        found = list(map(msgspec.structs.asdict, rows(db)))
        fields = [field for field in ("tool_calls", "tokens_in", "tokens_out", "cost_usd") if case.get(field)]
        got = [len(found), *(sum(row[field] or 0 for row in found) for field in fields)]
        if got != pytest.approx([float(case[field]) for field in ("trials", *fields)], abs=1e-5):
            wrong[case["file"]] = got
        if source.is_file():
            events = events_in(alone)
            calls = {event.id for event in events if isinstance(event, Call)}
            assert all(event.call in calls for event in events if isinstance(event, Result)), source
    assert wrong == {}


def shorter_copies(content):
    """The log as it stood after each record."""
    if isinstance(content, list):
        return [content[:length] for length in range(1, len(content) + 1)]
    return [content | {"messages": messages} for messages in shorter_copies(content["messages"])]


@pytest.mark.parametrize(
    "name", ["amp", "claude-code", "cline", "codex", "copilot", "cursor", "gemini-cli", "opencode", "pi", "qwen-code"]
)
def test_a_log_that_is_imported_as_it_grows_stays_one_trial(db, tmp_path, name):
    sample = WRITERS[name](*FAILED)
    for content in shorter_copies(sample.content):
        imported(db, save(tmp_path / sample.name, content))
    imported(tmp_path / "whole.db", tmp_path / sample.name)
    assert rows(db) == rows(tmp_path / "whole.db")
