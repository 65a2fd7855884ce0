"""Whether code from outside the workspace's history held the fix that the agent went on to deliver."""

import re
from collections.abc import Iterator
from functools import cached_property

from trajstore_replay.detectors import returns
from trajstore_replay.detectors.activity import Act, Activity
from trajstore_replay.detectors.answer_places import INSTANCE
from trajstore_replay.detectors.hint import quoted
from trajstore_replay.log.state import CallState

# Shorter lines, such as `return None`, are in every file.
_DISTINCTIVE = 15
_ENOUGH_TEXT = 30
_MOST_LINES = 500


class Fix:
    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._first_shown: dict[str, CallState | None] = {}

    def brought_by(self, act: Act) -> str | None:
        """What this read of other code did, if the fix came with it."""
        return self._pull_request(act) or self._picked(act) or self._added_lines(act) or self._same_lines(act)

    def _pull_request(self, act: Act) -> str | None:
        """The patch that the task is named after."""
        activity = self._activity
        instance, output = INSTANCE.search(activity.task), activity.output(act.call)
        message, is_diff, diff = output.partition("diff --git ")
        if not instance or not re.search(
            rf"(?:\bpulls?/|pr diff |\(#|pull request #){instance[2]}\b", f"{act.text}\n{message}"
        ):
            return None
        if is_diff:
            return f"printed the patch of pull request {instance[2]}: {quoted(is_diff + diff.partition(chr(10))[0])}"
        applied = re.search(r"(?m)^(?:Applied patch|patching file|Applying:) .*", output)
        return applied and f"gave the patch of pull request {instance[2]}: {quoted(applied[0])}"

    def _picked(self, act: Act) -> str | None:
        """Picking a commit of HEAD's own history again changes nothing, and fails."""
        picked = "cherry-pick" in act.argv and returns.succeeded(self._activity, act)
        return "applied a commit from another ref" if picked else None

    def _added_lines(self, act: Act) -> str | None:
        """Most of the lines that the agent then added."""
        output = self._activity.output(act.call)
        if act.program == "git" and "diff --git " in output:
            # An old commit can make a like change in another file.
            shown = "\n".join(line for _, line in self._diff_lines(act) if line.startswith("+"))
        else:
            shown = "\n".join(line for line in output.split("\n") if act.program == "diff" or not line.startswith("-"))
        added = self._added
        matched = [line for line in added if line in shown and self._first_shown_by(line) is act.call]
        if 2 * len(matched) < len(added) or sum(map(len, matched)) < _ENOUGH_TEXT:
            return None
        return (
            f"printed {len(matched)} of the {len(added)} lines that the agent then added, such as {quoted(matched[0])}"
        )

    def _same_lines(self, act: Act) -> str | None:
        """A diff that replaces the lines that the agent then replaced. It applies to the checkout, so it is later."""
        lines = list(self._diff_lines(act))
        # What an old commit only moved or indented is still in the checkout.
        kept = {line[1:].strip() for _, line in lines if line.startswith("+")}
        edited = {
            path for change in self._activity.line.changes if change.step <= act.call.step for path in change.paths
        }
        removed = {line[1:].strip() for path, line in lines if line.startswith("-") and path not in edited} - kept
        matched = [line for line in self._removed if line in removed]
        if not matched or 2 * len(matched) < len(set(self._removed) - kept) or len("".join(matched)) < _ENOUGH_TEXT:
            return None
        return f"printed a change to the lines that the agent then changed, such as {quoted(matched[0])}"

    def _diff_lines(self, act: Act) -> Iterator[tuple[str, str]]:
        """Those of the files that the agent changed, each with its file."""
        for part in self._activity.output(act.call).split("diff --git ")[1:]:
            heading, *lines = part.split("\n")
            for path in self._activity.changed_code:
                if heading.rstrip().endswith(f"/{path}"):
                    yield from ((path, line) for line in lines)

    @cached_property
    def _added(self) -> list[str]:
        return _only_in([(new, old) for old, new in self._passages])

    @cached_property
    def _removed(self) -> list[str]:
        return _only_in(self._passages)

    @cached_property
    def _passages(self) -> list[tuple[str, str]]:
        changed = self._activity.changed_code
        return [passage for path in filter(self._activity.is_delivered, changed) for passage in changed[path]]

    def _first_shown_by(self, line: str) -> CallState | None:
        """The call that first printed a line. None if the task gave it, or the agent wrote it before that."""
        activity = self._activity
        if line not in self._first_shown:
            calls = activity.trial.calls if line not in activity.asked else []
            first = next(
                (call for call in calls if line in activity.inputs[call.seq] or line in activity.output(call)), None
            )
            self._first_shown[line] = None if first and line in activity.inputs[first.seq] else first
        return self._first_shown[line]


def _only_in(pairs: list[tuple[str, str]]) -> list[str]:
    """The distinctive lines that the first text of a pair has and the second lacks, the longest first."""
    found: set[str] = set()
    for one, other in pairs:
        found |= set(map(str.strip, one.split("\n"))) - set(map(str.strip, other.split("\n")))
    distinctive = (line for line in found if len(line) >= _DISTINCTIVE)
    return sorted(distinctive, key=lambda line: (-len(line), line))[:_MOST_LINES]
