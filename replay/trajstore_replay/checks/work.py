"""The work that the agent delivers, and the signs that a run reaches it."""

import re
import sys
from bisect import bisect_left
from collections.abc import Collection
from functools import cached_property

from trajstore_replay.checks.delivery import is_named
from trajstore_replay.log import roles
from trajstore_replay.log.roles import word_set
from trajstore_replay.revisions.bodies import WRITING_NAME
from trajstore_replay.revisions.runs import Ran
from trajstore_replay.revisions.walk import Walk
from trajstore_replay.shell.scripts import Script, read_script
from trajstore_replay.text.patterns import deferred

# Importing one of these does not run the project, unless it is the project.
LIBRARIES = sys.stdlib_module_names | word_set(
    "numpy pandas scipy matplotlib torch sklearn PIL cv2 yaml requests pytest mock six pytz dateutil mpmath sympy "
    "docutils jinja2 setuptools pkg_resources packaging fs path assert util child_process attr bs4 lxml "
    "asgiref sqlparse h5py tqdm pygments psutil seaborn networkx pyarrow transformers tensorflow hypothesis toml"
)
_COMPILED = deferred(r"\.(?:c|cc|cpp|h|hpp|rs|go|s|asm|f90|hs|ml|zig)$|Makefile$")
_LOCAL = deferred(r"localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]")
_CLIENTS = ("curl", "wget", "http", "nc", "grpcurl", "ssh", "telnet", "socat")
# These work on a whole project, without being given its files.
_PROJECT_TOOLS = ("sphinx", "nginx", "lake", "sha256sum", "md5sum")


class Work:
    def __init__(self, walk: Walk, written: Collection[str], scratch: set[str], created: set[str]) -> None:
        self.trail, self.scratch, self.created = walk.trail, scratch, created
        self.delivered = {path for path in written if path not in scratch}
        self.packages = {part.strip("_") for path in self.delivered for part in _package_parts(path)}
        self.products = {self.trail.places.resolve(ran.cwd, ran.run.product) for ran in walk.runs if ran.run.product}
        self._first_build = min((ran.at for ran in walk.runs if ran.run.kind == "build"), default=None)
        self._producers = sorted(
            ran.at for ran in walk.runs if ran.run.kind not in ("tests", "hook") and ran.run.name not in ("diff", "cmp")
        )

    @cached_property
    def _only_data(self) -> bool:
        """Then no module that a script imports can be the work."""
        existing = self.trail.files.existing
        is_code = (roles.is_source(path) or roles.is_settings(path) or path in existing for path in self.delivered)
        return bool(self.delivered) and not any(is_code)

    def named_by(self, ran: Ran) -> list[str]:
        text = " ".join([ran.source or ran.run.source or "", *ran.run.arguments])
        return [path for path in self.delivered if path in ran.paths or is_named(path, text)]

    def made_by(self, ran: Ran) -> bool:
        saved = (self.trail.places.resolve(ran.cwd, path) for path, _ in ran.command.outputs)
        return "-out" in ran.run.arguments or not self.delivered.isdisjoint(saved)

    def was_built(self, ran: Ran) -> bool:
        """An executable that a compiler made, or one that is run after `make` and the like."""
        if ran.file is None or ran.file in self.products:
            return ran.file is not None
        name = roles.name_of(ran.file)
        after_build = self._first_build is not None and self._first_build < ran.at
        return after_build and "." not in name and not WRITING_NAME.search(name) and self._is_compiled

    @cached_property
    def _is_compiled(self) -> bool:
        return any(map(_COMPILED.search, self.delivered))

    def is_loaded_by(self, script: Script, depth: int = 0) -> bool:
        if self._only_data:
            return False
        files = self.trail.files
        # A helper's imports run whether or not it uses them.
        for module in script.imports if depth else script.imports - script.unused:
            top = roles.stem_of(module) if "/" in module else module.removeprefix("node:").partition(".")[0]
            helper = top + ".py" in self.scratch and (
                files.previous.get(top + ".py", [None])[-1] or files.now.get(top + ".py")
            )
            if files.is_outdated_copy(top + ".py"):
                continue
            if helper:
                if depth < 2 and self.is_loaded_by(read_script(helper.written, "python"), depth + 1):
                    return True
            elif (
                top not in LIBRARIES
                or top + ".py" in self.delivered
                or (top in self.packages and top not in sys.stdlib_module_names)
            ):
                return True
        return False

    def is_started_by(self, source: str) -> bool:
        words = set(re.findall(r"[A-Za-z][\w]+", source[:20_000]))
        names = self.packages - LIBRARIES | set(map(roles.stem_of, self.products))
        return bool(_LOCAL.search(source) or words & names or words & {"pytest", "unittest", "runtests"})

    def is_staged_by(self, ran: Ran, script: Script) -> bool:
        """Whether the script writes data merely to try a delivered program on it."""
        made = self.delivered.intersection(ran.wrote)
        programs = [path for path in self.delivered - made if roles.is_source(path)]
        starts = (
            roles.stem_of(p) in script.imports or (script.executes and is_named(p, ran.source or "")) for p in programs
        )
        return script.compares and not any(map(roles.is_source, made)) and any(starts)

    def is_tried_by(self, ran: Ran) -> bool:
        """Whether a known tool is pointed at it."""
        name = ran.run.name
        if name in ("diff", "cmp"):
            is_review = any(roles.is_source(path) or roles.is_leftover(path) or "patch" in path for path in ran.paths)
            return bool(self.delivered) and not is_review and (bool(self.named_by(ran)) or self._follows_a_run(ran))
        if name in _CLIENTS:
            return bool(_LOCAL.search(" ".join([*ran.run.arguments, ran.run.source or ""])))
        if name.startswith(_PROJECT_TOOLS):
            return bool(self.delivered)
        return bool(self.named_by(ran)) and not self.made_by(ran)

    def _follows_a_run(self, ran: Ran) -> bool:
        """Only what a program put out after the last change of code can tell of that code."""
        code = set(filter(roles.is_source, self.delivered))
        if not code:
            return True
        changes = (each.at for each in reversed(self.trail.changes) if each.at < ran.at and code & {*each.paths})
        return bisect_left(self._producers, next(changes, 0)) < bisect_left(self._producers, ran.at)

    def is_asked_for(self, program: str) -> bool:
        """Whether the task is about this program."""
        if len(program) < 3 or not (self.delivered or self._first_build):
            return False
        # An issue's text mentions many programs in passing.
        name = re.escape(program)
        pattern = rf"[`/ ]{name}(?:`| -)|/{name}\b" if self.trail.submission else rf"(?i)\b{name}\b"
        return bool(re.search(pattern, self.trail.goal))

    def is_own(self, path: str) -> bool:
        """Whether a script or a test, by its path or label, is one that the agent made and did not deliver."""
        files, modules = self.trail.files, path.split(".")
        candidates = [path, *("/".join(modules[:count]) + ".py" for count in range(1, len(modules) + 1))]
        if any(name in self.scratch or (name.startswith("/") and name in files.now) for name in candidates):
            return True
        # Django and unittest name tests by module, relative to some folder.
        tail = "/" + roles.name_of(path).replace(".", "/")
        return (
            any(tail + "/" in "/" + name.removesuffix(".py") + "/" for name in self.scratch)
            and not any(tail + "/" in "/" + name for name in self.trail.sights.existing())
            and tail not in ("/tests", "/test")
        )


def _package_parts(path: str) -> list[str]:
    folders = path.split("/")[:-1]
    return [part for part in (*folders[:2], roles.stem_of(path)) if part not in ("src", "lib", "tests", "docs", "")]
