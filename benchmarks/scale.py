"""Whether the time per event stays level from 10,000 to 100,000 trials, and how much memory `verify` takes."""

import json
import random
import shutil
from pathlib import Path

from benchmarks.measure import TRAJSTORE, Cost, Figure, cost_of
from trajstore.store.database import Database

_GROWTH, _MEMORY_MB = 1.5, 500
_ATTEMPTS = 5


def run(workdir: Path, quick: bool) -> list[Figure]:
    sizes = (1_000, 10_000) if quick else (10_000, 100_000)
    (few, _, small), (many, stored, large) = (_measure(workdir, trials) for trials in sizes)
    figures = []
    for command in ("import", "verify"):
        before, after = small[command].seconds / few * 1e6, large[command].seconds / many * 1e6
        detail = f"{before:.0f} to {after:.0f} µs an event; {many:,} events; peak {large[command].megabytes:.0f} MB"
        work = f"{command}, per event, {sizes[1]:,} trials"
        figures.append(Figure(work, f"{sizes[0]:,} trials", after / before, _GROWTH, detail=detail))
    peak = large["verify"].megabytes
    detail = f"{peak:.0f} MB; the store takes {stored / many:.0f} bytes an event"
    return [*figures, Figure("verify's peak memory", f"{_MEMORY_MB} MB", peak / _MEMORY_MB, 1, detail=detail)]


def write_small_logs(folder: Path, count: int) -> None:
    """Short mini-swe-agent runs, each with its own commands and texts: read, edit, test, submit."""
    for number in range(count):
        chance, task = random.Random(number), f"task-{number // _ATTEMPTS}"
        source = f"pkg/module_{number}.py"
        turns = [
            (f"cat {source}", "\n".join(f"value_{chance.getrandbits(24)} = {line}" for line in range(40))),
            (f"sed -i 's/= 1$/= {number}/' {source}", ""),
            (f"python -m pytest tests/test_{number}.py -q", f"{chance.randint(2, 90)} passed in 0.12s"),
            *[(f"echo '# done' >> {source} && echo 'x = 1' >> {source}", "")] * (number % 4 == 0),
            ("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", ""),
        ]
        messages = [{"role": "system", "content": "Answer with one command."}, {"role": "user", "content": task}]
        for command, output in turns:
            messages.append({"role": "assistant", "content": f"THOUGHT: Next.\n\n```bash\n{command}\n```"})
            messages.append({"role": "user", "content": f"<returncode>0</returncode>\n<output>\n{output}\n</output>"})
        # What follows the submitting command is the submission, and no observation.
        messages[-1]["content"] = ""
        info = {"exit_status": "Submitted", "model_stats": {"instance_cost": chance.random()}}
        log = {"trajectory_format": "mini-swe-agent-1", "instance_id": task, "info": info, "messages": messages}
        path = folder / str(number // 1000) / f"{number}.traj.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(log))


def _measure(workdir: Path, trials: int) -> tuple[int, int, dict[str, Cost]]:
    """The events, the store's size, and what each command cost."""
    logs, db = workdir / f"logs-{trials}", workdir / f"{trials}.db"
    write_small_logs(logs, trials)
    costs = {
        "import": cost_of([TRAJSTORE, "import", db, logs, "--run", "scale"]),
        "verify": cost_of([TRAJSTORE, "verify", db, "--json"]),
    }
    shutil.rmtree(logs)
    with Database(db) as database:
        [(events,)] = database.query("SELECT count(*) FROM events")
    return events, db.stat().st_size, costs
