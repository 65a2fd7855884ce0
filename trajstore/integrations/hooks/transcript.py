"""What the agent's own transcript adds to its hooks: words, reasoning, usage, exit codes and unheard endings."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from trajstore.formats.builder.contract import ParsedTrial
from trajstore.formats.builder.values import total_usage as sum_usage
from trajstore.formats.registry import format_named
from trajstore.importing.log_file import open_log
from trajstore.integrations.hooks.agent_session import AgentSession
from trajstore.integrations.hooks.fault_log import note_fault
from trajstore.integrations.hooks.payload import Payload
from trajstore.recording.open_calls import OpenCalls
from trajstore.recording.recorder import Recorder
from trajstore.store.reading import load_trial
from trajstore_replay.log.fold import fold
from trajstore_replay.log.state import Step, TrialState
from trajstore_schemas.actions import Shell
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Decision, Gap, Supplement

# What can be read within a hook's time. Codex allows the last hook only three seconds.
_MAX_BYTES = 300_000_000
_HURRIED_BYTES = 20_000_000


class Transcript:
    """One that is missing or unreadable adds nothing, and takes nothing from what the hooks saw."""

    def __init__(self, conversation: AgentSession, payload: Payload, *, hurry: bool = False) -> None:
        self._resumed = conversation.memo.resumed
        self._told = _read(conversation.agent, payload, _HURRIED_BYTES if hurry else _MAX_BYTES)
        self._steps = self._told.steps if self._told else []
        self._calls = {call.call.id: call for step in self._steps for call in step.calls}

    def close_calls(self, calls: OpenCalls) -> None:
        for call_id in list(calls.open):
            if (told := self._calls.get(call_id)) and told.result and told.end_seq is not None:
                calls.finish(replace(told.result, time=time.time()))

    def fill_in(self, recorder: Recorder) -> None:
        if self._told is not None:
            trial = load_trial(recorder.database, recorder.trial_id)
            recorder.append(*self._exit_codes(trial), *self._replies(trial), *self._unheard_commands(trial))

    def last_words(self, text: str | None, recorded: Sequence[Decision]) -> Decision:
        """With their reasoning and usage, if the transcript has them yet."""
        if text is None:
            last = next((step for step in reversed(self._steps) if step.decision.parent is None), None)
            text = str(last.decision.text) if last and not last.calls else ""
        return replace(self._reply_saying(text, recorded) or Decision(), text=text)

    def failure(self) -> tuple[str, str] | None:
        ended = self._told.ended if self._told else None
        return ("error", str(ended.detail)) if ended and ended.status == "error" else None

    def total_usage(self, recorder: Recorder) -> Usage | None:
        """Of this part of the conversation, with the replies that no hook saw."""
        from trajstore_replay.metrics.totals import total_usage

        if self._told is None:
            return None
        if not self._resumed:
            return total_usage(self._told)
        since = recorder.started.time or 0
        return sum_usage(step.decision.usage for step in self._steps if (step.decision.time or 0) >= since)

    def _exit_codes(self, trial: TrialState) -> Iterator[Supplement]:
        for call in {call.call.id: call for call in trial.calls}.values():
            told = self._calls.get(call.call.id)
            code = told.result.exit_code if told and told.result else None
            if call.result and call.result.exit_code is None and code is not None:
                yield Supplement(call.call.id, code)

    def _replies(self, trial: TrialState) -> Iterator[Supplement]:
        """A reply goes to the step of its first recorded call, so it is counted once."""
        steps = {call.call.id: trial.steps[call.step - 1] for call in trial.calls if call.call.within is None}
        for told in self._steps:
            own = (call.call.id for call in told.calls if self._calls[call.call.id] is call)
            if call_id := next(filter(steps.__contains__, own), None):
                yield from _blanks_filled(steps[call_id], told.decision, call_id)
        if trial.steps and not (last := trial.steps[-1]).calls:
            earlier = [step.decision for step in trial.steps[:-1]]
            if reply := self._reply_saying(trial.text(last.decision.text), earlier):
                yield from _blanks_filled(last, reply, None)

    def _reply_saying(self, text: str, recorded: Sequence[Decision]) -> Decision | None:
        said = (step.decision for step in reversed(self._steps) if not step.calls)
        reply = next((each for each in said if str(each.text).strip() == text.strip()), None)
        # The same words, said before: the new reply is not on disk yet.
        return None if reply and reply.reply and any(each.reply == reply.reply for each in recorded) else reply

    def _unheard_commands(self, trial: TrialState) -> Iterator[Gap]:
        """Snapshots catch what an unheard call wrote, but it may have been a check that failed."""
        heard = {call.call.id for call in trial.calls}
        marked = {gap.reason for gap in trial.gaps}
        for call_id, told in self._calls.items():
            ran = told.result is not None and (told.result.status == "ok" or told.result.exit_code is not None)
            command = any(isinstance(action, Shell) and not action.typed for action in told.call.actions)
            during = (trial.started.time or 0) < (told.call.time or 0) < time.time()
            reason = f"no hook saw the command {call_id}, which the transcript shows"
            if ran and command and during and told.call.within != "user" and call_id not in heard:
                yield from [] if reason in marked else [Gap(reason, time.time())]


def _blanks_filled(step: Step, told: Decision, call_id: str | None) -> Iterator[Supplement]:
    known = step.decision
    supplement = Supplement(
        call_id,
        text="" if known.text else told.text,
        reasoning="" if known.reasoning else told.reasoning,
        usage=None if known.usage else told.usage,
        model=None if known.model else told.model,
    )
    if supplement != Supplement(call_id):
        yield supplement


def _read(agent: str, payload: Payload, limit: int) -> TrialState | None:
    path = Path(payload.transcript_path or "")
    try:
        if not path.is_file() or not 0 < path.stat().st_size <= limit:
            return None
        trials = [each for each in format_named(agent).read(open_log(path)) if isinstance(each, ParsedTrial)]
        return fold("", trials[-1].events, lambda digest: b"") if trials else None
    except Exception as error:
        # Logged, but with no session: nothing that the hooks saw is lost, so it is no gap.
        note_fault(agent, None, payload.hook_event_name, f"{path} could not be read: {error}")
        return None
