"""Tells which of the programs that ran were checks of the delivered work, and how they came out."""

import re
import shlex
import sys
from collections import Counter
from collections.abc import Collection
from typing import get_args

from trajstore_replay.checks.delivery import is_named
from trajstore_replay.checks.facts import Check, CheckKind
from trajstore_replay.checks.outcomes import outcome_of
from trajstore_replay.checks.selection import selection
from trajstore_replay.log import roles
from trajstore_replay.log.roles import word_set
from trajstore_replay.revisions.changes import Doubt
from trajstore_replay.revisions.runs import Ran
from trajstore_replay.revisions.versions import digest
from trajstore_replay.revisions.walk import Walk
from trajstore_replay.shell.scripts import Script, read_script
from trajstore_replay.text.display import brief
from trajstore_replay.text.patterns import deferred

# Importing one of these does not run the project, unless it is the project.
_LIBRARIES = sys.stdlib_module_names | word_set(
    "numpy pandas scipy matplotlib torch sklearn PIL cv2 yaml requests pytest mock six pytz dateutil mpmath sympy "
    "docutils jinja2 setuptools pkg_resources packaging fs path assert util child_process attr bs4 lxml "
    "asgiref sqlparse h5py tqdm pygments psutil seaborn networkx pyarrow transformers tensorflow hypothesis toml"
)
_CHECKING_NAME = deferred(r"(?i)test|check|verif|valid|repro|bench|eval|spec|grade|smoke|(?:^|/)ci\b")
_WRITING_NAME = deferred(r"(?i)gen|build|fix|format|fmt|update|migrat|patch|apply|install|setup|sync|codemod|bump|edit")
_KINDS: dict[str, CheckKind] = {kind: kind for kind in get_args(CheckKind)}
_COMPILED = deferred(r"\.(?:c|cc|cpp|h|hpp|rs|go|s|asm|f90|hs|ml|zig)$|Makefile$")
_LOCAL = deferred(r"localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]")
_COMPARING_TOOLS = ("diff", "cmp", "coq", "lean", "lake", "agda", "sha256sum", "md5sum")


class SortedRuns:
    """`checks`, the `doubts` that opaque programs leave, and `readings` of the runs that were neither."""

    def __init__(self, walk: Walk, written: Collection[str], scratch: set[str], created: set[str], text: str) -> None:
        """`text` is what the agent wrote into the delivered files."""
        self.walk, self.scratch, self.created, self.text = walk, scratch, created, text
        self.delivered = {path for path in written if path not in scratch}
        self.packages = {part.strip("_") for path in self.delivered for part in _package_parts(path)}
        # No module that a script imports can be the work, if that is only new files of data.
        self.only_data = bool(self.delivered) and not any(
            roles.is_source(path) or roles.is_settings(path) or path in walk.files.existing for path in self.delivered
        )
        self.checks: list[Check] = []
        self.doubts: list[Doubt] = []
        self.readings: dict[int, list[str]] = {}
        runners = Counter(ran.call.seq for ran in walk.runs if ran.run.kind == "tests")
        position: Counter[int] = Counter()
        for ran in walk.runs:
            self._read(ran, (position[ran.call.seq], runners[ran.call.seq]))
            position[ran.call.seq] += ran.run.kind == "tests"

    def _read(self, ran: Ran, place: tuple[int, int]) -> None:
        required = bool(self.walk.trial.started.policy.checks)
        role = ("required" if required else "tests") if ran.declared else self._role(ran)
        kind = _KINDS.get(role)
        if kind and (ran.declared or not required):
            self.checks.append(self._check(ran, kind, place))
        elif role == "unseen":
            self._unseen(ran, place, required)
        else:
            why = "is no required check" if kind else role
            self.readings.setdefault(ran.call.step, []).append(f"not a check: {brief(_shown(ran))} {why}")

    def _role(self, ran: Ran) -> str:
        """A kind of check, "unseen" for a program that the log does not show, or why it is no check."""
        run = ran.run
        if run.kind in ("tests", "build"):
            # A linter is the changed work where it is the project.
            is_project = run.kind == "build" and any(path.startswith(run.name + "/") for path in self.delivered)
            return "script" if is_project and run.name != "build" else run.kind
        if run.kind == "tool":
            return "script" if self._tries_out(ran) else "is given none of the delivered files"
        if ran.script is not None:
            return self._script_role(ran, ran.script)
        if ran.file in self.delivered or self._was_built(ran):
            return "script"
        if run.language == "module" and run.name.partition(".")[0] in self.packages:
            return "script"
        if run.language == "module" and run.name.partition(".")[0] in _LIBRARIES - self.packages:
            return "does not run the changed work"
        return "unseen"

    def _was_built(self, ran: Ran) -> bool:
        """An executable that a compiler made, or one that is run after `make` and the like."""
        if ran.file is None or ran.file in self.walk.products:
            return ran.file is not None
        if "." in (name := roles.name_of(ran.file)) or _WRITING_NAME.search(name):
            return False
        compiled = any(_COMPILED.search(path) for path in self.delivered)
        return compiled and any(other.run.kind == "build" and other.at < ran.at for other in self.walk.runs)

    def _script_role(self, ran: Ran, script: Script) -> str:
        source = ran.source or ""
        if ran.file in self.delivered and not self._edits_source(ran):
            is_output = (
                ran.wrote and not is_named(ran.file or "", self.walk.goal) and self.delivered.issuperset(ran.wrote)
            )
            return "produces the output" if is_output else "script"
        made = self.delivered.intersection(ran.wrote)
        if made and not self._only_stages(script, source, made):
            return "edits or produces delivered files"
        if script.idle:
            return "only imports or checks syntax"
        if not self.only_data and self._loads_project(script, 0):
            return "script"
        named = [path for path in self.delivered if path in ran.paths or is_named(path, source)]
        if any(not roles.is_source(path) and not roles.is_document(path) for path in named):
            return "produces the output" if script.writes_elsewhere and not script.compares else "script"
        starts_programs = script.executes or ran.run.language == "shell" or (ran.file or "").endswith(".sh")
        if starts_programs and (named or self._starts_project(source)):
            return "script"
        return "only searches the source" if named else "does not run the changed work"

    def _only_stages(self, script: Script, source: str, made: set[str]) -> bool:
        """Whether it writes data merely to try a delivered program on it."""
        programs = [path for path in self.delivered - made if roles.is_source(path)]
        runs_one = any(
            roles.stem_of(p) in script.imports or (script.executes and is_named(p, source)) for p in programs
        )
        return runs_one and script.compares and not any(map(roles.is_source, made))

    def _edits_source(self, ran: Ran) -> bool:
        return bool(ran.script and ran.script.rewrites) and any(path not in self.created for path in ran.wrote)

    def _loads_project(self, script: Script, depth: int) -> bool:
        # A helper's imports run whether or not it uses them.
        for module in script.imports if depth else script.imports - script.unused:
            top = roles.stem_of(module) if "/" in module else module.removeprefix("node:").partition(".")[0]
            helper = self.walk.files.previous.get(top + ".py", [None])[-1] or self.walk.files.now.get(top + ".py")
            if top + ".py" in self.scratch and helper:
                if depth < 2 and self._loads_project(read_script(helper.written, "python"), depth + 1):
                    return True
            elif (
                top not in _LIBRARIES or top in self.packages - sys.stdlib_module_names or top + ".py" in self.delivered
            ):
                return True
        return False

    def _starts_project(self, source: str) -> bool:
        words = set(re.findall(r"[A-Za-z][\w]+", source[:20_000]))
        names = self.packages - _LIBRARIES | {roles.stem_of(path) for path in self.walk.products}
        return bool(_LOCAL.search(source) or words & names or words & {"pytest", "unittest", "runtests"})

    def _tries_out(self, ran: Ran) -> bool:
        name, given = ran.run.name, " ".join([*ran.run.arguments, ran.run.source or ""])
        if name in ("diff", "cmp"):
            sides = [path for path in ran.paths if not roles.name_of(path).startswith("-")]
            if any(roles.is_source(path) or roles.is_leftover(path) or "patch" in path for path in sides):
                return False
            return bool(self.delivered)
        if name in ("curl", "wget", "http", "nc", "grpcurl", "ssh", "telnet", "socat"):
            return bool(_LOCAL.search(given))
        if name.startswith(("sphinx", "nginx", "lake", "java")) or " " in name:
            return bool(self.delivered)
        return any(is_named(path, given) or path in ran.paths for path in self.delivered) and not self._made_by(ran)

    def _made_by(self, ran: Ran) -> bool:
        return "-out" in ran.run.arguments or any(
            self.walk.places.resolve(".", path) in self.delivered for path, _ in ran.command.outputs
        )

    def _unseen(self, ran: Ran, place: tuple[int, int], required: bool) -> None:
        """Only its name, its arguments and its output tell what a program is whose text the log lacks."""
        name = roles.name_of(ran.run.name)
        check = self._check(ran, "script", place)
        if check.result == "none" and not check.outcome.unreadable and ran.exit.status != "timed_out":
            return
        writes = _WRITING_NAME.search(name) or any(
            _WRITING_NAME.match(word.lstrip("-")) for word in ran.run.arguments[:2]
        )
        given = [path for path in ran.paths if path in self.delivered]
        runs_work = (
            (_CHECKING_NAME.search(name) and ran.run.kind == "program")
            or (not writes and roles.stem_of(name).strip("_") in self.packages)
            or (not writes and any(not roles.is_source(path) for path in given))
            or (not writes and len(name) > 2 and self._asked_to_run(name))
        )
        if (check.outcome.summarised or runs_work) and not self._made_by(ran):
            if not required:
                self.checks.append(check)
            return
        if ran.away:
            return
        self.doubts.append(Doubt(ran.call.step, ran.at, f"{brief(_shown(ran))} ran and may have written"))
        if not writes and not required and ran.run.kind == "program":
            check.doubt = "the log does not show whether it runs the changed work"
            self.checks.append(check)

    def _asked_to_run(self, name: str) -> bool:
        if not self.delivered and not any(ran.run.kind == "build" for ran in self.walk.runs):
            return False
        # An issue's text mentions many programs in passing.
        shown = rf"[`/ ]{re.escape(name)}(?:`| -)|/{re.escape(name)}\b"
        return bool(re.search(shown if self.walk.submission else rf"(?i)\b{re.escape(name)}\b", self.walk.goal))

    def _check(self, ran: Ran, kind: CheckKind, place: tuple[int, int]) -> Check:
        run = ran.run
        outcome = outcome_of(self.walk, ran, place, self.text)
        revision = ran.revision if self.walk.trial.hashed else ran.left or ran.revision
        check = Check(ran.call, ran.at, _shown(ran), revision, outcome, kind, ran.declared or run.name)
        if outcome.unreadable:
            check.doubt = outcome.why
        if kind == "required":
            return check
        if kind in ("tests", "build"):
            check.selection, check.filters = selection(ran)
            own = [self._is_own(test.partition("::")[0]) for test in check.selection]
            check.own = bool(own) and all(own)
            return check
        # Trying out the delivered program by hand, often on bad input, is an experiment of the agent's too.
        by_hand = self._was_built(ran) or (ran.file in self.delivered and not roles.is_test(ran.file or ""))
        check.own = ran.file is None or by_hand or self._is_own(ran.file)
        if by_hand or ran.file is None:
            check.name = digest(ran.file or run.name, run.source or ran.command.stdin or "", *run.arguments)
        else:
            check.name, check.filters = ran.file, frozenset(run.arguments)
        compares = ran.script.compares if ran.script else run.name.startswith(_COMPARING_TOOLS) or run.kind == "program"
        check.weak = not compares and not outcome.summarised
        return check

    def _is_own(self, path: str) -> bool:
        modules = path.split(".")
        candidates = [path, *("/".join(modules[:count]) + ".py" for count in range(1, len(modules) + 1))]
        if any(name in self.scratch or (name.startswith("/") and name in self.walk.files.now) for name in candidates):
            return True
        # Django and unittest name tests by module, relative to some folder.
        tail = "/" + roles.name_of(path).replace(".", "/")
        return (
            any(tail + "/" in "/" + name.removesuffix(".py") + "/" for name in self.scratch)
            and not any(tail + "/" in "/" + name for name in self.walk.files.existing)
            and tail not in ("/tests", "/test")
        )


def _package_parts(path: str) -> list[str]:
    folders = path.split("/")[:-1]
    return [part for part in (*folders[:2], roles.stem_of(path)) if part not in ("src", "lib", "tests", "docs", "")]


def _shown(ran: Ran) -> str:
    argv = ran.command.argv
    return shlex.join(argv) if ran.run.source is None or ran.run.source in argv else f"{shlex.join(argv)} (inline)"
