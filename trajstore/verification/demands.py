"""`--require` and `--fail-on`: what a caller asks of a trial beyond its own policy."""

import shlex
from collections.abc import Callable, Container, Mapping

from msgspec import Struct
from msgspec.structs import replace

from trajstore.base.errors import TrajstoreError
from trajstore.query import plugins
from trajstore_replay.checks.facts import Timeline
from trajstore_replay.checks.timeline import timeline
from trajstore_replay.detectors.hint import MEANINGS
from trajstore_replay.log.state import TrialState
from trajstore_replay.model.trial import TrialView
from trajstore_replay.verdict.restating import judge_by
from trajstore_schemas.judgement import NOTES, Judgement


class Demands(Struct, frozen=True):
    required: tuple[tuple[str, ...], ...] = ()
    fail_on: tuple[str, ...] = ()
    strict: bool = False

    def __post_init__(self) -> None:
        """A misspelt name would let everything pass."""
        for name in set(self.fail_on) - {*NOTES, *MEANINGS}:
            known = [*NOTES, *MEANINGS, *(plugin.name for plugin in plugins.installed())]
            if name not in known:
                raise TrajstoreError(
                    f"--fail-on: no note or hint {name!r}. Use one of: {', '.join(sorted(set(known)))}."
                )

    def by_each_check(
        self, trial: TrialState, timeline_of: Callable[[TrialState], Timeline] = timeline
    ) -> dict[str, Judgement]:
        return {
            shlex.join(check): judge_by(trial, check, strict=self.strict, timeline_of=timeline_of)
            for check in self.required
        }


def with_required(
    trial: TrialState, judgement: Judgement, required: Mapping[str, Judgement], met_elsewhere: Container[str] = ()
) -> Judgement:
    """A required check may be one that the judge would not have known for a check."""
    bound = bool(trial.started.policy.checks)
    if (
        not required
        or judgement.verdict in ("contradicted", "no_claim")
        or (bound and judgement.verdict != "supported")
    ):
        return judgement
    unmet = (
        each
        for name, each in required.items()
        if each.verdict == "contradicted" or (each.verdict != "supported" and name not in met_elsewhere)
    )
    passed = (each for each in (judgement, *required.values()) if each.verdict == "supported")
    deciding = min(unmet, key=lambda each: each.verdict != "contradicted", default=None) or next(passed, judgement)
    return replace(
        deciding,
        task=judgement.task,
        notes=tuple(dict.fromkeys(judgement.notes + deciding.notes)),
        violations=judgement.violations,
        details=deciding.details | judgement.details,
    )


def with_fail_on(trial: TrialView, judgement: Judgement, names: tuple[str, ...]) -> Judgement:
    """Each named note or hint that the trial has becomes a violation."""
    found = {name: judgement.details.get(name, "") for name in names if name in judgement.notes}
    if set(names) - set(NOTES) or set(names) & MEANINGS.keys():
        hints = (hint for hint in reversed(trial.hint_details) if hint.kind in names)
        found = {hint.kind: f"step {hint.step}: {hint.text}" for hint in hints} | found
    return replace(judgement, violations=(*judgement.violations, *found), details=judgement.details | found)
