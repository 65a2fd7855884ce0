"""`import --watch`: notices when logs change. It polls, so that it also works on network file systems."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from trajstore.importing.discovery import LogFolder, candidates_in
from trajstore.importing.file_states import Stamp, stamp_of
from trajstore.store.store_file import open_store_files

_SHORTEST_PAUSE = 1.0
_LONGEST_PAUSE = 60.0
# Each pause is at least this many times the processor time of a look at the files, and of an import.
_IDLE_FACTOR, _BUSY_FACTOR = 100, 5


def changes(
    targets: Callable[[], Sequence[Path | LogFolder]], sleep: Callable[[float], None] = time.sleep
) -> Iterator[None]:
    """Yields at once, and then whenever a file has changed or appeared since the last yield began.

    Each import of a grown log stores its trial again, so the pauses lengthen while logs keep growing.
    """
    known: dict[str, Stamp | None] | None = None
    growing = 0.0
    while True:
        began = time.process_time()
        stamps = _stamps(targets())
        pause = _IDLE_FACTOR * (time.process_time() - began)
        if known is None or not stamps.items() <= known.items():
            first, began = known is None, time.process_time()
            yield
            if not first:
                growing = min(growing + _SHORTEST_PAUSE, _LONGEST_PAUSE)
                pause = max(pause, growing, _BUSY_FACTOR * (time.process_time() - began))
        else:
            growing *= 0.9
        known = stamps
        sleep(min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE))


def _stamps(targets: Sequence[Path | LogFolder]) -> dict[str, Stamp | None]:
    own = set(open_store_files())
    paths = [path for target in targets for path in candidates_in(target, []) if not path.endswith("-shm")]
    # A database's latest changes are in its write-ahead log.
    paths += [f"{path}-wal" for path in paths if path.endswith(".db")]
    return {
        path: stamp_of(path)
        for path in paths
        if path not in own and not os.path.basename(path).startswith(".trajstore-")
    }
