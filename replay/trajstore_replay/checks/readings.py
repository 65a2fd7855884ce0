"""What a run was: a check of some kind, no check, or something opaque. The first row that fits is used."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from trajstore_replay.checks.delivery import is_named
from trajstore_replay.checks.facts import CheckKind
from trajstore_replay.checks.work import LIBRARIES, Work
from trajstore_replay.log import roles
from trajstore_replay.results.printed import read_outcome
from trajstore_replay.revisions.bodies import WRITING_NAME, is_named_as_check
from trajstore_replay.revisions.runs import Ran
from trajstore_replay.shell.commands import only_reads
from trajstore_replay.shell.scripts import Script
from trajstore_replay.text.patterns import deferred


class Reading(NamedTuple):
    # None: it is no check, for the reason given.
    kind: CheckKind | None
    why: str = ""
    # It may have written.
    opaque: bool = False
    # It may be a check, but the log does not show that.
    unsure: bool = False


_TESTS, _BUILD, _SCRIPT = Reading("tests"), Reading("build"), Reading("script")
_OPAQUE = Reading(None, "is not known to be a check", opaque=True)
_ELSEWHERE = Reading(None, "does not run the changed work")
_TEST_MODULE = deferred(r"test_\w+\.py|\w+_test\.py")

_Subject = TypeVar("_Subject")
_Rules = Sequence[tuple[Callable[[Work, Ran, _Subject], object], Reading]]


def reading_of(work: Work, ran: Ran) -> Reading:
    if ran.script is not None:
        reading = _first(_SCRIPTS, work, ran, ran.script)
        return reading if reading.kind else reading._replace(opaque=reading.opaque or _may_write(ran, ran.script))
    return _first(_PROGRAMS, work, ran, roles.name_of(ran.run.name))


def _first(rules: _Rules[_Subject], work: Work, ran: Ran, subject: _Subject) -> Reading:
    return next(reading for fits, reading in rules if fits(work, ran, subject))


def _may_write(ran: Ran, script: Script) -> bool:
    if ran.inner or ran.run.language == "shell" or (ran.file or "").endswith(".sh"):
        return False
    unnamed = script.handles_unnamed or (script.writes_elsewhere and not ran.wrote)
    return unnamed or script.starts_unseen or not all(map(only_reads, script.commands))


def _is_delivered_program(work: Work, ran: Ran, script: Script) -> bool:
    edits_source = script.rewrites and not work.created.issuperset(ran.wrote)
    return ran.file in work.delivered and not edits_source


def _is_silent(ran: Ran) -> bool:
    return not ran.ending.output.strip() and ran.ending.exit.status != "error"


def _makes_output(work: Work, ran: Ran, script: Script) -> bool:
    makes = bool(ran.wrote) and work.delivered.issuperset(ran.wrote)
    return makes and _is_delivered_program(work, ran, script) and not is_named(ran.file or "", work.trail.goal)


def _loads_a_generator(work: Work, ran: Ran, script: Script) -> bool:
    modules = (module for module in script.imports if module.startswith(("tools", "scripts", "./tools", "./scripts")))
    return not script.compares and any(map(WRITING_NAME.search, modules))


def _names_data(work: Work, ran: Ran, script: Script) -> bool:
    return any(not roles.is_source(path) and not roles.is_document(path) for path in work.named_by(ran))


def _starts_work(work: Work, ran: Ran, script: Script) -> bool:
    return bool(script.executes or ran.inner) and bool(work.named_by(ran) or work.is_started_by(ran.source or ""))


# A script whose text the log shows.
_SCRIPTS: _Rules[Script] = (
    (lambda work, ran, script: script.only_defines and _is_silent(ran), Reading(None, "only defines functions")),
    (_makes_output, Reading(None, "produces the output")),
    (_is_delivered_program, _SCRIPT),
    (
        lambda work, ran, script: not work.delivered.isdisjoint(ran.wrote) and not work.is_staged_by(ran, script),
        Reading(None, "edits or produces delivered files"),
    ),
    (_loads_a_generator, _OPAQUE),
    (lambda work, ran, script: script.idle and not ran.inner, Reading(None, "only imports or checks syntax")),
    (lambda work, ran, script: work.is_loaded_by(script), _SCRIPT),
    (lambda work, ran, script: script.handles_unnamed and script.only_handles_files, _OPAQUE),
    (
        lambda work, ran, script: script.writes_elsewhere and not script.compares and _names_data(work, ran, script),
        Reading(None, "produces the output"),
    ),
    (lambda work, ran, script: script.commands and not script.compares and script.only_handles_files, _ELSEWHERE),
    (_names_data, _SCRIPT),
    (_starts_work, _SCRIPT),
    (lambda work, ran, script: work.named_by(ran), Reading(None, "only searches the source")),
    (lambda *_: True, _ELSEWHERE),
)


def _is_the_project(work: Work, ran: Ran, name: str) -> bool:
    """A linter is the changed work where the project is that linter."""
    return ran.run.kind == "build" and name != "build" and any(path.startswith(name + "/") for path in work.delivered)


def _shows_summary(work: Work, ran: Ran, name: str) -> bool:
    return not ran.ending.shared and read_outcome(ran.ending.output, None, "unknown").summarised


def _named_as_writer(work: Work, ran: Ran, name: str) -> bool:
    words = [word.lstrip("-") for word in ran.run.arguments[:2]]
    if ran.run.kind == "launcher":
        words += map(roles.name_of, words[:])
    return bool(WRITING_NAME.search(name) or "build" in name or any(map(WRITING_NAME.match, words)))


def _named_as_check(work: Work, ran: Ran, name: str) -> bool:
    among_tests = roles.is_test(ran.file or "") and not WRITING_NAME.search(name)
    return ran.run.kind == "program" and (among_tests or is_named_as_check(name)) and "fix" not in name.lower()


def _is_task_of_tests(work: Work, ran: Ran, name: str) -> bool:
    return (ran.task or ran).run.kind == "tests"


def _module(ran: Ran) -> str:
    return ran.run.name.partition(".")[0] if ran.run.language == "module" else ""


def _is_given_answer(work: Work, ran: Ran, name: str) -> bool:
    given = work.delivered.intersection(ran.paths)
    return ran.run.kind == "program" and any(path in work.created and not roles.is_source(path) for path in given)


# Any other program. Only the tables of known programs, its name, its arguments and its output tell what it is.
_PROGRAMS: _Rules[str] = (
    (lambda work, ran, name: ran.run.kind == "tests" and not ran.run.task, _TESTS),
    (_is_the_project, _SCRIPT),
    (lambda work, ran, name: ran.run.kind == "build" and not ran.run.task, _BUILD),
    (lambda work, ran, name: ran.run.kind == "tool" and work.is_tried_by(ran), _SCRIPT),
    (lambda work, ran, name: ran.run.kind == "tool", Reading(None, "is given none of the delivered files")),
    (lambda work, ran, name: ran.run.task and _shows_summary(work, ran, name), _TESTS),
    (lambda work, ran, name: ran.understood and ran.run.kind == "unknown", Reading(None, "checks nothing")),
    (lambda work, ran, name: ran.understood, _BUILD),
    (lambda work, ran, name: ran.run.task and ran.run.kind == "tests", Reading("tests", unsure=True)),
    (lambda work, ran, name: ran.run.task and ran.run.kind == "build", Reading("build", opaque=True)),
    (lambda work, ran, name: ran.run.task, _OPAQUE),
    # Without its runner, a module of tests may only define them.
    (lambda work, ran, name: _TEST_MODULE.fullmatch(name) and _is_silent(ran), Reading("script", unsure=True)),
    (lambda work, ran, name: ran.file in work.delivered or work.was_built(ran), _SCRIPT),
    (lambda work, ran, name: _module(ran) in work.packages, _SCRIPT),
    (lambda work, ran, name: _module(ran) in LIBRARIES - {"zipfile", "tarfile", "lib2to3", "compileall"}, _ELSEWHERE),
    (lambda work, ran, name: work.made_by(ran), _OPAQUE),
    (_shows_summary, _SCRIPT),
    (_named_as_check, _SCRIPT),
    (_named_as_writer, _OPAQUE),
    (lambda work, ran, name: ran.run.kind == "launcher" and (work.named_by(ran) or " " in name), _SCRIPT),
    (lambda work, ran, name: roles.stem_of(name).strip("_") in work.packages, _SCRIPT),
    (_is_given_answer, _SCRIPT),
    (lambda work, ran, name: work.is_asked_for(name), _SCRIPT),
    (
        lambda work, ran, name: ran.run.kind == "program" or _is_task_of_tests(work, ran, name),
        Reading("script", "", True, True),
    ),
    (lambda *_: True, _OPAQUE),
)
