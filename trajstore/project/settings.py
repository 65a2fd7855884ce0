"""A project's settings: `trajstore.toml`, or `[tool.trajstore]` in `pyproject.toml`."""

import os
from pathlib import Path

from msgspec import Struct

from trajstore.base.userfiles import read_data, validate
from trajstore_schemas.policy import Policy


class Settings(Struct, frozen=True):
    policy: Policy = Policy()
    mask_patterns: tuple[str, ...] = ()
    # The file that they came from.
    source: str | None = None


def find_settings(folder: str | Path) -> Settings:
    """From the folder or the nearest one above it, within its repository. The defaults when there are none."""
    start = Path(os.path.realpath(folder))
    for place in (start, *start.parents):
        own, project = place / "trajstore.toml", place / "pyproject.toml"
        if os.path.isfile(own):
            return read_settings(own)
        if os.path.isfile(project) and os.access(project, os.R_OK) and b"[tool.trajstore]" in project.read_bytes():
            return read_settings(project)
        if os.path.exists(place / ".git"):
            break
    return Settings()


def read_settings(path: Path) -> Settings:
    from trajstore_schemas.settings import SettingsFile

    data = read_data(path)
    if path.name == "pyproject.toml":
        data = data.get("tool", {}).get("trajstore", {})
    file = validate(path, data, SettingsFile)
    policy = Policy(checks=file.required_checks, check_commands=file.check_commands, ignore=file.ignore)
    return Settings(policy, file.mask_patterns, str(path))
