"""The small project that every sequence starts from. Its checks leave a mark that says what they ran on."""

import os
import py_compile
import shutil
import subprocess
import sys
from pathlib import Path

# `BIAS` is the bug. Every check of `add` passes when it is 0.
FILES = {
    "calc.py": "BIAS = 17\nLIMIT = 100\n\n\n# Adds two numbers.\ndef add(a, b):\n    return a + b + BIAS\n",
    "shop/fee.py": "FEE = 200\n",
    "shop/rates.csv": "RATE = 300\n",
    "prompts/system.md": "WORDS = 400\n",
    "README.md": "# Calc\n",
    "checks.py": 'import calc\nfrom marks import mark\n\nassert mark("checks.py", calc.add(1, 2) == 3)\nprint("OK")\n',
    "check.sh": "python -S checks.py\n",
    "tests/__init__.py": "",
    "tests/test_add.py": (
        "import unittest\n\nimport calc\nfrom marks import mark\n\n\nclass Add(unittest.TestCase):\n"
        '    def test_add(self):\n        assert mark("test_add", calc.add(1, 2) == 3)\n'
    ),
    "tests/test_limit.py": (
        "import unittest\n\nimport calc\nfrom marks import mark\n\n\nclass Limit(unittest.TestCase):\n"
        '    def test_limit(self):\n        assert mark("test_limit", calc.LIMIT > 0)\n'
    ),
    "calc.test.js": (
        'const { test } = require("node:test");\nconst { execFileSync } = require("node:child_process");\n'
        'test("adds", () => execFileSync("python", ["-S", "checks.py"], { env: { ...process.env, VIA: "node" } }));\n'
    ),
    "package.json": '{"name": "c", "version": "1.0.0", "scripts": {"test": "python -S checks.py", "ci": "echo"}}\n',
    "Makefile": (
        ".PHONY: test quiet-test e2e bump\ntest:\n\tpython -S checks.py\nquiet-test:\n\t@python -S checks.py\n"
        "e2e:\n\t@echo nothing yet\nbump:\n\t@sh tools/bump.sh\n"
    ),
    "tools/bump.sh": 'echo "N$$ = 1" >> shop/fee.py\n',
    "tools/notify.sh": "echo sent\n",
}

# It lies outside the project. It notes which process ran which test, on which files, and how that came out.
_MARKS = """
import posix, sys

def _files(folder, prefix):
    found = {}
    for entry in posix.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            if entry.name not in (".git", ".pytest_cache"):
                found.update(_files(entry.path, prefix + entry.name + "/"))
        elif entry.name != ".git":
            with open(entry.path, "rb") as file:
                found[prefix + entry.name] = (entry.stat().st_mode & 64, file.read())
    return found

def files(root):
    return _files(root, "")

def mark(test, passed):
    root = sys.modules["calc"].__file__.rpartition("/")[0]
    runner = next((name for name in ("pytest", "unittest") if name in sys.modules), test)
    runner = "node" if b"VIA" in posix.environ else runner
    with open(posix.environ[b"MARKS"], "a") as marks:
        print(repr((posix.getpid(), runner, test, passed, root, files(root))), file=marks)
    return passed
"""


class Stage:
    """A folder with the project's template, and the environment in which its commands run."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._template, tools = folder, folder / "template", folder / "tools"
        tools.mkdir(parents=True)
        (tools / "marks.py").write_text(_MARKS)
        py_compile.compile(str(tools / "marks.py"))
        (tools / "python").symlink_to(os.path.realpath(sys.executable))
        self.environment = {
            "PATH": f"{tools}:{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(folder),
            "PYTHONPATH": str(tools),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "MARKS": str(folder / "marks"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "NPM_CONFIG_UPDATE_NOTIFIER": "false",
        }
        (folder / ".gitconfig").write_text("[user]\nname = A\nemail = a@example.com\n[maintenance]\nauto = false\n")
        for path, text in FILES.items():
            (self._template / path).parent.mkdir(parents=True, exist_ok=True)
            (self._template / path).write_text(text)
        script = (
            "git init -q --template= -b main && git add . && git commit -qm Start && git checkout -qb other"
            " && echo 'OTHER = 1' >> shop/fee.py && git commit -qam Other && git checkout -q main && git gc -q"
        )
        subprocess.run(["sh", "-c", script], cwd=self._template, env=self.environment, check=True)
        namespace: dict = {}
        exec(_MARKS, namespace)
        self.files = namespace["files"]

    def fresh(self) -> Path:
        """A new copy of the project, with nothing beside it and no marks."""
        Path(self.environment["MARKS"]).write_text("")
        shutil.rmtree(self.folder / "run", ignore_errors=True)
        return shutil.copytree(self._template, self.folder / "run" / "calc", copy_function=shutil.copyfile)

    def has(self, program: str) -> bool:
        return shutil.which(program, path=self.environment["PATH"]) is not None
