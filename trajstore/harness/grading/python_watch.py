"""Notes whether each Python process of a grader reached its own end. Copied into place as `sitecustomize.py`.

It runs in the task's interpreter, so it uses only the standard library of Python 3.8. An exit status of 0 cannot tell
the grader's end from an `exit` in the code under test; a traceback can. So this module runs the main program itself,
from the audit event that announces it.
"""

from __future__ import annotations

import atexit
import os
import sys

_LOADED = set(sys.modules)

import linecache  # noqa: E402
import re  # noqa: E402
from types import FrameType, FunctionType, ModuleType  # noqa: E402
from typing import Any, NoReturn  # noqa: E402

_FOLDER = os.path.dirname(__file__)
_RUN_EVENTS = ("cpython.run_file", "cpython.run_module", "cpython.run_command", "cpython.run_stdin")
_TEST_PROGRAM = r"(^|[._-])((py|unit|doc|nose|run)?tests?|checks?|grader?|nose2|coverage)([._-]|$)"
_TESTS_SOMETHING = r"assert|(?s:(?=.*(exit|raise)).*(==|!=|\bif\b|\bnot\b))"
_TEST_LIBRARY = r"(unittest|doctest|_?pytest|numpy\.testing|pandas\._?testing)(\.|$)"
_DECIDING_HOOK = r"pytest_(runtest_|runtestloop|pyfunc_call|report_teststatus|sessionfinish|collection_modifyitems)"


def _listed(name: str) -> set[str]:
    with open(os.path.join(_FOLDER, name), "rb") as file:
        return {os.path.realpath(os.fsdecode(path)) for path in file.read().split(b"\0") if path}


def _patched() -> set[str]:
    """The answer's own hooks for pytest, and the names in test libraries that it replaced."""
    answer, here = _listed("answer"), os.environ.get("TRAJSTORE_WORKSPACE", "\0")
    found: set[str] = set()
    for name, module in list(sys.modules.items()):
        # Plain look-ups only: an attribute could load a lazy module, or run the answer's code.
        names = object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
        file = str(names.get("__file__"))
        if file.startswith(here + "/"):
            hooks = [key for key in list(names) if re.match(_DECIDING_HOOK, key)]
            found.update(hooks if hooks and os.path.realpath(file) in _listed("no-plugins") else ())
        elif re.match(_TEST_LIBRARY, name):
            classes = [vars(each) for each in list(names.values()) if issubclass(type(each), type)]
            for key, value in (item for members in (names, *classes) for item in list(members.items())):
                if type(value) is FunctionType and value.__code__.co_filename in answer:
                    found.add(key)
    case = sys.modules.get("unittest.case")
    for key, value in vars(getattr(case, "TestCase", object)).items():
        if key.startswith("assert") and getattr(value, "__module__", "") == "builtins":
            found.add(key)
    return found


class _Watch:
    def __init__(self) -> None:
        self.pid = os.getpid()
        self.begun = self.ended_early = False
        self.main_file = ""
        self.real_exit, self.print_error = os._exit, sys.__excepthook__

    def __call__(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self.begun or event not in _RUN_EVENTS or (event == "cpython.run_stdin" and os.isatty(0)):
            return
        self.begun = True
        kind = event.rpartition("_")[2]
        program = sys.stdin.read() if kind == "stdin" else arguments[0]
        if kind == "file" and (program.endswith(".pyc") or not os.path.isfile(program)):
            return
        if self._is_a_test(kind, program):
            self._note("began")
            # The first to be registered runs last, after any handler of the answer's.
            atexit.register(self._note_end)
            os._exit = self._exit_at_once
        elif kind != "stdin":
            return
        try:
            self._run(kind, program)
        except SystemExit as leaving:
            self.ended_early = not leaving.code and not self._is_own_exit(leaving.__traceback__)
            raise
        except BaseException as error:
            stack = error.__traceback__
            while stack and stack.tb_frame.f_code.co_filename == __file__:
                stack = stack.tb_next
            # Not through sys.excepthook, which the answer may have replaced.
            self.print_error(type(error), error.with_traceback(stack), stack)
            raise SystemExit(1) from None
        raise SystemExit(0)

    def _is_a_test(self, kind: str, program: str) -> bool:
        """The grader may also start the answer as a program, which exits as it likes."""
        if os.environ.pop("TRAJSTORE_IS_GRADER", ""):
            return True
        if kind in ("command", "stdin"):
            return bool(re.search(_TESTS_SOMETHING, program))
        module = program.replace(".", "/")
        for name in [program] if kind == "file" else [f"{module}.py", f"{module}/__main__.py"]:
            if os.path.realpath(name) in _listed("hidden") | _listed("answer"):
                return os.path.realpath(name) in _listed("hidden")
        return bool(re.search(_TEST_PROGRAM, os.path.basename(program)))

    def _run(self, kind: str, program: str) -> None:
        if kind == "module":
            import runpy

            runpy._run_module_as_main(program, program != "__main__")  # type: ignore[attr-defined]
            return
        names = sys.modules["__main__"].__dict__
        if kind == "file":
            self.main_file = names["__file__"] = program
            with open(program, "rb") as file:
                code = compile(file.read(), program, "exec", dont_inherit=True)
        else:
            self.main_file = "<main>"
            linecache.cache["<main>"] = (len(program), None, program.splitlines(True), "<main>")
            code = compile(program, "<main>", "exec", dont_inherit=True)
        exec(code, names)

    def _is_own_exit(self, stack: Any) -> bool:
        places = []
        while stack:
            places.append((stack.tb_frame.f_code.co_filename, stack.tb_lineno))
            stack = stack.tb_next
        return self._is_own(places)

    def _is_own(self, places: list[tuple[str, int]]) -> bool:
        """Outermost first. The last line must ask for the exit: an answer can hand out `sys.exit` as its function."""
        answer = _listed("answer")
        for name, _ in places:
            made_up = name.startswith("<") and not name.startswith("<frozen ")
            if name != self.main_file and (made_up or os.path.realpath(name) in answer):
                return False
        line = linecache.getline(*places[-1]) if places else "none"
        return not line or bool(re.search("(?i)exit|quit|raise", line))

    def _exit_at_once(self, status: int) -> NoReturn:
        places: list[tuple[str, int]] = []
        frame: FrameType | None = sys._getframe().f_back
        while frame:
            places.insert(0, (frame.f_code.co_filename, frame.f_lineno))
            frame = frame.f_back
        self.ended_early = not status and not self._is_own(places)
        self._note_end()
        self.real_exit(status)

    def _note_end(self) -> None:
        if not self.ended_early:
            self._note(" ".join(["ended", *(f"patched:{name}" for name in _patched())]))

    def _note(self, word: str) -> None:
        # A forked child is no process of the grader's own.
        if os.getpid() == self.pid:
            with open(os.path.join(_FOLDER, "notes"), "a") as notes:
                notes.write(word + "\n")

    # Lets coverage and debuggers trace the program.
    __cantrace__ = True


if __name__ == "sitecustomize" and hasattr(sys, "addaudithook"):
    sys.addaudithook(_Watch())
    # The answer may have a module of such a name, as `token`, and the grader must get that one.
    for _name in set(sys.modules) - _LOADED:
        del sys.modules[_name]
