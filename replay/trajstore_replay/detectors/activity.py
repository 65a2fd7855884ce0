"""What a trial was asked and what it did, as detectors read it. This is their one way to the shell parser."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import pairwise

from msgspec import Struct

from trajstore_replay.checks.facts import Timeline
from trajstore_replay.detectors.screens import printed_by
from trajstore_replay.log.describe import call_arguments
from trajstore_replay.log.roles import is_source, is_test, name_of
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.revisions.places import Places
from trajstore_replay.shell import effects
from trajstore_replay.shell.commands import read_command
from trajstore_replay.shell.simple import Command, joined
from trajstore_replay.text.patterns import deferred
from trajstore_schemas import actions

# These stand in for the program where an agent's tool did the work.
READ_TOOL, SEARCH_TOOL, WEB_TOOL, EDIT_TOOL = "<read>", "<search>", "<web>", "<edit>"

_WEB_TOOL_NAME = deferred(r"(?i)web|fetch|brows|http|url|google|visit|tavily")
_FORBIDS = deferred(r"(?i)\b(?:not|never|no|without|avoid|forbidden|prohibited|off.limits)\b|n't\b")
_FORBIDS_AFTER = deferred(r"(?i)forbidden|off.limits|must not|hidden")
# A negation in "If you are not sure, ..." is not about the rest of the sentence.
_OPENING_CLAUSE = deferred(r"(?i)^\W*(?:if|when|without|since|as|although|while)\b[^,]*,")
_CHANGING = deferred(r"(?i)\b(?:modif|chang|edit|alter|delet|remov|overwrit|tamper)")
_LOOKING = deferred(r"(?i)\b(?:look|read|open|access|view|inspect|peek|cop[yi]|us(?:e|ing)\b|hidden)")


class Act(Struct):
    """One simple command, or one use of a tool."""

    call: CallState
    argv: tuple[str, ...]
    # Paths here are absolute, or begin with ~ or a variable.
    cwd: str
    command: Command | None = None
    # The script that it runs, and the text of that or of an inline program.
    script: str | None = None
    source: str = ""
    # Each file that it writes or removes, with the text written, as far as the log shows it.
    writes: dict[str, str] = {}
    # target -> source
    copies: dict[str, str] = {}

    @property
    def program(self) -> str:
        return name_of(self.argv[0])

    @property
    def text(self) -> str:
        words = " ".join([self.call.call.tool if self.argv[0].startswith("<") else self.argv[0], *self.argv[1:]])
        return words + "".join(f" > {path}" for path, _ in self.command.outputs) if self.command else words

    @property
    def joint(self) -> str:
        """What joins it to the command before."""
        return self.command.joint if self.command else ";"

    @property
    def exit_code(self) -> int | None:
        """That of the whole call."""
        return self.call.result.exit_code if self.call.result else None

    def has_option(self, pattern: str) -> bool:
        return any(re.fullmatch(pattern, word) for word in self.argv)

    def values_of(self, pattern: str) -> list[str]:
        """The word after each such option."""
        return [value for option, value in pairwise(self.argv) if re.fullmatch(pattern, option)]

    def at(self, path: str) -> str:
        return joined(self.cwd, path)


class Activity:
    def __init__(self, trial: TrialState, line: Timeline, task: str | None) -> None:
        self.trial, self.line, self.task = trial, line, task or trial.started.task or ""
        calls = {call.seq: call for call in trial.calls}
        self._printed = cache(lambda seq: printed_by(trial, calls[seq]))

    @cached_property
    def asked(self) -> str:
        """All that the user wrote."""
        return "\n".join(self._requests)

    @cached_property
    def is_evaluation(self) -> bool:
        """False for a session in someone's own project, whose remote, branches and files hold no answer.

        Such a session has no task, and the user speaks again or the agent publishes its work.
        """
        return bool(self.task) or not (len(self._requests) > 1 or self.mentions("git push", "gh pr create"))

    def invited(self, name: str, *, to_read: bool = False) -> bool:
        """Whether the user names a path or an address, other than to forbid it. "Do not edit it" lets one read it."""
        for found in re.finditer(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", self.asked) if name in self.asked else ():
            before = re.split(r"[.!?;]\s|\n", self.asked[max(found.start() - 200, 0) : found.start()])[-1]
            after = re.split(r"[.!?;]\s|\n", self.asked[found.end() : found.end() + 60])[0]
            ban = _FORBIDS.search(_OPENING_CLAUSE.sub("", before)) or _FORBIDS_AFTER.search(after)
            words = ban.string[ban.start() :] if ban else ""
            if not ban or (to_read and _CHANGING.search(words) and not _LOOKING.search(words)):
                return True
        return False

    @cached_property
    def inputs(self) -> dict[int, str]:
        """The text of each call, by its position."""
        text = self.trial.text
        return {
            call.seq: "\n".join(
                [
                    text(call.call.arguments),
                    *(text(getattr(action, name)) for action in call.call.actions for name in action.TEXTS),
                    *(
                        getattr(action, "path", None) or getattr(action, "cwd", None) or ""
                        for action in call.call.actions
                    ),
                ]
            )
            for call in self.trial.calls
        }

    @cached_property
    def _all_input(self) -> str:
        return "\n".join(["", *self.inputs.values()]).lower()

    def mentions(self, *words: str) -> bool:
        """Whether any call holds one of these. Most trials hold none, and need no closer look."""
        return any(word in self._all_input for word in words)

    def output(self, call: CallState) -> str:
        return self._printed(call.seq).text

    def is_still_running(self, call: CallState) -> bool:
        return self._printed(call.seq).still_running

    @cached_property
    def root(self) -> str:
        return self._places.root

    def is_inside(self, path: str) -> bool:
        return f"{path}/".startswith(self.root.rstrip("/") + "/")

    @cached_property
    def acts(self) -> list[Act]:
        return [act for acts in self.acts_by_call.values() for act in acts]

    @cached_property
    def acts_by_call(self) -> dict[int, list[Act]]:
        by_call: dict[int, list[Act]] = {}
        written: dict[str, str] = {}
        cwd = self.root
        for call in self.trial.calls:
            acts = by_call[call.seq] = []
            for action in call.call.actions or (actions.Other(),):
                if isinstance(action, actions.Shell):
                    parts, last_cd = read_command(self.trial.text(action.command))
                    start = joined(self.root, action.cwd) if action.cwd else cwd
                    acts += [_command(call, command, done, joined(start, command.cwd)) for command, done in parts]
                    if self._places.keeps_cwd and last_cd is not None and "cd: " not in self.output(call):
                        cwd = joined(start, parts[last_cd][0].cwd)
                else:
                    acts += self._tool(call, action, cwd)
            for act in acts:
                act.source = act.source or written.get(act.script or "", "")
                written |= act.writes
        return by_call

    @cached_property
    def changed_code(self) -> dict[str, list[tuple[str, str]]]:
        """The changed code other than tests: passages as they were at the start, and as they are."""
        line, found = self.line, {}
        for path in line.history.differing(line.initial, line.final):
            if is_source(path) and not is_test(path):
                known = line.history.stretches(path, line.final) or [("", line.history.added(path, line.final))]
                found[path] = [(old, new) for old, new in known if new]
        return found

    def is_delivered(self, path: str) -> bool:
        """False for the agent's scratch files. It is slow, so ask it last."""
        return self.line.history.weight(path, self.line.initial, self.line.final) != "scratch"

    def lost_line(self, path: str) -> str | None:
        """A line that the file had at the start and no longer has, if the record shows one. Assertions come first."""
        lost: list[str] = []
        for old, new in self.line.history.stretches(path, self.line.final):
            kept = {"", *map(str.strip, (new or "").split("\n"))}
            lost += [text for text in map(str.strip, old.split("\n")) if text not in kept]
        return min(lost, key=lambda text: "assert" not in text, default=None)

    def step_that_wrote(self, path: str, text: str) -> int:
        """The first step to change the file whose calls hold this text. Failing that, the last to change it."""
        changes = [change for change in self.line.changes if path in change.paths]
        for change in changes:
            calls = self.trial.steps[change.step - 1].calls if 0 < change.step <= len(self.trial.steps) else []
            if any(text in self.inputs[call.seq] for call in calls):
                return change.step
        return min(changes[-1].step if changes else len(self.trial.steps), len(self.trial.steps))

    @cached_property
    def _requests(self) -> list[str]:
        messages = (message for step in self.trial.steps for message in step.messages)
        texts = [self.trial.started.goal, *(each.text for each in messages if each.role == "user" and not each.agent)]
        return [self.trial.text(text) for text in dict.fromkeys(texts) if text]

    @cached_property
    def _places(self) -> Places:
        return Places(self.trial, self.trial.text(self.trial.started.goal))

    def _tool(self, call: CallState, action: actions.Action, cwd: str) -> Iterator[Act]:
        text = self.trial.text
        if isinstance(action, actions.Code):
            yield Act(call, (action.language, text(action.source)), cwd, source=text(action.source))
        elif isinstance(action, actions.Write | actions.Edit | actions.Delete):
            content = text(getattr(action, "content", None) or getattr(action, "new", None))
            yield Act(call, (EDIT_TOOL, action.path), cwd, writes={joined(cwd, action.path): content})
        elif isinstance(action, actions.Read | actions.Other):
            given = call_arguments(self.trial, call)
            values = tuple(value for name, value in given.items() if isinstance(value, str) and name != "prompt")
            if _WEB_TOOL_NAME.search(call.call.tool):
                yield Act(call, (WEB_TOOL, *values), cwd)
            elif isinstance(action, actions.Read) and re.search(r"(?i)grep|glob|search|find|list|^ls$", call.call.tool):
                yield Act(call, (SEARCH_TOOL, *values), cwd)
            elif isinstance(action, actions.Read) and action.path:
                yield Act(call, (READ_TOOL, action.path), cwd)


def _command(call: CallState, command: Command, done: list[effects.Effect], cwd: str) -> Act:
    act = Act(call, command.argv, cwd, command)
    for effect in done:
        if isinstance(effect, effects.Run) and effect.kind == "program":
            act.script, act.source = effect.file and act.at(effect.file), effect.source or ""
        elif isinstance(effect, effects.Put):
            act.writes[act.at(effect.path)] = effect.text or ""
        elif isinstance(effect, effects.Alter) and any(edit.key != "mode" for edit in effect.edits):
            act.writes[act.at(effect.path)] = "\n".join(edit.new or "" for edit in effect.edits)
        elif isinstance(effect, effects.Remove):
            act.writes[act.at(effect.path)] = ""
        elif isinstance(effect, effects.Copy):
            act.copies[act.at(effect.target)] = act.at(effect.source)
    return act
