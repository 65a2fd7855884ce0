"""A trial's row, with everything that is worked out about it."""

from trajstore_replay.checks.timeline import timeline
from trajstore_replay.detectors.registry import hints
from trajstore_replay.log.attachments import Attachments
from trajstore_replay.log.state import TrialState
from trajstore_replay.metrics.totals import summarise
from trajstore_replay.verdict.judge import judge
from trajstore_schemas.summary import TrialRow


def trial_row(trial: TrialState, attached: Attachments) -> TrialRow:
    line = timeline(trial)
    return summarise(trial, attached, judge(trial, line=line), hints(trial, line))
