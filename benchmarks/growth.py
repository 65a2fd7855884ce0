"""Time and peak memory at a usual size and at ten times it, along each dimension."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median_low
from subprocess import PIPE

from benchmarks.measure import TRAJSTORE, Cost, Figure, cost_of, run_quietly
from benchmarks.scale import write_small_logs

# Linear growth is 10.
_GROWTH = 13
_PASS = ("python -m pytest -q", "12 passed in 0.31s")
_RECORD = """
import pathlib, sys, trajstore
db, folder = sys.argv[1], pathlib.Path(sys.argv[2])
with trajstore.open(db) as store, store.trial("growth", workspace=folder) as trial:
    for turn in range(int(sys.argv[3])):
        trial.decision("Next.")
        with trial.tool("edit", {"path": "main.py"}), (folder / "main.py").open("a") as file:
            file.write(f"value_{turn} = {turn}\\n")
        with trial.tool("bash", {"command": "pytest -q"}) as call:
            call.result("ok", "12 passed in 0.31s", exit_code=0)
        with trial.tool("edit", {"path": "main.py"}), (folder / "main.py").open("a") as file:
            file.write(f"# Turn {turn}.\\n")
        trial.decision("Fixed. All tests pass.")
"""

Commands = list[list[str | Path]]


def run(workdir: Path, quick: bool) -> list[Figure]:
    figures = []
    for name, (usual, unit, prepare) in _DIMENSIONS.items():
        usual //= 4 if quick else 1
        rounds = [
            [_measure(workdir / f"{name}-{size}-{turn}", prepare, size) for size in (1, usual, 10 * usual)]
            for turn in range(1 if quick else 3)
        ]
        start, small, large = (median_low(costs) for costs in zip(*rounds, strict=True))
        # Less what the commands cost on next to nothing. The floor keeps noise from being divided by noise.
        ratio = (large.seconds - start.seconds) / max(small.seconds - start.seconds, start.seconds / 5)
        detail = f"{small.seconds:.2f} to {large.seconds:.2f} s; peak {small.megabytes:.0f} to {large.megabytes:.0f} MB"
        figures.append(Figure(f"{name}: {10 * usual:,} {unit}", f"{usual:,}", ratio, _GROWTH, detail=detail))
    return figures


def _measure(folder: Path, prepare: Callable[[Path, int], Commands], size: int) -> Cost:
    folder.mkdir()
    db = folder / "run.db"
    commands = [*prepare(folder, size), [TRAJSTORE, "verify", db, "--json"], [TRAJSTORE, "ls", db, "--json"]]
    costs = [cost_of(command) for command in commands]
    return Cost(sum(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def _imported(folder: Path, turns: list[list[tuple[str, str]]]) -> Commands:
    """One conversation. Each turn is commands with their outputs, and then a claim."""
    messages: list[dict[str, object]] = []
    for turn in turns:
        messages.append({"role": "user", "content": "Fix it."})
        for command, output in turn:
            call = {
                "id": str(len(messages)),
                "function": {"name": "bash", "arguments": json.dumps({"command": command})},
            }
            messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": f"Exit code: 0\n{output}"})
        messages.append({"role": "assistant", "content": "Fixed. All tests pass."})
    (folder / "log.json").write_text(json.dumps({"messages": messages}))
    return [[TRAJSTORE, "import", folder / "run.db", folder / "log.json"]]


def _recorded(folder: Path, files: dict[str, str], turns: int = 2) -> Commands:
    for name, text in files.items():
        (folder / "work" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "work" / name).write_text(text)
    return [[sys.executable, "-c", _RECORD, folder / "run.db", folder / "work", str(turns)]]


def _edit(number: int) -> tuple[str, str]:
    return f"sed -i 's/value = {number}/value = {number + 1}/' src/module{number % 20}.py", ""


def _trials(folder: Path, size: int) -> Commands:
    write_small_logs(folder / "logs", size)
    return [[TRAJSTORE, "import", folder / "run.db", folder / "logs"]]


def _labels(folder: Path, size: int) -> Commands:
    db = folder / "run.db"
    write_small_logs(folder / "logs", 100)
    run_quietly([TRAJSTORE, "import", db, folder / "logs"])
    trials = [row["trial"] for row in json.loads(run_quietly([TRAJSTORE, "ls", db, "--json"], stdout=PIPE))]
    rows = (f"{trials[number % 100]},reviewer{number // 100},verification,2\n" for number in range(size))
    (folder / "labels.csv").write_text("trial,reviewer,cause,step\n" + "".join(rows))
    return [[TRAJSTORE, "label", "import", db, folder / "labels.csv"], [TRAJSTORE, "label", "list", db, "--json"]]


def _code(lines: int) -> str:
    return "".join(f"name_{line} = compute({line}, 'text')  # Why.\n" for line in range(lines))


_DIMENSIONS: dict[str, tuple[int, str, Callable[[Path, int], Commands]]] = {
    "Trials": (300, "logs", _trials),
    "Steps": (
        500,
        "steps",
        lambda folder, size: _imported(folder, [[_PASS if n % 5 == 4 else _edit(n) for n in range(size)]]),
    ),
    "Claims, inferred": (
        200,
        "turns",
        lambda folder, size: _imported(folder, [[_edit(n), _PASS] for n in range(size)]),
    ),
    "Claims, hashed": (60, "turns", lambda folder, size: _recorded(folder, {"main.py": ""}, size)),
    "Files": (
        2000,
        "files",
        lambda folder, size: _recorded(folder, {f"p{n // 50}/m{n}.py": _code(n % 40) for n in range(size)}),
    ),
    "One file": (2000, "lines", lambda folder, size: _recorded(folder, {"main.py": _code(size)})),
    "One command": (
        400,
        "lines of HTML",
        lambda folder, size: _imported(
            folder, [[("echo '" + '<p class="a">Text & more</p>\n' * size + "' > a.html", ""), _PASS]]
        ),
    ),
    "One output": (
        10_000,
        "lines",
        lambda folder, size: _imported(
            folder, [[_edit(0), (_PASS[0], "".join(f"test_a.py::test_{n} PASSED\n" for n in range(size)) + _PASS[1])]]
        ),
    ),
    "Labels": (1000, "labels", _labels),
}
