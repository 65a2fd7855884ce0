"""What other installed packages offer to this one."""

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


def entry_points(group: str) -> "list[EntryPoint]":
    # Most installations have none, and importlib.metadata takes a third as long as `ls` to say so.
    if not any(_may_declare(place or ".", group) for place in sys.path):
        return []
    from importlib import metadata

    return list(metadata.entry_points(group=group))


def _may_declare(place: str, group: str) -> bool:
    try:
        names = os.listdir(place)
    except OSError:
        # A zip file can hold packages too.
        return os.path.isfile(place)
    for name in names:
        if name.lower().endswith((".dist-info", "egg-info")):
            with suppress(OSError), open(os.path.join(place, name, "entry_points.txt"), "rb") as file:
                if group.encode() in file.read():
                    return True
    return False
