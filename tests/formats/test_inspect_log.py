import json
import zipfile

import pytest

from tests.formats.reading import endings, read, words
from tests.importing.logs import imported
from trajstore.formats.inspect import eval_logs

HEADER = {"version": 2, "eval": {"task": "fees", "model": "m"}, "plan": {}}


def model(text, span=None):
    prompt = [{"role": "user", "content": "Fix it."}]
    return {"event": "model", "span_id": span, "input": prompt, "output": {"choices": [{"message": {"content": text}}]}}


def test_exit_codes_come_from_the_sandbox_and_the_grader_is_not_the_agent(tmp_path):
    events = [
        model("Test."),
        {"event": "span_begin", "id": "t", "type": "tool", "name": "bash"},
        {"event": "tool", "id": "c", "function": "bash", "arguments": {"cmd": "pytest"}, "result": "attachment://ab"},
        {"event": "sandbox", "span_id": "t", "action": "exec", "cmd": "bash --login -c pytest", "result": 1},
        {"event": "span_end", "id": "t"},
        model("Done."),
        {"event": "span_begin", "id": "s", "type": "scorer"},
        model("GRADE: C", "s"),
    ]
    usage = {"m": {"input_tokens": 5, "output_tokens": 1, "input_tokens_cache_read": 10, "total_tokens": 16}}
    sample = {"id": 3, "epoch": 2, "events": events, "attachments": {"ab": "1 failed"}, "model_usage": usage}
    with zipfile.ZipFile(tmp_path / "unfinished.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_journal/start.json", json.dumps(HEADER))
        archive.writestr("samples/3_epoch_2.json", json.dumps(sample))
    reading = read(eval_logs, tmp_path / "unfinished.eval")
    trial = reading.trial
    assert (trial.started.task, trial.started.attempt, trial.started.goal) == ("fees/3", 2, "Fix it.")
    assert (words(trial), endings(trial), trial.calls[0].result.output) == (
        ["Test.", "Done."],
        [("error", 1)],
        "1 failed",
    )
    assert trial.ended.usage.tokens_in == 15


def test_a_damaged_sample_costs_only_itself_and_fails_the_import(db, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.eval", "w") as archive:
        archive.writestr("header.json", json.dumps(HEADER))
        archive.writestr("samples/1_epoch_1.json", "{torn")
        archive.writestr("samples/2_epoch_1.json", json.dumps({"id": 2}))
    account = imported(db, tmp_path / "a.eval")
    assert (account.imported, account.ok) == (1, False)
    assert "samples/1_epoch_1.json" in account.skipped[0].reason


@pytest.mark.parametrize(
    ("value", "passed"),
    [
        ("C", True),
        ("I", False),
        ("P", False),
        (True, True),
        (0, False),
        (7, None),
        ({"a": 1, "b": "C"}, True),
        ({"a": 1, "b": 0}, None),
    ],
)
def test_scores_of_every_shape(tmp_path, value, passed):
    sample = {"id": 1, "messages": [{"role": "assistant", "content": "4"}], "scores": {"match": {"value": value}}}
    reading = read(eval_logs, tmp_path / "log.json", {**HEADER, "samples": [sample]})
    assert (reading.parsed[0].outcome.passed, words(reading.trial)) == (passed, ["4"])


def test_a_zstd_log_of_the_real_program(shared):
    trials = read(eval_logs, shared / "corpus/inspect/generated/react-3epochs-zstd.eval").trials
    assert (len(trials), sum(len(trial.calls) for trial in trials)) == (9, 42)
