"""The labels that stand, as one reviewer may see them."""

from collections.abc import Iterable

from trajstore_schemas.labels import Label


class LabelBook:
    def __init__(self, labels: Iterable[Label], reviewer: str, blind: bool, settling: bool = False) -> None:
        """While `settling`, a cause settles a disagreement instead of being one's own label."""
        self.settling = settling
        self._reviewer, self._blind = reviewer, blind
        self._by_trial: dict[str, list[Label]] = {}
        for label in labels:
            self._by_trial.setdefault(label.trial, []).append(label)

    def own(self, trial: str) -> Label | None:
        labels = reversed(self._by_trial.get(trial, ()))
        return next((label for label in labels if label.reviewer == self._reviewer and not label.settlement), None)

    def settlement(self, trial: str) -> Label | None:
        return next((label for label in reversed(self.shown(trial)) if label.settlement), None)

    def standing(self, trial: str) -> Label | None:
        """The label that a cause would now replace."""
        return self.settlement(trial) if self.settling else self.own(trial)

    def hides(self, trial: str) -> bool:
        """Whether the trial's hints and others' labels are kept back."""
        return self._blind and self.own(trial) is None

    def shown(self, trial: str) -> list[Label]:
        return [] if self.hides(trial) else self._by_trial.get(trial, [])

    def all_shown(self) -> list[Label]:
        return [label for trial in self._by_trial for label in self.shown(trial)]
