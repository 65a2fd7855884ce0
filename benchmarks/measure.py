"""What every benchmark shares. A figure is a ratio of CPU times, or of sizes, taken in one run."""

import gc
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TRAJSTORE = str(Path(sys.executable).with_name("trajstore"))
BARE_PYTHON = [sys.executable, "-c", "pass"]
# A child's peak memory is at least its parent's, so a small process starts it.
_WATCH = """
import os, sys
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Figure:
    work: str
    against: str
    # Ours over theirs; with `faster`, theirs over ours.
    ratio: float
    # An upper bound; with `faster`, a lower one. None: only reported.
    target: float | None
    faster: bool = False
    detail: str = ""

    @property
    def met(self) -> bool:
        return self.target is None or (self.ratio >= self.target if self.faster else self.ratio <= self.target)


def cpu(work: Callable[[], object]) -> float:
    """User and system seconds of this process and of the children that it waited for."""
    gc.collect()
    before = _spent()
    work()
    return _spent() - before


def median_cpu(work: Callable[[], object], repeats: int = 5) -> float:
    return statistics.median(cpu(work) for _ in range(repeats))


def side_by_side(*works: Callable[[], object], repeats: int = 5) -> list[float]:
    """Each one's median, with their turns interleaved so that a busy moment hits them alike."""
    rounds = [[cpu(work) for work in works] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def median_child_cpu(command: Sequence[str | Path], repeats: int = 5, **options: Any) -> float:
    """`options` go to `subprocess.run`."""
    return median_cpu(lambda: run_quietly(command, **options), repeats)


def run_quietly(command: Sequence[str | Path], **options: Any) -> bytes:
    return subprocess.run(command, **{"stdout": subprocess.DEVNULL, "check": True, **options}).stdout


def cost_of(command: Sequence[str | Path]) -> Cost:
    """Exit status 1 means findings, and is no failure here."""
    status, seconds, peak = run_quietly([sys.executable, "-Sc", _WATCH, *command], stdout=subprocess.PIPE).split()
    if int(status) not in (0, 1):
        raise subprocess.CalledProcessError(int(status), command)
    return Cost(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6)


def _spent() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
