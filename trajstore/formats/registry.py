"""The formats that can be imported. Each is a module here that ends in `FORMAT = Format(...)`."""

from functools import cache
from importlib import import_module

from trajstore.formats.builder.contract import Format, Log

# name -> module, in the order of detection. Several formats hold a list of chat messages, so `chat` comes late.
MODULES = {
    "inspect": "inspect.eval_logs",
    "atif": "atif",
    "tau-bench": "tau_bench",
    "who-and-when": "who_and_when",
    "swe-agent": "swe_agent.traj_files",
    "openhands": "openhands.containers",
    "codex": "codex.rollouts",
    "gemini-cli": "gemini_cli",
    "otel": "otel.traces",
    "harbor": "harbor",
    "mini-swe-agent": "mini_swe_agent",
    "claude-code": "claude_code.sessions",
    "swe-bench": "swe_bench",
    "chat": "chat",
    "grades": "grades",
}


@cache
def format_named(name: str) -> Format:
    found: Format = import_module(f"{__package__}.{MODULES[name]}").FORMAT
    return found


def detect_format(log: Log) -> Format | None:
    return next((found for found in map(format_named, MODULES) if found.detect(log)), None)
