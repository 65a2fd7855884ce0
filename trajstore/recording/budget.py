"""Holds the runtime's trials to their budget. In other trials it is only judged afterwards."""

import math
import time

from trajstore.base.errors import TrajstoreError
from trajstore.recording.recorder import Recorder
from trajstore.store.reading import load_trial
from trajstore_replay.log.state import TrialState
from trajstore_schemas.events import Notice

# The sources of the trials whose budget is enforced and whose fault is injected.
RUNTIME_SOURCES = ("run", "suite")


class BudgetExhaustedError(TrajstoreError):
    exit_status = 1


def require_amounts(**amounts: float | None) -> None:
    """A negative or endless amount would spoil every total, and let a budget be overspent."""
    for name, amount in amounts.items():
        if isinstance(amount, int | float) and not 0 <= amount < math.inf:
            raise TrajstoreError(f"{name} is {amount}. Give 0 or more, or None if it is not known.")


def require_budget(recorder: Recorder, *, claiming: bool = False) -> None:
    """Call it before a new step. With nothing left to spend, it notes that in the trial and raises."""
    if recorder.started.source not in RUNTIME_SOURCES:
        return
    from trajstore_replay.metrics.totals import trial_usage

    trial = load_trial(recorder.database, recorder.trial_id)
    if claiming and trial.steps and not trial.steps[-1].calls and trial.steps[-1].claim is None:
        return  # The claim joins a decision that was already allowed.
    policy = trial.started.policy
    if policy.max_decisions is not None and len(trial.steps) >= policy.max_decisions:
        spent = f"all {policy.max_decisions} decisions of the budget are used"
    elif policy.max_cost_usd is not None and (trial_usage(trial).cost_usd or 0) >= policy.max_cost_usd:
        spent = f"the budget of ${policy.max_cost_usd:g} is spent"
    else:
        return
    recorder.append(Notice("budget_exhausted", spent, time=time.time()))
    raise BudgetExhaustedError(f"{spent}, so no further step is taken.")


def ran_out(trial: TrialState) -> str | None:
    """Why a step was refused, if one was."""
    return next((notice.detail for notice in trial.notices if notice.topic == "budget_exhausted"), None)
