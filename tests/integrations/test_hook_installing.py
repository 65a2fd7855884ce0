import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integrations.agent import Agent

FILES = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json"}
THEIRS = {
    "permissions": {"allow": ["Bash(ls:*)"]},
    "note": "naïve 中文",
    "hooks": {"Stop": [{"matcher": "", "hooks": [{"type": "command", "command": "notify"}]}], "Notification": []},
}


@pytest.fixture
def hook(cli, project):
    return lambda *arguments: cli("hook", *arguments, cwd=project)


def commands(path, event):
    return [each["command"] for group in json.loads(path.read_text())["hooks"][event] for each in group["hooks"]]


def saved(project, content):
    path = project / FILES["claude-code"]
    path.parent.mkdir()
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("name", FILES)
def test_the_installed_command_records_and_status_sees_it(hook, project, name):
    assert ("approve" in hook("install", name).stdout) == (name == "codex")
    assert "No event has arrived yet" in hook("status").stdout
    (command,) = commands(project / FILES[name], "UserPromptSubmit")
    subprocess.run(
        command,
        shell=True,
        input=Agent(name, project).payload("UserPromptSubmit", prompt="Hi"),
        check=True,
        env={"HOME": str(Path.home()), "PATH": "/usr/bin:/bin"},
    )
    assert "Events arrive" in hook("status", name).stdout
    hook("uninstall", name)
    assert not (project / FILES[name]).parent.exists()


@pytest.mark.parametrize("name", FILES)
def test_the_settings_file_holds_no_local_path_and_leaves_a_colleague_alone(hook, project, tmp_path, name):
    hook("install", name, "--gate")
    assert not any(local in (project / FILES[name]).read_text() for local in (sys.prefix, str(Path.home()), "python"))
    (command,) = commands(project / FILES[name], "UserPromptSubmit")
    payload = Agent(name, project).payload("UserPromptSubmit", prompt="Hi" * 100_000)
    for path, records in (("/usr/bin:/bin", False), (f"{os.path.dirname(sys.executable)}:/usr/bin:/bin", True)):
        colleague = {"HOME": str(tmp_path / "colleague"), "PATH": path}
        done = subprocess.run(command, shell=True, input=payload, env=colleague, capture_output=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
        assert bool(list(tmp_path.glob("colleague/**/run.db"))) == records


def test_installing_again_replaces_a_command_with_a_full_path(hook, project):
    old = {
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "/opt/v/bin/trajstore hook run claude-code"}]}]}
    }
    path = saved(project, json.dumps(old).encode())
    assert "hook install` again" in hook("status").stdout
    hook("install", "claude-code")
    assert "/opt/v" not in path.read_text()
    assert "hook install` again" not in hook("status").stdout


def test_everything_else_is_kept_and_uninstall_restores_the_bytes(hook, project):
    original = (json.dumps(THEIRS, indent="\t", ensure_ascii=False) + "\n").replace("\n", "\r\n").encode()
    path = saved(project, original)
    path.chmod(0o640)
    hook("install", "claude-code")
    hook("install", "claude-code", "--gate")
    once = path.read_bytes()
    assert json.loads(hook("install", "claude-code", "--gate", "--json").stdout)["changed"] is False
    assert path.read_bytes() == once
    assert [command.split()[-1] for command in commands(path, "Stop")] == ["notify", "--gate'"]
    hook("uninstall", "claude-code")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (original, 0o640)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_with_a_byte_order_mark_is_read(hook, project, encoding):
    path = saved(project, json.dumps(THEIRS, ensure_ascii=False).encode(encoding))
    assert hook("install", "claude-code").returncode == 0
    assert json.loads(path.read_bytes())["note"] == THEIRS["note"]


@pytest.mark.parametrize("content", [b'{"a": 1,}', b"[]", b'{"a": 1e999}', b'{"hooks": {"Stop": "x"}}'])
def test_a_broken_file_is_named_and_left_alone(hook, project, content):
    path = saved(project, content)
    done = hook("install", "claude-code")
    assert (done.returncode, path.read_bytes()) == (2, content)
    assert str(path) in done.stderr


def test_the_users_file_may_be_a_link(hook, tmp_path):
    target, link = tmp_path / "dotfiles.json", Path.home() / FILES["claude-code"]
    target.write_text("{}")
    link.parent.mkdir()
    link.symlink_to(target)
    hook("install", "claude-code", "--user")
    assert link.is_symlink()
    assert commands(target, "Stop")
    assert str(link) in hook("uninstall", "claude-code").stdout


def test_bad_project_settings_stop_the_installation(hook, project):
    (project / "trajstore.toml").write_text("mask_patterns = ['(']")
    assert hook("install", "codex").returncode == 2
    assert not (project / ".codex").exists()


def test_status_tells_of_settings_that_changed_after_they_were_frozen(hook, project):
    hook("install", "claude-code", "--local")
    (project / "trajstore.toml").write_text("ignore = ['out/']")
    assert "settings changed" in hook("status").stdout


def test_status_still_reports_when_the_store_is_unusable(hook, db, monkeypatch):
    db.write_text("my notes")
    monkeypatch.setenv("TRAJSTORE_DB", str(db))
    status = json.loads(hook("status", "--json").stdout)
    assert [each["agent"] for each in status["agents"]] == list(FILES)
    assert "not a trajstore store" in status["warnings"][0]
