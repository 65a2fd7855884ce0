"""What replaying a log costs beyond its commands."""

import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.measure import TRAJSTORE, Figure, cpu, run_quietly
from trajstore.execution.replaying.base_files import find_base
from trajstore.execution.replaying.engine import ReplayPlan, replay
from trajstore.execution.sandbox import Sandbox
from trajstore.recording.recorder import Recorder
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore_replay.text.secrets import Masker
from trajstore_schemas.events import Started

# Whichever happen to be installed would slow the commands, and so flatter the ratio.
_NO_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
_MODULE = "".join(f"def rate_{n}(total):\n    return total * {n} + {{number}}\n\n\n" for n in range(150))
_TESTS = """import importlib, pytest

@pytest.mark.parametrize("number", range(100))
def test_rate(number):
    assert importlib.import_module(f"shop.part{number // 50}.rates{number}").rate_2(1) == 2 + number

def test_total():
    assert sum(number % 7 for number in range(25_000_000))
"""


def run(workdir: Path, quick: bool) -> list[Figure]:
    """As in real runs, most commands read or edit. In twelve SWE-bench runs on sympy, one took 0.35 s on average."""
    rounds, repeats = (2, 1) if quick else (5, 3)
    usual = [command for number in range(rounds) for command in _round(number, "")]
    light = [command for number in range(rounds) for command in _round(number, "-k 'not total'")]
    return [
        _figure(workdir / "usual", f"Replay {len(usual)} commands, with slow tests", usual, 1500, repeats, 1.3),
        _figure(workdir / "light", f"Replay {len(light)} commands, with quick tests", light, 1500, repeats, 1.3),
        _figure(workdir / "instant", "Replay 40 commands that do nothing", ["true"] * 40, 1500, repeats, None),
    ]


def _round(number: int, selection: str) -> list[str]:
    file = f"shop/part0/rates{number}.py"
    return [
        "grep -rn 'def rate_149' shop | head",
        f"sed -n 1,40p {file}",
        f"cat > try_{number}.py <<'END'\nfrom shop.part0.rates{number} import rate_1\nprint(rate_1(2))\nEND",
        f"python try_{number}.py",
        f"sed -i 's/total \\* 1 /total /' {file}",
        "git diff",
        f"python -m pytest -q test_rates.py {selection}",
        f"rm try_{number}.py",
    ]


def _figure(folder: Path, work: str, commands: list[str], files: int, repeats: int, target: float | None) -> Figure:
    repo, db = _repository(folder / "repo", files), folder / "log.db"
    run_quietly([TRAJSTORE, "import", db, _log(folder / "log.traj.json", commands)])
    rounds = [_timings(folder / str(turn), repo, db, commands) for turn in range(repeats)]
    replayed, bare, scan = (statistics.median(times) for times in zip(*rounds, strict=True))
    more = (replayed - bare - scan) / len(commands) * 1000
    detail = f"{files:,} files; {replayed:.1f} s against {bare:.1f} + {scan:.1f} s; {more:.0f} ms more a command"
    return Figure(work, "the bare commands and one scan", replayed / (bare + scan), target, detail=detail)


def _timings(folder: Path, repo: Path, db: Path, commands: list[str]) -> tuple[float, float, float]:
    """Each starts without bytecode, and with a store that lacks the base's files."""
    copy = Path(shutil.copytree(repo, folder / "copy"))
    variables = {"PATH": f"{sys.prefix}/bin:/usr/bin:/bin", "HOME": str(folder), **_NO_PLUGINS}
    with Database(shutil.copy(db, folder), write=True) as database, Database(folder / "scan.db", create=True) as other:
        plan = ReplayPlan(
            load_trial(database, database.streams()[0]), find_base(repo, None), Sandbox(variables=_NO_PLUGINS)
        )

        def replayed() -> None:
            result = replay(database, plan)
            assert result.calls_matched == len(commands), result.divergence

        scan = cpu(lambda: Recorder.start(other, "scan", Started(workspace=str(copy)), Masker()))
        bare = cpu(lambda: [run_quietly(["bash", "-c", each], cwd=copy, env=variables) for each in commands])
        return cpu(replayed), bare, scan


def _repository(folder: Path, files: int) -> Path:
    for number in range(files):
        file = folder / f"shop/part{number // 50}/rates{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(_MODULE.format(number=number))
    (folder / "test_rates.py").write_text(_TESTS)
    commit = "git -c user.name=bench -c user.email=bench@localhost commit -qm Base"
    subprocess.run(f"git init -q && git add -A && {commit} && git gc -q", shell=True, cwd=folder, check=True)
    return folder


def _log(file: Path, commands: list[str]) -> Path:
    messages = [{"role": "user", "content": "Simplify the rates."}]
    for command in commands:
        messages.append({"role": "assistant", "content": f"```bash\n{command}\n```"})
        messages.append({"role": "user", "content": "<returncode>0</returncode>\n<output>\n</output>"})
    file.write_text(json.dumps({"trajectory_format": "mini-swe-agent-1", "messages": messages}))
    return file
