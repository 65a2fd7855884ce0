"""What the runtime enforces: scope and evidence. Evidence is the judge's word, as in `verify`."""

import os

from trajstore.recording.budget import ran_out
from trajstore.recording.recorder import Recorder
from trajstore.recording.trial import judge_so_far
from trajstore.store.reading import load_trial
from trajstore_replay.log.scope import allowed
from trajstore_replay.log.state import TrialState
from trajstore_schemas.policy import Policy


def leaves_workspace(workspace: str, path: str) -> bool:
    return os.path.commonpath([workspace, os.path.realpath(os.path.join(workspace, path))]) != workspace


def may_write(policy: Policy, workspace: str, path: str) -> bool:
    """Judged by the file that would really be written, after links."""
    return allowed(policy, os.path.relpath(os.path.realpath(os.path.join(workspace, path)), workspace))


def has_open_call(trial: TrialState) -> bool:
    return any(call.end_seq is None for call in trial.calls)


def settle(recorder: Recorder) -> tuple[str, str]:
    """The status that a trial has earned if it ends now, and why."""
    recorder.observe(rehash=True)
    trial, judgement = load_trial(recorder.database, recorder.trial_id), judge_so_far(recorder)
    if spent := ran_out(trial) or judgement.details.get("over_budget"):
        return "budget_exhausted", spent
    if judgement.violations:
        return "rejected", "; ".join(judgement.details.get(name, name) for name in judgement.violations)
    if has_open_call(trial) and judgement.verdict in ("unknown", "no_claim"):
        # The workspace may still be changing, so neither success nor a rollback can be reported.
        return "unknown", judgement.reason
    return {"supported": "success", "no_claim": "finished"}.get(judgement.verdict, "rejected"), judgement.reason
