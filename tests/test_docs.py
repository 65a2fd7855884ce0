import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from docs.generate import ROOT, contexts, generated

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def test_generated_files_have_not_drifted():
    drifted = [path.name for path, text in generated().items() if path.read_text(encoding="utf-8") != text]
    assert not drifted, "run `make generate`"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path):
    """A page's `sh` and `python` blocks run in order, in one folder. `console` blocks need the reader's own files."""
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for language, code in EXAMPLE.findall(page.read_text()):
        command = ["bash", "-e", "-c", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", prose):
        headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text(), flags=re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_every_command_has_help_and_an_example():
    for context in contexts():
        assert context.command.help, context.command_path
        assert hasattr(context.command, "commands") or "Example" in context.get_help(), context.command_path


def test_the_reference_names_every_option_under_its_command():
    shared, *sections = generated()[ROOT / "docs/cli.md"].split("\n### `")
    commands = [context for context in contexts() if not isinstance(context.command, click.Group)]
    for context, section in zip(commands, sections, strict=True):
        assert f"trajstore {section}".startswith(context.command_path)
        for option in context.command.params:
            if isinstance(option, click.Option) and not option.hidden:
                assert max(option.opts, key=len) in f"{section} --json", context.command_path
                assert all(flag in section + shared for flag in option.opts + option.secondary_opts)
