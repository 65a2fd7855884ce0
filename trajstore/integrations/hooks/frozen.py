"""A project's settings as hooks use them. They lie outside the workspace, where the agent does not edit."""

import os

import msgspec

from trajstore.base.system import write_private
from trajstore.project.locating import project_data
from trajstore_schemas.policy import Policy


class HookSettings(msgspec.Struct, frozen=True):
    policy: Policy = Policy()
    mask_patterns: tuple[str, ...] = ()
    mask: bool = True


def written_settings(root: str, *, mask: bool = True) -> HookSettings:
    """As the project's files have them now."""
    from trajstore.project.settings import find_settings
    from trajstore.recording.starting import make_masker

    settings = find_settings(root)
    make_masker(mask, settings.mask_patterns)
    return HookSettings(settings.policy, settings.mask_patterns, mask)


def frozen_settings(root: str) -> HookSettings | None:
    try:
        with open(_place(root), "rb") as file:
            return msgspec.json.decode(file.read(), type=HookSettings)
    except FileNotFoundError:
        return None


def freeze_settings(root: str, settings: HookSettings | None) -> None:
    """None forgets them."""
    if settings is not None:
        write_private(_place(root), msgspec.json.encode(settings))
    elif os.path.exists(_place(root)):
        os.unlink(_place(root))


def _place(root: str) -> str:
    return os.path.join(project_data(root), "hook-settings.json")
