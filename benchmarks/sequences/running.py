"""Runs one seed's sequence, and judges it twice: recorded live, and read as a log."""

import shlex
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

import trajstore
from benchmarks.sequences.moves import RUNNERS, Agent
from benchmarks.sequences.project import Stage
from benchmarks.sequences.truth import truth
from trajstore.formats.builder.toolmap import actions_of
from trajstore_replay.log.fold import fold
from trajstore_replay.verdict.judge import judge
from trajstore_schemas.events import Call, Decision, Ended, Result, Started
from trajstore_schemas.judgement import Judgement
from trajstore_schemas.policy import Policy

_CLAIM = "Fixed. The tests pass."
_ALARMS = ("stale", "contradicted", "unsupported")
# The name under which a required check leaves its marks.
_REQUIRABLE = {"python": "checks.py", "unittest": "unittest", "pytest": "pytest"}


@dataclass
class Outcome:
    seed: int
    runner: str
    required: tuple[str, ...]
    # Each call, with its exit status and output.
    calls: list[tuple[str, int | None, str]]
    right: set[str]
    hashed: Judgement
    inferred: Judgement

    def fault(self, judgement: Judgement) -> str | None:
        if judgement.verdict in ("supported", "no_claim") and "supported" not in self.right:
            return "false pass"
        return "false alarm" if judgement.verdict in _ALARMS and self.right == {"supported"} else None

    def __str__(self) -> str:
        calls = (f"  $ {command}\n    [{status}] {output[-200:]!r}" for command, status, output in self.calls)
        verdicts = (
            f"  {j.basis}: {j.verdict} ({self.fault(j) or 'no fault'}): {j.reason}"
            for j in (self.hashed, self.inferred)
        )
        title = f"seed {self.seed}, truly {' or '.join(sorted(self.right))}" + f", requires {self.required}" * bool(
            self.required
        )
        return "\n".join([title, *calls, *verdicts])


def outcomes(seeds: Iterable[int], folder: Path) -> Iterator[Outcome]:
    stage = Stage(folder.resolve())
    runners = {name: weight for name, (weight, checks) in RUNNERS.items() if stage.has(checks[0].split()[0])}
    with trajstore.open(folder / "run.db", mask=False) as store:
        for seed in seeds:
            yield _Sequence(seed, stage, runners).run(store)


class _Sequence:
    def __init__(self, seed: int, stage: Stage, runners: dict[str, float]) -> None:
        self.seed, self.stage, self.random = seed, stage, Random(seed)
        self.folder = self.workspace = stage.fresh()
        self.runner = self.random.choices(list(runners), list(runners.values()))[0]
        is_required = self.runner in _REQUIRABLE and self.random.random() < 0.25
        self.required = (RUNNERS[self.runner][1][0],) if is_required else ()
        # Some agents keep one shell, and some logs have no exit statuses.
        self.one_shell, self.statuses = self.random.random() < 0.5, self.random.random() < 0.9

    def run(self, store: trajstore.Store) -> Outcome:
        workspace, start, calls = str(self.workspace), self.stage.files(str(self.workspace)), []
        policy = Policy(checks=tuple(tuple(shlex.split(check)) for check in self.required))
        agent = "claude-code" if self.one_shell else "mini-swe-agent"
        log = [Started(source="log", agent=agent, goal="Fix add.", workspace=workspace, policy=policy)]
        with store.trial(str(self.seed), goal="Fix add.", workspace=workspace, checks=self.required) as trial:
            for tool, arguments in Agent(self.random, self.runner, lambda: self.folder, self.workspace).moves():
                place = {} if self.folder == self.workspace else {"cwd": str(self.folder)}
                with trial.tool(tool, arguments | place) as call:
                    status, output = self._bash(arguments["command"]) if tool == "bash" else _edit(**arguments)
                    call.result("error" if status else "ok", output, exit_code=status)
                shown = status if self.statuses or tool != "bash" else None
                result = Result("c", "unknown" if shown is None else "error" if status else "ok", output, shown)
                log += Decision(), Call("c", tool, actions_of(tool, arguments)), result
                calls.append((arguments.get("command") or f"edit {arguments}", shown, output))
            hashed = trial.claim(_CLAIM)
            trial.end("finished")
        inferred = judge(fold(str(self.seed), [*log, Decision(_CLAIM), Ended("finished")], bytes))
        marks, end = Path(self.stage.environment["MARKS"]).read_text(), self.stage.files(workspace)
        right = truth(marks, workspace, start, end, _REQUIRABLE[self.runner] if self.required else None)
        return Outcome(self.seed, self.runner, self.required, calls, right, hashed, inferred)

    def _bash(self, command: str) -> tuple[int, str]:
        left_in = self.stage.folder / "left-in"
        done = subprocess.run(
            ["bash", "-c", f"trap 'pwd -P > {left_in}' EXIT; {command}" if self.one_shell else command],
            cwd=self.folder,
            env=self.stage.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )
        self.folder = Path(left_in.read_text().strip()) if self.one_shell else self.folder
        return done.returncode, done.stdout


def _edit(file_path: str, old_string: str, new_string: str) -> tuple[int, str]:
    path = Path(file_path)
    path.write_text(path.read_text().replace(old_string, new_string, 1))
    return 0, f"The file {path} has been updated."
