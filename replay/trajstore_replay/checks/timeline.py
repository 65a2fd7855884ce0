"""The facts of a trial: from its snapshots if it is hashed, by inference otherwise."""

from trajstore_replay.checks.facts import Timeline
from trajstore_replay.checks.hashed_timeline import hashed_timeline
from trajstore_replay.claims.statements import find_claims
from trajstore_replay.log.state import TrialState


def timeline(trial: TrialState, *, recent: bool = False) -> Timeline:
    """`recent` leaves out those old checks of a hashed trial that cannot speak against its last claim."""
    if trial.hashed:
        line = hashed_timeline(trial, recent=recent)
    else:
        # Loaded late: it brings the shell parser.
        from trajstore_replay.checks.inferred_timeline import inferred_timeline

        line = inferred_timeline(trial)
    if not line.conversation:
        first_change = min(
            [change.step for change in line.changes[:1]] + [d.step for d in line.doubts[:1]], default=None
        )
        edits = sorted((change.step, change.paths) for change in line.changes if not change.between_calls)
        line.claims = find_claims(trial, first_change, edits)
    if not trial.started.policy.checks and any(check.kind == "build" for check in line.checks):
        from trajstore_replay.checks.builds import without_idle_builds

        line.checks = without_idle_builds(trial, line)
    return line
