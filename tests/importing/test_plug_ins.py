import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.importing.logs import mini, rows, save

MANUAL = (Path(__file__).parents[2] / "docs" / "importing.md").read_text()
EXAMPLE, PROJECT = (re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)[-1] for language in ("python", "toml"))
LOG = {"my_agent_version": 1, "prompt": "Fix it.", "answer": "Fixed. All tests pass."}
LOG["steps"] = [{"command": "echo x > a.py", "status": 0}, {"command": "pytest", "output": "1 failed", "status": 1}]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The manual's package, built and installed by pip into a folder of its own."""
    pytest.importorskip("hatchling", reason="builds the manual's plug-in")
    project, site = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("site")
    (project / "my_agent_format.py").write_text(EXAMPLE)
    (project / "pyproject.toml").write_text(PROJECT)
    install = ["install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", site, project]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return site


def test_the_manual_s_example_is_short_and_works_once_installed(cli, db, tmp_path, installed):
    path = save(tmp_path / "task-1.json", LOG)
    assert cli("import", db, path).returncode == 1
    assert cli("import", db, path, env=os.environ | {"PYTHONPATH": str(installed)}).returncode == 0
    assert [(row.source, row.task, row.verdict) for row in rows(db)] == [("my-agent", "task-1", "contradicted")]
    assert len(EXAMPLE.splitlines()) < 40


def test_a_broken_plug_in_is_named_and_stops_nothing(cli, db, tmp_path):
    (info := tmp_path / "site" / "broken-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[trajstore.formats]\nbroken = missing_module:FORMAT\n")
    path = save(tmp_path / "a.json", mini("ls"))
    account = json.loads(cli("import", db, path, "--json", env=os.environ | {"PYTHONPATH": str(info.parent)}).stdout)
    assert (account["imported"], "missing_module" in account["warnings"][0]) == (1, True)
