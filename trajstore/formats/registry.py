"""The formats that can be imported: ours, each a module that ends in `FORMAT = Format(...)`, and those of plug-ins."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from trajstore.base.entry_points import entry_points
from trajstore.base.errors import TrajstoreError
from trajstore.formats.builder.contract import Format, Log, LogError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "trajstore.formats"

# name -> module, in the order of detection. Several formats hold a list of chat messages, so `chat` comes late.
MODULES = {
    "inspect": "inspect.eval_logs",
    "atif": "atif",
    "mini-swe-agent": "mini_swe_agent",
    "tau-bench": "tau_bench",
    "who-and-when": "who_and_when",
    "swe-agent": "swe_agent.traj_files",
    "openhands": "openhands.containers",
    "codex": "codex.rollouts",
    "gemini-cli": "gemini_cli",
    "langfuse": "langfuse",
    "otel": "otel.traces",
    "harbor": "harbor",
    "qwen-code": "qwen_code",
    "amp": "amp",
    "cursor": "cursor",
    "claude-code": "claude_code.sessions",
    "opencode": "opencode.sessions",
    "copilot": "copilot",
    "pi": "pi",
    "cline": "cline",
    "swe-bench": "swe_bench",
    "dataset-rows": "dataset_rows",
    "chat": "chat",
    "grades": "grades",
}


@cache
def plug_ins() -> "dict[str, EntryPoint]":
    """By name. One that has the name of a built-in format is ignored."""
    found = {point.name.lower(): point for point in entry_points(ENTRY_POINT_GROUP)}
    return {name: found[name] for name in sorted(found) if name not in MODULES}


@cache
def format_named(name: str) -> Format:
    if name in MODULES:
        built_in: Format = import_module(f"{__package__}.{MODULES[name]}").FORMAT
        return built_in
    if name not in plug_ins():
        raise TrajstoreError(f"there is no format {name!r}. Choose from: {', '.join(sorted([*MODULES, *plug_ins()]))}.")
    point = plug_ins()[name]
    try:
        found = point.load()
    except Exception as error:
        raise TrajstoreError(
            f"the plug-in {point.value} could not be loaded: {type(error).__name__}: {error}"
        ) from None
    if not isinstance(found, Format):
        raise TrajstoreError(f"the plug-in {point.value} is not a trajstore.formats.Format")
    return found


@cache
def broken_plug_ins() -> dict[str, str]:
    """Why each could not be loaded. The other formats work without them."""
    broken = {}
    for name in plug_ins():
        try:
            format_named(name)
        except TrajstoreError as error:
            broken[name] = str(error)
    return broken


def detect_format(log: Log) -> Format | None:
    """Plug-ins are asked first: their logs may well hold a list of chat messages."""
    for name in plug_ins():
        try:
            if name not in broken_plug_ins() and format_named(name).detect(log):
                return format_named(name)
        except LogError:
            raise
        except Exception as error:
            log.warn(f"the plug-in {name} failed to check the file ({type(error).__name__}: {error})")
    return next((found for found in map(format_named, MODULES) if found.detect(log)), None)
