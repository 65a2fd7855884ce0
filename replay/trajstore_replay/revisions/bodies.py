"""What a task or a git hook ran: by its definition, by what its runner echoed, or by what it echoed before."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from trajstore_replay.results.printed import plain
from trajstore_replay.shell import programs, project_tasks
from trajstore_replay.shell.commands import leaves_files, read_command, runs_tests
from trajstore_replay.shell.effects import Effect, Opaque, Run
from trajstore_replay.shell.spelling import program_name
from trajstore_replay.text.patterns import deferred

WRITING_NAME = deferred(r"(?i)gen|fix|format|fmt|update|migrat|patch|apply|install|setup|sync|codemod|bump|edit")
_CHECKING_WORD = deferred(
    r"(?:run|unit|self|py|doc|type|health|smoke|re|auto|do)?(?:test|check(?!out|point)|verif|valid|bench|eval)\w*"
    r"|repro(?:duc\w*)?|specs?|grade[rs]?|smoke|ci"
)
_LINT_REPORT = deferred(
    r"\b\d+ (?:issues?|problems?|errors?|warnings?)\b|All checks passed|No fixes applied|[Nn]o (?:issues|ESLint)"
)
_FIX_REPORT = deferred(r"Fixed \d|[1-9]\d* fixed|reformatted")


class Body(NamedTuple):
    """`script` is its commands, if those are to be read one by one. Otherwise it is a single run."""

    script: str | None = None
    # The script is what the runner echoed, which includes the commands of the tasks that it starts.
    echoed: bool = False
    # It may have run more than the script.
    partial: bool = False
    understood: bool = False


class Bodies:
    def __init__(self) -> None:
        self._echoes: dict[tuple[str, ...], list[str]] = {}
        self._linters: set[tuple[str, ...]] = set()

    def of(self, run: Run, siblings: Sequence[Run], output: str, text_of: Callable[[str], str | None]) -> Body:
        """`siblings` are all the tasks of its call."""
        purposes = {project_tasks.purpose(goal) for goal in run.task[1:]}
        output = plain(output)
        if purposes <= {"build", "chore"} and not project_tasks.echoes_everything(run.task[0]):
            return Body(understood=True)
        if _LINT_REPORT.search(output):
            self._linters.add(run.task)
        reported = run.task in self._linters and not _FIX_REPORT.search(output)
        # Its name vouches for programs that the log does not show, where nothing speaks against that.
        vouched = purposes <= {"build", "chore"} or (purposes <= {"build", "chore", "lint"} and reported)
        script, echoed = project_tasks.defined(run, text_of), False
        if script is None:
            lines = _own_lines(run, siblings, output) or self._echoes.get(run.task, [])
            self._echoes[run.task] = lines
            script, echoed = project_tasks.as_script(lines) if lines else None, True
        if script is None:
            return Body(understood=vouched)
        effects = [effect for effect in _effects(script) if not leaves_files(effect)]
        builds = all(_is_build(effect) or (vouched and _is_plain_program(effect)) for effect in effects)
        if effects and builds and not (len(effects) == 1 and _is_build(effects[0])):
            return Body(understood=True)
        agrees = purposes - {"chore"} <= {_purpose_of(effects), "lint" if _purpose_of(effects) == "build" else "?"}
        return Body(script, echoed, partial=echoed and not project_tasks.echoes_everything(run.task[0]) and not agrees)


def is_named_as_check(program: str) -> bool:
    """`run_tests.sh` and `test_update.py` are. `update_tests.sh` and `upgrade.py` are not."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", program.rpartition("/")[2])]
    writes = words[:1] != ["test"] and any(map(WRITING_NAME.match, words))
    return any(map(_CHECKING_WORD.fullmatch, words)) and not writes


def _effects(script: str) -> list[Effect]:
    return [effect for _, effects in read_command(script)[0] for effect in effects]


def _is_build(effect: Effect) -> bool:
    return isinstance(effect, Run) and effect.kind == "build" and not effect.task


def _is_plain_program(effect: Effect) -> bool:
    if not isinstance(effect, Run) or effect.kind not in ("program", "unknown") or effect.task or effect.source:
        return False
    words = (effect.name.rpartition("/")[2], *effect.arguments)
    return not any(WRITING_NAME.search(word) and "fmt" not in word for word in words if "/" not in word)


def _purpose_of(effects: Sequence[Effect]) -> project_tasks.Purpose:
    kinds = {effect.kind if isinstance(effect, Run) else "" for effect in effects}
    if effects and all(isinstance(effect, Opaque) and effect.formats for effect in effects):
        return "formats"
    return "writes" if "" in kinds else "build" if kinds == {"build"} else "tests" if kinds else ""


def _is_command(line: str) -> bool:
    """Whether a line of output, which may be anything, reads as a command that does something."""
    first, _, rest = line.partition(" ")
    name = program_name(first)
    known = programs.is_program(name) or name in programs.INTERPRETERS or name in ("sed", "cp", "mv", "rm", "git")
    return (known or first.startswith("./")) and ":" not in first and rest[:1] not in ("(", " ") and len(line) < 500


def _starts_runner(line: str) -> bool:
    return any(map(runs_tests, read_command(line)[0]))


def _own_lines(run: Run, siblings: Sequence[Run], output: str) -> list[str]:
    echoes = project_tasks.echoed(run.task[0], output, _is_command)
    # A runner's line that is cut short tells no more than the task's name does.
    echoes = [(name, line) for name, line in echoes if not (line.endswith("…") and _starts_runner(line[:-1]))]
    if any(line.endswith("…") or line.startswith("#!") for _, line in echoes):
        echoes = [(name, "./" + name if line.endswith("…") or line[:2] == "#!" else line) for name, line in echoes]
    if len(siblings) == 1:
        return [line for _, line in echoes]

    def owner(position: int, name: str, line: str) -> Run | None:
        if name:
            named = [each for each in siblings if any(f"{name}:".startswith(f"{goal}:") for goal in each.task[1:])]
            return max(named, key=lambda each: len(each.task[-1]), default=siblings[0])
        if len(echoes) == len(siblings) and project_tasks.echoes_everything(run.task[0]):
            return siblings[position]
        own = project_tasks.purpose(run.task[-1])
        return run if _purpose_of(_effects(line)) == ("build" if own == "lint" else own) else None

    return [
        line for at, (name, line) in enumerate(echoes) if (found := owner(at, name, line)) and found.task == run.task
    ]
