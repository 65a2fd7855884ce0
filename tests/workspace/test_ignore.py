import subprocess

import pytest

from trajstore.workspace.ignore import freeze_rules
from trajstore.workspace.scanning import revision_on_disk

FILES = [
    *("a.py", "a.log", "keep.log", "b1.txt", "bx.txt", "#x", "with space", "build/out", "build/deep/out"),
    *("src/a.py", "src/a.log", "src/build", "src/gen/x.py", "src/gen/deep/y.py", "docs/src/a.py", "docs/a.md"),
]


def git(folder, *args):
    return subprocess.run(["git", *args], cwd=folder, check=True, capture_output=True, text=True).stdout


def make(folder, root_rules, nested_rules=""):
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    (folder / ".gitignore").write_bytes(root_rules.encode())
    (folder / "src/.gitignore").write_text(nested_rules)
    git(folder, "init", "-q")


def ours(folder, own=()):
    return set(revision_on_disk(str(folder), freeze_rules(str(folder), own), {})[1])


def gits(folder):
    return set(git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1])


@pytest.mark.parametrize(
    ("root", "nested"),
    [
        ("*.log\n!keep.log\n# a.py\n", ""),
        ("\ufeffbuild/\r\n*.md  \r\n", ""),
        ("/src/a.py\nbuild\n", ""),
        ("*\n!*/\n!*.py\n", ""),
        ("src/**\n!src/gen/\n!src/gen/x.py\n", ""),
        ("**/deep\nsrc/**/x.py\n", ""),
        ("b[0-9].txt\n?.py\n\\#x\nwith\\ space\n", ""),
        ("b[!0-9].txt\n[\n[z-a]\ns**c\n", ""),
        ("build/*\n!build/out\n", ""),
        ("*.log\n", "!a.log\n/a.py\ny.py\n"),
        ("src/gen/\n", "!gen/x.py\n"),
    ],
)
def test_the_same_files_as_git(tmp_path, root, nested):
    make(tmp_path, root, nested)
    assert ours(tmp_path) == gits(tmp_path)


def test_a_tracked_file_counts_even_in_an_ignored_folder(tmp_path):
    make(tmp_path, "build/\n*.log\n")
    git(tmp_path, "add", "--force", "build/deep/out", "a.log")
    assert ours(tmp_path) == gits(tmp_path) >= {"build/deep/out", "a.log"}


def test_the_projects_own_rules_come_last(tmp_path):
    make(tmp_path, "*.log\n")
    assert ours(tmp_path, ["docs/", "!a.log"]) == gits(tmp_path) - {"docs/a.md", "docs/src/a.py"} | {
        "a.log",
        "src/a.log",
    }
