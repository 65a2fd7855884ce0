"""Where agents keep their logs on this machine."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from trajstore.importing.discovery import Place

_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
_REMOTE_EDITORS = (".vscode-server", ".cursor-server")
_CLINE_EXTENSION = "User/globalStorage/saoudrizwan.claude-dev"
_CLINE_TASKS = ("tasks/*/api_conversation_history.json", "tasks/*/ui_messages.json")


def local_places() -> list[Place]:
    """Those that exist. The patterns leave out the agents' settings and credentials."""
    found = {(place.folder.resolve(), place.patterns): place for place in _places() if place.folder.is_dir()}
    return list(found.values())


def _folder(variable: str, default: Path) -> Path:
    return Path(given).expanduser() if (given := os.environ.get(variable, "").strip()) else default


def _places() -> Iterator[Place]:
    home = Path.home()
    config, data = _folder("XDG_CONFIG_HOME", home / ".config"), _folder("XDG_DATA_HOME", home / ".local/share")
    for default in (home / ".claude", config / "claude"):
        yield Place("Claude Code", _folder("CLAUDE_CONFIG_DIR", default) / "projects", ("**/*.jsonl",))
    codex = ("sessions/**/*.jsonl*", "archived_sessions/**/*.jsonl*")
    yield Place("Codex", _folder("CODEX_HOME", home / ".codex"), codex)
    yield Place("Gemini CLI", _folder("GEMINI_CLI_HOME", home) / ".gemini/tmp", ("*/chats/**/*.json*",))
    qwen = _folder("QWEN_RUNTIME_DIR", _folder("QWEN_HOME", home / ".qwen"))
    yield Place("Qwen Code", qwen, ("projects/**/*.jsonl", "tmp/*/chats/*.json"))
    yield Place("OpenCode", data / "opencode", ("opencode*.db", "storage/session/*/*.json"))
    if os.path.isabs(database := os.environ.get("OPENCODE_DB", "")):
        yield Place("OpenCode", Path(database).parent, (Path(database).name,))
    yield Place("Cursor", home / ".cursor/projects", ("*/agent-transcripts/**/*.jsonl",))
    copilot = ("*/events.jsonl", "*/*/events.jsonl", "session-state/*.jsonl")
    yield Place("GitHub Copilot", _folder("COPILOT_HOME", home / ".copilot"), copilot)
    pi = _folder("PI_CODING_AGENT_DIR", home / ".pi/agent") / "sessions"
    yield Place("Pi", _folder("PI_CODING_AGENT_SESSION_DIR", pi), ("**/*.jsonl",))
    openclaw = _folder("OPENCLAW_STATE_DIR", _folder("OPENCLAW_HOME", home) / ".openclaw")
    yield Place("OpenClaw", openclaw / "agents", ("*/sessions/*.jsonl",))
    cline = _folder("CLINE_DATA_DIR", _folder("CLINE_DIR", home / ".cline") / "data")
    yield Place("Cline", cline, _CLINE_TASKS)
    yield Place("Cline", _folder("CLINE_SESSION_DATA_DIR", cline / "sessions"), ("**/*.messages.json",))
    settings = home / "Library/Application Support" if sys.platform == "darwin" else config
    for editor in (*(settings / name for name in _EDITORS), *(home / name / "data" for name in _REMOTE_EDITORS)):
        yield Place("Cline", editor / _CLINE_EXTENSION, _CLINE_TASKS)
    yield Place("Amp", data / "amp/threads", ("T-*.json",))
    openhands = ("conversations/*/base_state.json", "conversations/*/events/*.json", "sessions/*/events/*.json")
    yield Place("OpenHands", _folder("OPENHANDS_PERSISTENCE_DIR", home / ".openhands"), openhands)
    yield Place("mini-swe-agent", _folder("MSWEA_GLOBAL_CONFIG_DIR", settings / "mini-swe-agent"), ("*.traj.json",))
