"""A trial's steps and calls, to read. A text is fetched when it is asked for."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

from msgspec import Struct

from trajstore_replay.checks.facts import Check, Timeline
from trajstore_replay.log.describe import call_arguments, call_title, result_word, shell_commands, went_wrong
from trajstore_replay.log.state import CallState, Step, TrialState
from trajstore_replay.text.patterns import deferred
from trajstore_schemas.judgement import CheckResult

_FENCED = deferred(r"(?s)```\w*\n(.*?)```")


class _Facts(Struct):
    """What the timeline says of one step."""

    revision: str = ""
    changed_paths: dict[str, None] = {}
    checks: list[Check] = []
    claims: bool = False


class CallView:
    def __init__(self, step: "StepView", trial: TrialState, state: CallState) -> None:
        self._step, self._trial, self.state = step, trial, state
        self.tool = state.call.tool
        # Both are None while the call has no result.
        self.status = state.result.status if state.result else None
        self.exit_code = state.result.exit_code if state.result else None

    def __repr__(self) -> str:
        return f"<call of {self.tool} in step {self._step.number}>"

    @property
    def title(self) -> str:
        """Such as `pytest -q` or `edit pricing.py`."""
        return call_title(self._trial, self.state)

    @property
    def command(self) -> str | None:
        """The shell command, or None for any other tool. Several commands in one call come one to a line."""
        commands = shell_commands(self._trial, self.state)
        return "\n".join(commands) if commands else None

    @property
    def arguments(self) -> dict[str, Any]:
        return call_arguments(self._trial, self.state)

    @property
    def output(self) -> str | None:
        """Whole. None if the call has no result."""
        return self._trial.text(self.state.result.output) if self.state.result else None

    @property
    def check(self) -> CheckResult | None:
        """The result of the last check that it ran, if it ran one."""
        return next((each.result for each in reversed(self._step.checks) if each.call.seq == self.state.seq), None)

    @property
    def went_wrong(self) -> bool:
        return went_wrong(self.state) or self.check == "failed"

    @property
    def ending(self) -> str:
        """Such as "ok" or "exit 1, check failed"."""
        check = "gave no result" if self.check == "none" else self.check
        return result_word(self.state) + f", check {check}" * bool(check)


class StepView:
    def __init__(self, trial: TrialState, state: Step, depth: int, facts: Callable[[], dict[int, _Facts]]) -> None:
        self._trial, self.state, self._facts = trial, state, facts
        self.number, self.agent = state.number, state.decision.agent
        # How many subagents deep it is.
        self.depth = depth
        self.calls = [CallView(self, trial, call) for call in state.calls]

    def __repr__(self) -> str:
        return f"<step {self.number} of trial {self._trial.id}>"

    @property
    def messages(self) -> list[tuple[str, str]]:
        """The role and text of what the agent was told since the step before."""
        return [(message.role, self._trial.text(message.text)) for message in self.state.messages]

    @property
    def text(self) -> str:
        return self._trial.text(self.state.decision.text)

    @property
    def prose(self) -> str:
        """The text without its commands. Some agents write those into their reply, and the calls show them anyway."""
        commands = {call.command.strip() for call in self.calls if call.command}
        return _FENCED.sub(lambda block: block[0] * (block[1].strip() not in commands), self.text)

    @property
    def reasoning(self) -> str:
        return self._trial.text(self.state.decision.reasoning)

    @property
    def claim(self) -> str | None:
        """The text of a claim that was recorded as one."""
        return self._trial.text(self.state.claim.text) if self.state.claim else None

    @property
    def claims(self) -> bool:
        """Whether it claims that the work is done, in any way."""
        return self._facts()[self.number].claims

    @property
    def revision(self) -> str:
        """The revision after the step: hashed or inferred, as the trial's basis says."""
        return self._facts()[self.number].revision

    @property
    def changed_paths(self) -> list[str]:
        return list(self._facts()[self.number].changed_paths)

    @property
    def checks(self) -> list[Check]:
        return self._facts()[self.number].checks

    @property
    def went_wrong(self) -> bool:
        """Whether a call or a check failed."""
        return any(map(went_wrong, self.state.calls)) or any(check.result == "failed" for check in self.checks)


def step_views(trial: TrialState, load_timeline: Callable[[], Timeline]) -> list[StepView]:
    facts = cache(lambda: _facts_by_step(load_timeline(), len(trial.steps)))
    views = []
    depth_of_call: dict[str, int] = {}
    for step in trial.steps:
        parent = step.decision.parent
        depth = 0 if parent is None else depth_of_call.get(parent, 0) + 1
        depth_of_call.update((call.call.id, depth) for call in step.calls)
        views.append(StepView(trial, step, depth, facts))
    return views


def _facts_by_step(line: Timeline, steps: int) -> dict[int, _Facts]:
    facts: dict[int, _Facts] = defaultdict(_Facts)
    last_change = {}
    for position, change in enumerate(line.changes):
        facts[change.step].changed_paths |= dict.fromkeys(change.paths)
        last_change[change.step] = position
    for check in line.checks:
        facts[check.step].checks.append(check)
    for claim in line.claims:
        facts[claim.step].claims = True
    # Where calls overlap, a step can end after a later one.
    latest = -1
    for number in range(steps + 1):
        latest = max(latest, last_change.get(number, -1))
        facts[number].revision = line.changes[latest].revision if latest >= 0 else line.initial
    return facts
