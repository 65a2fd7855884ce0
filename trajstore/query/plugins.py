"""Detectors that other packages add, through an entry point. Its name is the name of the hint."""

import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice

from msgspec import Struct

from trajstore.base.entry_points import entry_points
from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore_replay.detectors.hint import MEANINGS, Hint
from trajstore_replay.model.trial import TrialView
from trajstore_replay.text.display import one_line

GROUP = "trajstore.detectors"
_MOST_FINDINGS = 100


class Plugin(Struct, frozen=True):
    name: str
    # The package and its version.
    origin: str
    module: str
    detect: Callable[[TrialView], Iterable[tuple[int, str]] | None]


@cache
def installed() -> tuple[Plugin, ...]:
    plugins: dict[str, Plugin] = {}
    for entry in entry_points(GROUP):
        origin = f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.value
        if entry.name in MEANINGS or entry.name in plugins:
            raise _broken(entry.name, origin, "has the name of another hint")
        if not re.fullmatch(r"(?!none$|null$)[a-z][a-z0-9_-]*", entry.name):
            raise _broken(entry.name, origin, "needs a name of lower-case letters, digits, - and _")
        try:
            plugins[entry.name] = Plugin(entry.name, origin, entry.module, entry.load())
        except (Exception, SystemExit) as error:
            raise _broken(entry.name, origin, f"cannot be loaded: {type(error).__name__}: {error}") from error
    return tuple(plugins[name] for name in sorted(plugins))


@cache
def fingerprint() -> str:
    """Changes when a detector is installed, removed or edited, so that no cache outlives that."""
    packages = {plugin.module.partition(".")[0] for plugin in installed()}
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] in packages]
    files = sorted(filter(os.path.isfile, {getattr(module, "__file__", None) or "" for module in modules}))
    names = [f"{plugin.name}={plugin.origin}:{getattr(plugin.detect, '__name__', '')}" for plugin in installed()]
    return " ".join([*names, *(f"{os.stat(file).st_mtime_ns}:{os.stat(file).st_size}" for file in files)])


def plugin_hints(trial: TrialView) -> Iterator[Hint]:
    for plugin in installed():
        where = f"on trial {trial.id[:8]}"
        try:
            findings = list(islice(plugin.detect(trial) or (), _MOST_FINDINGS))
        except DamagedStoreError:
            raise
        except (Exception, SystemExit) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"
            raise _broken(plugin.name, plugin.origin, f"failed {where}: {cause}") from error
        for finding in findings:
            match finding:
                case (int(step), str(text)) if 0 <= step <= len(trial.state.steps):
                    yield Hint(plugin.name, int(step), one_line(text))
                case _:
                    wrong = f"gave {one_line(repr(finding), 80)} {where}, and not a step's number with a text"
                    raise _broken(plugin.name, plugin.origin, wrong)


def _broken(name: str, origin: str, what: str) -> TrajstoreError:
    return TrajstoreError(f"the detector {name!r} of {origin} {what}. Fix or uninstall that package.")
