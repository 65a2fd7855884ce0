"""The real Claude Code and Codex against a scripted model, in a network namespace that has only loopback.

Opt in by naming an environment that holds them:

    python -m venv /tmp/agents && /tmp/agents/bin/pip install --no-deps claude-agent-sdk openai-codex-cli-bin
    REAL_AGENTS=/tmp/agents pytest tests/integrations/test_real_programs.py
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integrations import scripted_model
from tests.integrations.project import CHECK, FIX, REWORK, add_worktree, commit, make_project, printed, trials

pytestmark = pytest.mark.skipif(not os.environ.get("REAL_AGENTS"), reason="opt in with REAL_AGENTS; see this file")

ADDRESS = f"http://127.0.0.1:{scripted_model.PORT}"
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


class Program:
    def __init__(self, folder):
        self.folder, self.project, self.home = folder, make_project(folder / "project"), folder / "own-home"
        (self.home / ".codex").mkdir(parents=True)
        self.environment = {"HOME": str(self.home), "PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"}
        self.db = json.loads(self.trajstore("hook", "install", self.name, "--gate", "--json"))["store"]

    def trajstore(self, *arguments):
        return self._run([sys.executable, "-m", "trajstore", *arguments], {})

    def talk(self, *replies, resume=None):
        script = self.folder / "script.json"
        script.write_text(json.dumps([{"text": each} if isinstance(each, str) else each for each in replies]))
        program = next(Path(os.environ["REAL_AGENTS"]).glob(f"lib/*/site-packages/{self.binary}"))
        serving = [*ISOLATED, sys.executable, scripted_model.__file__, script]
        return self._run([*serving, program, *self.arguments(resume)], self.variables)

    def _run(self, command, variables):
        environment = self.environment | variables
        done = subprocess.run(command, cwd=self.project, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


def step(*calls):
    return {"text": "Working.", "calls": calls}


class ClaudeCode(Program):
    name, binary, transcripts = "claude-code", "claude_agent_sdk/_bundled/claude", ".claude/projects"

    @property
    def variables(self):
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "0"}
        return {"ANTHROPIC_BASE_URL": ADDRESS, "ANTHROPIC_API_KEY": "scripted", **quiet}

    def arguments(self, resume):
        options = ["--model", "claude-sonnet-4-5", "--allowedTools", "Bash,Read,Edit,Agent,EnterWorktree"]
        return ["-p", "Fix add().", *options, *(["--resume", resume] if resume else [])]

    def shell(self, command):
        return "Bash", {"command": command}

    def edit(self, old, new):
        return "Edit", {"file_path": str(self.project / "calc.py"), "old_string": old, "new_string": new}

    def read(self):
        return "Read", {"file_path": str(self.project / "calc.py")}


class Codex(Program):
    name, binary, transcripts = "codex", "codex_cli_bin/bin/codex", ".codex/sessions"

    @property
    def variables(self):
        return {}

    def arguments(self, resume):
        (self.home / ".codex" / "config.toml").write_text(
            'model = "gpt-5.5"\nmodel_provider = "scripted"\nsandbox_mode = "danger-full-access"\n'
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{ADDRESS}/v1"\nwire_api = "responses"\n'
            f'[projects."{self.project}"]\ntrust_level = "trusted"\n'
        )
        return ["exec", "--dangerously-bypass-hook-trust", *(["resume", resume] if resume else []), "Fix add()."]

    def shell(self, command):
        return "exec_command", {"cmd": command}

    def edit(self, old, new):
        hunk = f"@@\n-    return {old}\n+    return {new}\n"
        return "apply_patch", f"*** Begin Patch\n*** Update File: calc.py\n{hunk}*** End Patch\n"

    def read(self):
        return self.shell("cat calc.py")


@pytest.fixture(params=[ClaudeCode, Codex], ids=lambda kind: kind.name)
def program(request, tmp_path):
    return request.param(tmp_path)


def test_a_stale_claim_is_blocked_and_then_backed(program):
    replies = [
        step(program.read(), program.shell(CHECK)),
        step(program.edit("no such text", "a + b")),
        step(program.edit("a - b", "a + b")),
        step(program.shell(CHECK)),
        step(program.shell(REWORK)),
        "Fixed. All tests pass.",
        step(program.shell(CHECK)),
        "Fixed, and the tests pass again.",
    ]
    assert replies[-1] in program.talk(*replies)

    last_request = (program.folder / "requests.jsonl").read_text().splitlines()[-1]
    assert f"Changed: calc.py. Run `{CHECK}` now" in last_request
    (trial,) = trials(program.db)
    assert [(notice.topic, notice.detail) for notice in trial.notices] == [("gate_blocked", "stale")]
    verified = printed("verify", program.db)
    assert (verified["ok"], verified["trials"][0]["verdict"], verified["trials"][0]["basis"]) == (
        True,
        "supported",
        "hashed",
    )
    (row,) = printed("ls", program.db)
    assert (row["steps"], row["tool_calls"], row["status"]) == (8, 7, "completed")
    assert (row["tokens_in"], row["tokens_out"]) == (8 * scripted_model.TOKENS_IN, 8 * scripted_model.TOKENS_OUT)
    assert printed("import", program.db, program.home / program.transcripts)["imported"] == 0
    assert "Events arrive" in program.trajstore("hook", "status", program.name)


def test_a_resumed_conversation_keeps_its_evidence(program):
    program.talk(step(program.read()), step(program.edit("a - b", "a + b")), step(program.shell(CHECK)), "Fixed.")
    program.talk("Yes, it is fixed and the tests pass.", resume=trials(program.db)[0].started.session)

    first, second = trials(program.db)
    assert second.started.continues == first.id
    assert [each["verdict"] for each in printed("verify", program.db)["trials"]] == ["supported", "supported"]
    tokens = {row["trial"]: row["tokens_in"] for row in printed("ls", program.db)}
    assert tokens == {first.id: 4 * scripted_model.TOKENS_IN, second.id: scripted_model.TOKENS_IN}


def test_an_agent_that_is_killed_leaves_an_incomplete_trial(program):
    program.talk(step(program.shell(FIX)), {"kill": True})

    (trial,) = trials(program.db)
    assert (trial.ended, [change.path for change in trial.snapshots[-1].changes]) == (None, ["calc.py"])
    assert printed("verify", program.db)["trials"][0]["violations"] == ["incomplete"]


def test_a_claude_code_subagent_is_recorded_under_its_call(tmp_path):
    program = ClaudeCode(tmp_path)
    task = {"description": "Fix", "prompt": "Fix it.", "subagent_type": "general-purpose", "run_in_background": False}
    work = [step(program.read()), step(program.edit("a - b", "a + b")), step(program.shell(CHECK)), "It passes."]
    program.talk(step(("Agent", task)), *work, "Fixed; the tests pass.")

    (trial,) = trials(program.db)
    assert [each.decision.parent for each in trial.steps] == [None, *[trial.calls[0].call.id] * 4, None]
    assert printed("verify", program.db)["trials"][0]["verdict"] == "supported"


def test_a_codex_command_that_outlasts_its_wait_is_closed(tmp_path):
    program = Codex(tmp_path)
    slow = "exec_command", {"cmd": f"sleep 1; {CHECK}", "yield_time_ms": 250}
    program.talk(step(program.edit("a - b", "a + b")), step(slow), step(program.shell("sleep 4")), "Fixed.")

    (trial,) = trials(program.db)
    assert [call.result.exit_code for call in trial.calls[1:]] == [0, 0]
    assert printed("verify", program.db)["trials"][0]["verdict"] == "supported"


def verdicts(program):
    judged = {each["trial"]: each["verdict"] for each in printed("verify", program.db)["trials"]}
    return {Path(trial.started.workspace).name: judged[trial.id] for trial in trials(program.db)}


def test_a_check_in_another_worktree_does_not_open_the_gate(program):
    there = add_worktree(program.project, "../feature")

    def in_worktree(command):
        if program.name == "codex":
            return step(("exec_command", {"cmd": command, "workdir": str(there)}))
        return step(program.shell(f"cd {there} && {command}"))

    work = [step(program.shell(FIX)), in_worktree(FIX), in_worktree(CHECK), "Fixed. All tests pass."]
    program.talk(*work, step(program.shell(CHECK)), "Fixed in both, and the tests pass.")

    assert [[notice.topic for notice in trial.notices] for trial in trials(program.db)] == [["gate_blocked"], []]
    assert verdicts(program) == {"project": "supported", "feature": "supported"}
    assert sum(row["tokens_in"] for row in printed("ls", program.db)) == 6 * scripted_model.TOKENS_IN


def test_claude_code_is_followed_into_the_worktree_that_it_enters(tmp_path):
    program = ClaudeCode(tmp_path)
    commit(program.project)
    work = [step(program.shell(FIX)), "Fixed. All tests pass.", step(program.shell(CHECK)), "Fixed; the tests pass."]
    program.talk(step(("EnterWorktree", {"name": "feature"})), *work)

    assert [notice.detail for notice in trials(program.db)[1].notices] == ["unsupported"]
    assert verdicts(program) == {"project": "no_claim", "feature": "supported"}


@pytest.mark.parametrize(("change", "verdict"), [(FIX, "supported"), ("sed -i 's/-/*/' calc.py", "contradicted")])
def test_a_check_that_claude_code_runs_in_the_background_counts_once_it_ends(tmp_path, change, verdict):
    program = ClaudeCode(tmp_path)
    later = "Bash", {"command": f"sleep 2; {CHECK}", "run_in_background": True}
    program.talk(step(program.shell(change)), step(later), "Shall I wait?", *["Fixed. All tests pass."] * 4)
    assert verdicts(program) == {"project": verdict}
