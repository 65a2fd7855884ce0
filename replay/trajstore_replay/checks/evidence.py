"""Sorts the programs that ran into checks, doubts and the rest."""

import shlex
from collections.abc import Callable
from functools import cache, cached_property

from msgspec.structs import replace

from trajstore_replay.checks.delivery import is_named
from trajstore_replay.checks.facts import Check, CheckKind
from trajstore_replay.checks.outcomes import errors_in, outcome_of, says_it_passed
from trajstore_replay.checks.readings import Reading, reading_of
from trajstore_replay.checks.work import Work
from trajstore_replay.log import roles
from trajstore_replay.revisions.bodies import is_named_as_check
from trajstore_replay.revisions.changes import Doubt
from trajstore_replay.revisions.runs import Ran
from trajstore_replay.revisions.signs import is_cut
from trajstore_replay.revisions.versions import digest
from trajstore_replay.shell.expansion import is_unknown
from trajstore_replay.shell.selection import Selection, selection
from trajstore_replay.text.display import brief

_COMPARING_TOOLS = ("diff", "cmp", "coq", "lean", "lake", "agda", "sha256sum", "md5sum")
_TEST_FOLDERS = ("tests", "test")


class SortedRuns:
    """`checks`, `baselines` from other copies, the `doubts` that opaque programs leave, and `readings` of the rest."""

    def __init__(self, work: Work, runs: list[Ran], text: Callable[[], str]) -> None:
        """`text` gives what the agent wrote into the delivered files."""
        self.work, self.trail, self.text = work, work.trail, cache(text)
        self.checks: list[Check] = []
        self.baselines: list[Check] = []
        self.doubts: list[Doubt] = []
        self.readings: dict[int, list[str]] = {}
        # By the `at` of a doubt: the position of its call.
        self.calls: dict[int, int] = {}
        self._required = [shlex.join(check) for check in self.trail.trial.started.policy.checks]
        # What the project's plain `test` task selects is its whole suite.
        plain = (ran for ran in runs if ran.task and ran.task.run.task[1:] == ("test",) and not ran.task.run.arguments)
        self._suites = {(ran.run.name, self._selection(ran)) for ran in plain if ran.run.kind == "tests"}
        for ran in runs:
            self._sort(ran)

    def _sort(self, ran: Ran) -> None:
        reading = Reading("required" if self._required else "tests") if ran.declared else reading_of(self.work, ran)
        counts = reading.kind and (ran.declared or not self._required or is_unseen(ran))
        check = self._check(ran, reading.kind or "script") if counts or reading.opaque else None
        started = check is not None and (check.outcome.why != "could not start" or ran.script is not None)
        if reading.opaque and started and not self.trail.places.is_away(ran.cwd):
            why = f"{brief(_shown(ran))} ran, and the log does not show what it wrote"
            self.doubts.append(Doubt(ran.call.step, ran.at, why))
            self.calls[ran.at] = ran.call.seq
        if not reading.kind or check is None:
            self._pass_over(ran, reading.why or "is no required check")
        elif self._required and not ran.declared and is_unseen(ran) and started and ran.site == "here":
            why = "the log does not show whether it runs the required check"
            self.checks += [
                replace(
                    check, kind="required", name=name, selection=frozenset(), filters=frozenset(), doubt=why, maybe=True
                )
                for name in self._required
            ]
        elif self._required and not ran.declared:
            self._pass_over(ran, "is no required check")
        elif ran.ending.ran is None and ran.call.result and _is_seen_not_to_have_run(ran, check):
            self._pass_over(ran, "is not seen to have run")
        elif ran.site in ("copy", "original") or (ran.site == "outside" and not self._edited_there(ran)):
            self._pass_over(ran, "ran outside the workspace")
            self.baselines += [replace(check, baseline=True, after_opaque=False)] * (ran.site == "original")
        else:
            if check.result != "none" or check.doubt:
                check.doubt = _doubt(ran, reading, check) or check.doubt
            check.unsure = reading.unsure and reading.opaque
            check.maybe = ran.ending.ran is None or ran.site != "here" or (ran.background and bool(check.doubt))
            self.checks += _as_declared(check, ran) if self._required else [check]

    def _pass_over(self, ran: Ran, why: str) -> None:
        self.readings.setdefault(ran.call.step, []).append(f"not a check: {brief(_shown(ran))} {why}")

    def _edited_there(self, ran: Ran) -> bool:
        return any(path.startswith(ran.cwd + "/") for _, path in self.trail.outside_writes)

    def _selection(self, ran: Ran) -> Selection:
        return selection(ran.run, self.trail.places.at(ran.cwd), ran.command.environment)

    def _check(self, ran: Ran, kind: CheckKind) -> Check:
        run, work, outcome = ran.run, self.work, outcome_of(self.trail, ran, self.text)
        revision = ran.revision if self.trail.trial.hashed else ran.left or ran.revision
        name = ran.declared[0].name if ran.declared else run.name
        check = Check(ran.call, ran.at, _shown(ran), revision, outcome, kind, name, after_opaque=ran.after_opaque)
        check.doubt = outcome.why if outcome.unreadable else None
        check.folder, check.argv = ran.cwd, ran.command.argv
        if (task := (ran.task or ran).run).task:
            check.task = " ".join((task.name, *task.arguments, "in", (ran.task or ran).cwd))
        if outcome.failed and not (ran.ending.cut_by or ran.ending.shared or is_cut(ran.ending.output)):
            check.errors = errors_in(ran.ending.output)
        if outcome.setup_only:
            errors = ran.ending.output.partition("ERROR")[2] or ran.ending.output
            check.blames_change = any(
                is_named(path, errors) for path in work.delivered if roles.name_of(path) != "__init__.py"
            )
        if kind in ("tests", "build"):
            self._select(check, ran)
        elif kind == "script":
            # Trying out the delivered program by hand, often on bad input, is an experiment of the agent's too.
            by_hand = work.was_built(ran) or (ran.file in work.delivered and not roles.is_test(ran.file or ""))
            experiment = ran.file is None or by_hand or work.is_own(ran.file)
            check.own = experiment and not self._is_the_projects(ran, outcome.summarised)
            if by_hand or ran.file is None:
                check.name = digest(ran.file or run.name, run.source or ran.command.stdin or "", *run.arguments)
            else:
                check.name, check.filters = ran.file, frozenset(run.arguments)
            compares = (
                ran.script.compares if ran.script else run.name.startswith(_COMPARING_TOOLS) or run.kind == "program"
            )
            check.weak = not compares and not outcome.summarised
        return check

    def _is_the_projects(self, ran: Ran, summarised: bool) -> bool:
        """A task, a line of one of the project's scripts, or its tests under a runner that is in no table."""
        work = self.work

        def is_agents(path: str) -> bool:
            return path in work.created or path in work.products or work.is_own(path)

        if ran.task or (ran.within not in (None, "sh") and not is_agents(ran.within or "")):
            return True
        if ran.run.source is not None or (ran.file and is_agents(ran.file)):
            return False
        return summarised or (work.was_built(ran) and is_named_as_check(ran.run.name))

    def _select(self, check: Check, ran: Ran) -> None:
        chosen = self._selection(ran)
        check.extras = chosen.extras
        if (ran.run.name, chosen) not in self._suites:
            check.filters = chosen.filters
            check.selection = frozenset() if any(map(self._holds_all_tests, chosen.tests)) else chosen.tests
        check.own = bool(check.selection) and all(self.work.is_own(test.partition("::")[0]) for test in check.selection)

    def _holds_all_tests(self, folder: str) -> bool:
        return folder in _TEST_FOLDERS and self._test_folders <= {folder}

    @cached_property
    def _test_folders(self) -> set[str]:
        return {path.partition("/")[0] for path in self.trail.sights.existing() if roles.holds_tests(path)}


def is_unseen(ran: Ran) -> bool:
    """A script or a task that may start anything."""
    return ran.script is None and not ran.understood and (ran.run.kind == "program" or bool(ran.run.task))


def _is_seen_not_to_have_run(ran: Ran, check: Check) -> bool:
    """A test runner always prints a summary. A build counts only where it is known to have run."""
    printed = check.outcome.summarised or bool(ran.run.task and ran.ending.output.strip())
    shows_all = ran.command.shown == "all" and ran.ending.heard and not ran.ending.cut_by
    return check.kind == "build" or (ran.run.kind == "tests" and shows_all and not printed)


def _doubt(ran: Ran, reading: Reading, check: Check) -> str | None:
    if ran.call.result is None:
        return "has no result in the log"
    if ran.ending.ran is None:
        return "may not have run"
    if ran.overlapped:
        return "ran in the background while files were edited"
    if ran.site != "here":
        folder = "a folder" if is_unknown(ran.cwd) else f"{ran.cwd},"
        return f"ran in {folder} which the log does not show to be the workspace"
    if reading.unsure and not (reading.kind == "tests" and (check.result == "failed" or says_it_passed(ran))):
        return "the log does not show whether it runs the changed work"
    return None


def _as_declared(check: Check, ran: Ran) -> list[Check]:
    checks = []
    for declared in ran.declared:
        beyond = "may have failed only in tests that are not required" * (declared.wider and check.result == "failed")
        doubt = check.doubt or (check.result != "none" and (declared.doubt or beyond)) or None
        maybe = check.maybe or bool(declared.doubt or beyond)
        checks.append(replace(check, name=declared.name, doubt=doubt, maybe=maybe, task=""))
    return checks


def _shown(ran: Ran) -> str:
    if ran.task:
        return shlex.join(ran.task.command.argv[:2] if ran.task.run.kind == "hook" else ran.task.command.argv)
    argv = ran.command.argv[:2] if ran.run.name.startswith("git ") else ran.command.argv
    return shlex.join(argv) if ran.run.source is None or ran.run.source in argv else f"{shlex.join(argv)} (inline)"
