"""What reproducing a trial takes of the machine that records it."""

import os
import sys
from contextlib import suppress
from functools import cache

from trajstore.base.system import platform_name
from trajstore_schemas.events import Environment


@cache
def this_environment() -> Environment:
    # The folders' names hold the versions; importlib.metadata would open every one of them.
    packages: set[str] = set()
    for folder in sys.path:
        with suppress(OSError):
            names = [name.removesuffix(".dist-info") for name in os.listdir(folder) if name.endswith(".dist-info")]
            packages.update("==".join(name.rsplit("-", 1)) for name in names)
    interpreter = f"{sys.implementation.name} {sys.version.split()[0]}"
    return Environment(interpreter, platform_name(), sys.executable, "\n".join(sorted(packages, key=str.lower)))
