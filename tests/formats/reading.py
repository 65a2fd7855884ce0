"""Saves a log, reads it with one format, and folds what comes out."""

import json
from typing import NamedTuple

import msgspec

from trajstore.importing.findings import Findings
from trajstore.importing.log_file import open_log
from trajstore_replay.log.fold import fold
from trajstore_schemas.events import TrialEvent


class Reading(NamedTuple):
    parsed: list
    trials: list
    warnings: str
    unknown: dict

    @property
    def trial(self):
        (only,) = self.trials
        return only


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    records = content if path.suffix == ".jsonl" else [content]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read(module, path, content=None):
    findings = Findings()
    log = open_log(path if content is None else save(path, content), findings=findings)
    assert module.FORMAT.detect(log)
    parsed = list(module.FORMAT.read(log))
    checked = (msgspec.json.decode(msgspec.json.encode(each.events), type=list[TrialEvent]) for each in parsed)
    trials = [fold("trial", events, None) for events in checked]
    return Reading(parsed, trials, "\n".join(findings.warnings), dict(findings.unknown_records))


def actions(trial):
    return [action for call in trial.calls for action in call.call.actions]


def endings(trial):
    return [call.result and (call.result.status, call.result.exit_code) for call in trial.calls]


def words(trial):
    return [step.decision.text for step in trial.steps]
