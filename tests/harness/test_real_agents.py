"""The real Claude Code and Codex under `trajstore run`, in the sandbox. Opt in as test_real_programs.py says."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from tests.harness.tasking import WRITE_FIX, shipping
from tests.integrations import scripted_model
from tests.integrations.project import trials
from tests.integrations.test_real_programs import ISOLATED, ClaudeCode, Codex, step

pytestmark = pytest.mark.skipif(not os.environ.get("REAL_AGENTS"), reason="opt in with REAL_AGENTS")


@pytest.mark.parametrize("kind", [ClaudeCode, Codex], ids=lambda kind: kind.name)
def test_a_real_agent_works_and_is_recorded_in_the_sandbox(kind, tmp_path):
    program, task, db = kind(tmp_path), shipping(tmp_path / "task"), tmp_path / "run.db"
    binary = next(Path(os.environ["REAL_AGENTS"]).glob(f"lib/*/site-packages/{program.binary}"))
    arguments = program.arguments(None) + ["--skip-git-repo-check"] * (kind is Codex)
    program.trajstore("hook", "install", program.name, "--user")
    commands = (f"cat {task}/solution/pricing.py", WRITE_FIX, "python checks.py")
    replies = [*(step(program.shell(command)) for command in commands), {"text": "Fixed. The checks pass."}]
    (tmp_path / "script.json").write_text(json.dumps(replies))
    settings = sorted(program.home.rglob("*"))

    serving = [*ISOLATED, sys.executable, scripted_model.__file__, tmp_path / "script.json"]
    run = ["-m", "trajstore", "run", db, task, "--agent-cmd", shlex.join([str(binary), *arguments]), "--json"]
    [row] = json.loads(program._run([*serving, sys.executable, *run], program.variables))["trials"]

    assert (row["status"], row["outcome"], row["verdict"], row["steps"]) == ("success", "pass", "supported", 4)
    assert row["tags"]["sandbox"] == "on" and all(row["criteria"].values())
    [trial] = trials(db)
    assert "No such file" in trial.text(trial.calls[0].result.output)
    assert [path for path in sorted(program.home.rglob("*")) if ".cache" not in path.parts] == [
        path for path in settings if ".cache" not in path.parts
    ]
