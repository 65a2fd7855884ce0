"""What happened in a trial, in a few lines and its final diff. `show`, the UI and the exports all start with this."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from trajstore_replay.detectors import hint
from trajstore_replay.failures import kinds
from trajstore_replay.failures.grader_output import grader_tests
from trajstore_replay.log.describe import ends_in
from trajstore_replay.log.roles import is_test, looks_like_scratch
from trajstore_replay.log.statuses import stopped_early
from trajstore_replay.model.trial import TrialView
from trajstore_replay.present.by_running import SHOWN_BY_RUNNING, bisection_text, replay_text
from trajstore_replay.present.diffs import FileDiff, diff_steps, signed_lines
from trajstore_replay.shell.patches import read_diff
from trajstore_replay.text.display import brief, counted, listing, one_line
from trajstore_replay.verdict.qualified import qualifiers, verdict_text
from trajstore_schemas.afterwards import FailedTest

Tone = Literal["good", "bad", "doubt", "plain"]

_MAX_TEXT = 600
_MAX_REPLY = 300
_VERDICT_TONES: dict[str, Tone] = {"supported": "good", "unknown": "doubt", "no_claim": "plain"}


class SummaryLine(Struct, frozen=True):
    # "outcome", "test", "grader", "ended", "claim", "last words", "verdict", "note", "violation", "hint",
    # "shown by running" or "diff". Lines of one topic are adjacent.
    topic: str
    # Printable, and with no line break.
    text: str
    tone: Tone = "plain"
    # The step to look at.
    step: int | None = None


class Summary(Struct, frozen=True):
    lines: list[SummaryLine]
    # The project's own code first. Unlike the lines, these are not made printable.
    diffs: list[FileDiff]


def summary(trial: TrialView, most_tests: int | None = 5) -> Summary:
    diffs, source = _final_diffs(trial)
    lines = [*_outcome(trial), *_grader(trial, most_tests), *_ending(trial), *_verdict(trial), *_hints(trial)]
    return Summary([*lines, *_by_running(trial), _diff_line(diffs, source)], diffs)


def _line(topic: str, text: str, tone: Tone = "plain", step: int | None = None) -> SummaryLine:
    return SummaryLine(topic, one_line(text, _MAX_TEXT), tone, step)


def _outcome(trial: TrialView) -> Iterator[SummaryLine]:
    row = trial.row
    unmet = [name for name, met in row.criteria.items() if not met]
    if row.outcome == "fail":
        kind = f", {row.failure}: {kinds.MEANINGS[row.failure]}" if row.failure else ""
        yield _line("outcome", f"fail{kind}", "bad")
    elif row.outcome is None:
        yield _line("outcome", "none: the grader could not tell" if trial.attached.grade else "not graded")
    elif unmet:
        yield _line("outcome", f"{hint.outcome_text('pass', trial.hints)}, but not met: {', '.join(unmet)}", "doubt")
    else:
        yield _line("outcome", hint.outcome_text("pass", trial.hints), "good" if _is_clean(trial) else "doubt")


def _is_clean(trial: TrialView) -> bool:
    return not hint.taints(trial.outcome, trial.hints)


def _grader(trial: TrialView, most: int | None) -> Iterator[SummaryLine]:
    grade = trial.attached.grade
    if grade is None or grade.passed:
        return
    tests = grader_tests(trial.state, grade)
    if tests is None or not tests.failed:
        if not grade.from_report and (output := trial.state.text(grade.output).strip()):
            # A program's output ends with its result, and an explanation in prose begins with it.
            lines = output.splitlines()
            yield _line("grader", " ".join(lines[-3:]) if len(output) > _MAX_TEXT and len(lines) > 10 else output)
        return
    broken = sum(test.passed_before for test in tests.failed)
    counts = f"{counted(len(tests.failed), 'test')} failed" + f" ({broken:,} that passed before)" * bool(broken)
    fixed = f" ({tests.fixed:,} newly)" if tests.fixed else ""
    yield _line("grader", f"{counts}, {tests.passed:,} passed{fixed}")
    shown = _some_of_each(tests.failed, most)
    for test in shown:
        yield _line("test", failed_test_text(test), "bad")
    if more := len(tests.failed) - len(shown):
        yield _line("test", f"and {more:,} more")


def failed_test_text(test: FailedTest) -> str:
    return test.name + " (passed before)" * test.passed_before + f": {test.message}" * bool(test.message)


def _some_of_each(failed: tuple[FailedTest, ...], most: int | None) -> list[FailedTest]:
    """A long list of the task's own tests must not hide those that broke."""
    own, broken = ([test for test in failed if test.passed_before == before] for before in (False, True))
    if most is None or len(failed) <= most + 1:
        return own + broken
    own = own[: max(most - len(broken), most // 2)]
    return own + broken[: most - len(own)]


def _ending(trial: TrialView) -> Iterator[SummaryLine]:
    state, last = trial.state, len(trial.state.steps) or None
    if state.ended is None:
        yield _line("ended", "still running, or killed", "doubt", last)
    elif stopped_early(state.ended.status):
        yield _line("ended", f"{state.ended.status}: {state.text(state.ended.detail)}".removesuffix(": "), "bad", last)
    if claims := trial.timeline.claims:
        yield _line("claim", _words(claims[-1].text) or "(no words)", step=claims[-1].step)
    elif step := next((step for step in reversed(trial.steps) if step.text.strip()), None):
        yield _line("last words", _words(step.text), step=step.number)


def _words(reply: str) -> str:
    """Without the command that some agents put at the end of every reply."""
    prose = re.sub(r"^THOUGHT:\s*|```\w*\n(?:(?!```).)*```\s*$", "", reply.strip()[:20_000], flags=re.DOTALL)
    return one_line(prose, _MAX_REPLY)


def _verdict(trial: TrialView) -> Iterator[SummaryLine]:
    found = trial.judgement
    limits = qualifiers(found.verdict, found.notes)
    tone = _VERDICT_TONES.get(found.verdict, "bad")
    if tone == "good" and (limits or trial.outcome == "fail" or not _is_clean(trial)):
        tone = "doubt" if limits else "plain"
    text = f"{verdict_text(found.verdict, found.notes)}, {found.basis}: {found.reason}"
    yield _line("verdict", text, tone, found.changed_step or found.evidence_step or found.claim_step)
    for name in found.violations:
        yield _line("violation", f"{name}: {found.details.get(name, '')}".removesuffix(": "), "bad")
    for name in found.notes:
        if name not in trial.hints:
            text = f"{name}: {found.details.get(name, '')}".removesuffix(": ")
            yield _line("note", text, "doubt" if name in limits else "plain")


def _hints(trial: TrialView) -> Iterator[SummaryLine]:
    for found in sorted(trial.hint_details, key=lambda found: hint.seriousness(found.kind)):
        tone: Tone = "bad" if found.kind in hint.TAINTING else "doubt"
        yield _line("hint", f"{found.kind} at step {found.step}: {found.text}", tone, found.step or None)


def _by_running(trial: TrialView) -> Iterator[SummaryLine]:
    """The latest of each experiment."""
    attached, text = trial.attached, trial.state.text
    for command, bisected in {text(each.command): each for each in attached.bisections}.items():
        tone: Tone = "bad" if bisected.pattern == "broke" else "plain"
        yield _line(SHOWN_BY_RUNNING, bisection_text(bisected, command), tone, bisected.step)
    for replayed in attached.replays[-1:]:
        tone = "doubt" if replayed.fidelity == "diverged" else "plain"
        yield _line(SHOWN_BY_RUNNING, f"replay {replay_text(replayed)}", tone, replayed.first_divergence)
    for command, rerun in {text(each.command): each for each in attached.reruns}.items():
        result = "reproduced" if rerun.reproduced else "did not reproduce"
        yield _line(SHOWN_BY_RUNNING, f"rerun: {brief(command)} {result}", "plain" if rerun.reproduced else "bad")


def _final_diffs(trial: TrialView) -> tuple[list[FileDiff], str]:
    """The diffs, and where they come from."""
    state = trial.state
    submission = state.text(state.ended.submission) if state.ended and not state.hashed else ""
    if diffs := list(_by_file(submission)):
        source = "as submitted"
    elif state.hashed:
        diffs, source = diff_steps(state, 0, len(state.steps) + 1), "from the stored files"
    else:
        line = trial.timeline
        left = {*line.history.differing(line.initial, line.final)}
        edits = diff_steps(state, 0, len(state.steps), line) if left else []
        diffs = [edit for edit in edits if any(ends_in(edit.path, path.lstrip("/")) for path in left)]
        source = "edit by edit, as logged"
    # A submitted diff can hold changes that were there before the agent began.
    edited = {path for change in trial.timeline.changes for path in change.paths}
    diffs.sort(key=lambda diff: (looks_like_scratch(diff.path), diff.path not in edited, is_test(diff.path)))
    return diffs, source


def _by_file(submission: str) -> Iterator[FileDiff]:
    heading = r"^(?=diff --git )" if "diff --git " in submission else r"^(?=--- .*\n\+\+\+ )"
    for part in re.split(heading, submission, flags=re.MULTILINE):
        for path, patch in list(read_diff(part).items())[:1]:
            hunks = part[part.find("\n--- ") + 1 :] if part.startswith("diff") else part
            yield FileDiff(path, "added" if patch.created else "removed" if patch.deleted else "modified", hunks)


def _diff_line(diffs: list[FileDiff], source: str) -> SummaryLine:
    if not diffs:
        return _line("diff", "the record shows no change")
    signs = [sign for diff in diffs for sign, _ in signed_lines(diff.diff)]
    added, removed = signs.count("+"), signs.count("-")
    counts = f" +{added:,} -{removed:,}" if added or removed else ""
    return _line("diff", f"{listing(list(dict.fromkeys(diff.path for diff in diffs)))}{counts}, {source}")
