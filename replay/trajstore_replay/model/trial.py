"""A trial to read. Each part is loaded or worked out when it is first asked for, and only once."""

from collections.abc import Callable
from functools import cached_property

from trajstore_replay.checks.facts import Timeline
from trajstore_replay.checks.timeline import timeline
from trajstore_replay.detectors.hint import Hint
from trajstore_replay.log.attachments import Attachments
from trajstore_replay.log.state import TrialState
from trajstore_replay.metrics.totals import summarise
from trajstore_replay.model.steps import StepView, step_views
from trajstore_replay.verdict.afterwards import with_attachments
from trajstore_replay.verdict.judge import judge
from trajstore_schemas.judgement import Judgement
from trajstore_schemas.labels import Label
from trajstore_schemas.trial_row import TrialRow


class TrialView:
    def __init__(
        self,
        trial_id: str,
        load_state: Callable[[], TrialState],
        load_attached: Callable[[], Attachments] = Attachments,
        load_labels: Callable[[], list[Label]] = list,
        row: TrialRow | None = None,
    ) -> None:
        """`row` is for a caller that has it already, as from the catalog."""
        self.id = trial_id
        self._load_state, self._load_attached, self._load_labels = load_state, load_attached, load_labels
        self._row = row

    def __repr__(self) -> str:
        return f"<trial {self.id}>"

    @cached_property
    def state(self) -> TrialState:
        return self._load_state()

    @cached_property
    def attached(self) -> Attachments:
        """What its side streams hold: imports, grades and whatever else came later."""
        return self._load_attached()

    @cached_property
    def labels(self) -> list[Label]:
        """The current labels, oldest first."""
        return self._load_labels()

    @cached_property
    def timeline(self) -> Timeline:
        return timeline(self.state)

    @cached_property
    def judgement(self) -> Judgement:
        return with_attachments(judge(self.state, line=self.timeline), self.attached)

    @cached_property
    def hint_details(self) -> list[Hint]:
        return self._built_in_hints()

    def _built_in_hints(self) -> list[Hint]:
        # Loaded late, as is `step_words`: they bring the shell parser, which listing cached rows does not need.
        from trajstore_replay.detectors.registry import hints

        return hints(self.state, self.timeline, self.attached.task)

    @cached_property
    def steps(self) -> list[StepView]:
        """Step N is `steps[N - 1]`."""
        return step_views(self.state, lambda: self.timeline)

    @cached_property
    def step_words(self) -> list[str]:
        """What each step did, such as "edit pricing.py +3 -1". Step N's are `step_words[N - 1]`."""
        from trajstore_replay.model.step_words import step_words

        return step_words(self.state, self.steps)

    @cached_property
    def row(self) -> TrialRow:
        """The fields of `ls --json`. The catalog and the `trials` table hold exactly this."""
        return self._row or summarise(self.state, self.attached, self.judgement, self.hint_details)

    @property
    def task(self) -> str | None:
        return self._row.task if self._row else self.attached.task or self.state.started.task

    @property
    def run(self) -> str | None:
        return self._row.run if self._row else self.attached.run or self.state.started.run

    @property
    def outcome(self) -> str | None:
        """The grader's result: "pass", "fail" or None."""
        return self._row.outcome if self._row else self.attached.outcome

    @property
    def hints(self) -> tuple[str, ...]:
        """Their names. `hint_details` has each one's step and text."""
        return self.row.hints

    @property
    def goal(self) -> str:
        return self.state.text(self.state.started.goal)
