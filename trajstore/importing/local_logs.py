"""Where agents keep their logs on this machine."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from trajstore.importing.discovery import LogFolder

_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
_REMOTE_EDITORS = (".vscode-server", ".cursor-server")
_CLINE_EXTENSION = "User/globalStorage/saoudrizwan.claude-dev"
_CLINE_TASKS = ("tasks/*/api_conversation_history.json", "tasks/*/ui_messages.json")


def local_places() -> list[LogFolder]:
    """Those that exist. The patterns leave out the agents' settings and credentials."""
    found = {(place.folder.resolve(), place.patterns): place for place in _places() if place.folder.is_dir()}
    return list(found.values())


def _folder(variable: str, default: Path) -> Path:
    return Path(given).expanduser() if (given := os.environ.get(variable, "").strip()) else default


def _places() -> Iterator[LogFolder]:
    home = Path.home()
    config, data = _folder("XDG_CONFIG_HOME", home / ".config"), _folder("XDG_DATA_HOME", home / ".local/share")
    for default in (home / ".claude", config / "claude"):
        yield LogFolder("Claude Code", _folder("CLAUDE_CONFIG_DIR", default) / "projects", ("**/*.jsonl",))
    codex = ("sessions/**/*.jsonl*", "archived_sessions/**/*.jsonl*")
    yield LogFolder("Codex", _folder("CODEX_HOME", home / ".codex"), codex)
    yield LogFolder("Gemini CLI", _folder("GEMINI_CLI_HOME", home) / ".gemini/tmp", ("*/chats/**/*.json*",))
    qwen = _folder("QWEN_RUNTIME_DIR", _folder("QWEN_HOME", home / ".qwen"))
    yield LogFolder("Qwen Code", qwen, ("projects/**/*.jsonl", "tmp/*/chats/*.json"))
    yield LogFolder("OpenCode", data / "opencode", ("opencode*.db", "storage/session/*/*.json"))
    if os.path.isabs(database := os.environ.get("OPENCODE_DB", "")):
        yield LogFolder("OpenCode", Path(database).parent, (Path(database).name,))
    yield LogFolder("Cursor", home / ".cursor/projects", ("*/agent-transcripts/**/*.jsonl",))
    copilot = ("*/events.jsonl", "*/*/events.jsonl", "session-state/*.jsonl")
    yield LogFolder("GitHub Copilot", _folder("COPILOT_HOME", home / ".copilot"), copilot)
    pi = _folder("PI_CODING_AGENT_DIR", home / ".pi/agent") / "sessions"
    yield LogFolder("Pi", _folder("PI_CODING_AGENT_SESSION_DIR", pi), ("**/*.jsonl",))
    openclaw = _folder("OPENCLAW_STATE_DIR", _folder("OPENCLAW_HOME", home) / ".openclaw")
    yield LogFolder("OpenClaw", openclaw / "agents", ("*/sessions/*.jsonl",))
    cline = _folder("CLINE_DATA_DIR", _folder("CLINE_DIR", home / ".cline") / "data")
    yield LogFolder("Cline", cline, _CLINE_TASKS)
    yield LogFolder("Cline", _folder("CLINE_SESSION_DATA_DIR", cline / "sessions"), ("**/*.messages.json",))
    settings = home / "Library/Application Support" if sys.platform == "darwin" else config
    for editor in (*(settings / name for name in _EDITORS), *(home / name / "data" for name in _REMOTE_EDITORS)):
        yield LogFolder("Cline", editor / _CLINE_EXTENSION, _CLINE_TASKS)
    yield LogFolder("Amp", data / "amp/threads", ("T-*.json",))
    openhands = ("conversations/*/base_state.json", "conversations/*/events/*.json", "sessions/*/events/*.json")
    yield LogFolder("OpenHands", _folder("OPENHANDS_PERSISTENCE_DIR", home / ".openhands"), openhands)
    yield LogFolder("mini-swe-agent", _folder("MSWEA_GLOBAL_CONFIG_DIR", settings / "mini-swe-agent"), ("*.traj.json",))
