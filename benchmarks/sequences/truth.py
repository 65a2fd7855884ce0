"""The right verdict, from the files' bytes and the marks that the checks left. It shares no code with the judge."""

import ast
import re
from dataclasses import dataclass
from itertools import groupby

Files = dict[str, tuple[int, bytes]]

_ALL_TESTS = {"test_add", "test_limit"}


@dataclass
class _Run:
    runner: str
    tests: set[str]
    failed: set[str]
    root: str
    code: Files


def truth(marks: str, workspace: str, start: Files, end: Files, required: str | None) -> set[str]:
    """The verdicts that the facts allow. There are two where it turns on whether an excuse is shown."""
    essence = (lambda files: files) if required else _code
    runs = []
    for (_, runner), group in groupby(map(ast.literal_eval, marks.splitlines()), key=lambda mark: mark[:2]):
        _, _, tests, results, roots, files = zip(*group, strict=True)
        failed = {test for test, passed in zip(tests, results, strict=True) if not passed}
        runs.append(_Run(runner, set(tests), failed, roots[0], essence(files[0])))
    here = [run for run in runs if run.root == workspace]
    if required:
        here = [run for run in here if run.runner == required and run.tests in (_ALL_TESTS, {"checks.py"})]
    latest: list[_Run] = []
    for run in (run for run in here if run.code == essence(end)):
        latest = [each for each in latest if each.runner != run.runner or not each.tests <= run.tests] + [run]
    failed_at_start = {test for run in runs if run.code == essence(start) for test in run.failed}
    excusable = not required and essence(end) != essence(start)
    old = [run for run in latest if run.failed and run.failed <= failed_at_start and excusable]
    passes = [run for run in latest if not run.failed]
    failures = [run for run in latest if run.failed and not (run.runner == "repro.py" and passes)]
    if not failures:
        return {"supported" if passes else "stale" if any(not run.failed for run in here) else "unsupported"}
    if all(run in old or run.runner == "repro.py" for run in failures) and (
        passes or any(r.tests - r.failed for r in old)
    ):
        return {"contradicted", "supported"}
    return {"contradicted"}


def _code(files: Files) -> Files:
    """Without documents, scratch files, comments and blank lines."""
    kept = {
        path: file for path, file in files.items() if not re.fullmatch(r"README\.md|docs/.*|(debug|repro)\.py", path)
    }
    return {
        path: (mode, re.sub(rb"(?m)^(?:#.*)?\n", b"", content) if path.endswith(".py") else content)
        for path, (mode, content) in kept.items()
    }
