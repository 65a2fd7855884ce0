"""`trajstore replay`."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import count
from pathlib import Path
from threading import Event

import click
from msgspec.structs import asdict

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.base.spreadsheet import read_csv
from trajstore.base.userfiles import read_text
from trajstore.cli.common import (
    FOLDER,
    PATH,
    emit_json,
    json_option,
    no_mask_option,
    progress,
    quoted,
    say,
    store_argument,
    warn,
)
from trajstore.cli.sandbox import confirm, sandbox_options
from trajstore.execution.replaying.base_files import find_base
from trajstore.execution.replaying.editor import FileAction
from trajstore.execution.replaying.engine import ReplayPlan, replay
from trajstore.execution.replaying.player import is_carried_out
from trajstore.execution.replays import latest_replay
from trajstore.execution.sandbox import Sandbox
from trajstore.execution.true_content import remember_base
from trajstore.query.reader import Reader
from trajstore.query.stored_trial import StoredTrial
from trajstore.store.database import Database
from trajstore_replay.log.descent import REPLAY_OF
from trajstore_replay.present.by_running import replay_text
from trajstore_replay.text.display import counted
from trajstore_replay.verdict.qualified import verdict_text
from trajstore_schemas.actions import Code, Shell
from trajstore_schemas.afterwards import Replayed

_EPILOG = """\b
Examples:
  trajstore replay run.db 3f2a --repo ~/src/shop --commit 4be1c07
  trajstore replay run.db --repo ~/src/shop --bases bases.csv --env ~/envs/shop

Exit status: 1 if a replay diverged or failed, or a base does not fit its log.
"""
_COLOURS = {"exact": "green", "diverged": "red", "unconfirmed": "yellow"}


@click.command("replay", epilog=_EPILOG)
@store_argument
@click.argument("trials", metavar="TRIAL...", nargs=-1)
@click.option("--repo", type=FOLDER, metavar="DIR", help="The git repository or folder that the agent started from.")
@click.option("--commit", metavar="REV", help="The commit that it started from.  [default: HEAD]")
@click.option("--bases", type=PATH, metavar="FILE", help="A CSV of each task's commit: columns task and base.")
@click.option("--workdir", metavar="PATH", help="The workspace's path in the log.  [default: read from the log]")
@click.option(
    "--jobs", "-j", type=click.IntRange(min=1), metavar="N", help="Replay N trials in parallel.  [default: up to 4]"
)
@click.option("--again", is_flag=True, help="Repeat replays that already exist.")
@no_mask_option
@json_option
@sandbox_options
def replay_command(
    db: Path,
    trials: tuple[str, ...],
    repo: Path | None,
    commit: str | None,
    bases: Path | None,
    workdir: str | None,
    jobs: int | None,
    again: bool,
    no_mask: bool,
    as_json: bool,
    sandbox: Sandbox,
    yes: bool,
) -> None:
    """Run a trial's calls again in the sandbox, and record its files at every step as a new trial.

    With --bases and no TRIAL, it replays every trial of the listed tasks. After an interruption, repeat the command.
    """
    if (not trials and not bases) or (commit and bases):
        raise click.UsageError("Give --commit or --bases, not both." if bases else "Name a TRIAL, or give --bases.")
    if workdir is not None and not (workdir.startswith("/") and workdir.strip("/")):
        raise click.UsageError("--workdir takes an absolute path, such as /testbed.")
    commits = _read_bases(bases) if bases else None
    base_at = cache(lambda revision: find_base(repo, revision))
    with Reader(Database(db, write=True)) as reader:
        plans = []
        for trial in _chosen(reader, trials, commits):
            if commits is not None and trial.task not in commits:
                raise TrajstoreError(f"{bases}: no row for the task of trial {trial.id[:8]} ({trial.task}).")
            base = base_at(commits[trial.task or ""] if commits else commit)
            plans.append(ReplayPlan(trial.state, base, sandbox, workdir and os.path.normpath(workdir), not no_mask))
        done = {} if again else dict(_already_replayed(reader.database, plans))
        waiting = [plan for plan in plans if plan.trial.id not in done]
        if done:
            warn(f"{counted(len(done), 'trial')} already replayed with these options. Pass --again to repeat.")
        if waiting:
            confirm(sandbox, yes, (shown for plan in waiting for shown in _commands(plan)))
        results = _replay_all(reader.database, waiting, jobs or min(4, os.cpu_count() or 1))
        done |= {replayed.trial: replayed for replayed in results}
        finished = [plan for plan in plans if plan.trial.id in done]
        replays = [(done[plan.trial.id], reader.trial(done[plan.trial.id].replay)) for plan in finished]
        for plan in finished:
            remember_base(done[plan.trial.id].replay, plan.base)
        if as_json:
            emit_json([asdict(replayed) | {"verdict": new.judgement.verdict} for replayed, new in replays])
        else:
            _print(db, replays)
    if any(replayed.base_misfits for replayed, _ in replays):
        warn("The base does not fit the log's diff. Name the agent's starting point with --repo and --commit.")
    if any(done[plan.trial.id].differing for plan in finished if plan.trial.secrets_masked):
        warn("Secrets in the log were masked, which can change a file. To keep them, import it with --no-mask.")
    findings = any(replayed.fidelity == "diverged" or replayed.base_misfits for replayed, _ in replays)
    raise SystemExit(2 if not replays else 1 if findings or len(replays) < len(plans) else 0)


def _read_bases(file: Path) -> dict[str, str]:
    commits: dict[str, str] = {}
    for line, row in read_csv(read_text(file), str(file), ("task", "base")):
        if isinstance(row, str):
            raise TrajstoreError(f"{file}: line {line}: {row}")
        task, base = row["task"].strip(), row["base"].strip()
        if not base or commits.setdefault(task, base) != base:
            raise TrajstoreError(f"{file}: line {line}: the task {task!r} needs exactly one base.")
    return commits


def _chosen(reader: Reader, names: tuple[str, ...], commits: dict[str, str] | None) -> list[StoredTrial]:
    """A replay stands for its original."""
    if names:
        named = [reader.get(name) for name in names]
    else:
        reader.index()
        named = [trial for trial in reader.trials() if trial.task in (commits or ()) and trial.row.source != "replay"]
        if not named:
            raise TrajstoreError(f"{reader.database.name}: no trial has a task that --bases lists.")
    originals = (trial.state.started.tags.get(REPLAY_OF) or trial.id for trial in named)
    loaded = {trial.id: trial for trial in named}
    return [loaded.get(trial_id) or reader.trial(trial_id) for trial_id in dict.fromkeys(originals)]


def _already_replayed(database: Database, plans: list[ReplayPlan]) -> Iterator[tuple[str, Replayed]]:
    for plan in plans:
        if (latest := latest_replay(database, plan.trial.id)) and latest.setup == plan.setup:
            yield plan.trial.id, latest


def _commands(plan: ReplayPlan) -> Iterator[tuple[str, str]]:
    trial = plan.trial
    for call in trial.calls:
        for action in call.call.actions if is_carried_out(trial, call) else ():
            heading = f"{trial.id[:8]}, step {call.step}:"
            if isinstance(action, Shell | Code):
                yield heading, trial.text(action.command if isinstance(action, Shell) else action.source)
            elif isinstance(action, FileAction):
                yield heading, f"({type(action).__name__.lower()} {action.path})"


def _replay_all(database: Database, plans: list[ReplayPlan], jobs: int) -> list[Replayed]:
    """One trial that cannot be replayed does not stop the others."""
    stop, calls_done, calls = Event(), count(1), sum(len(plan.trial.calls) for plan in plans)

    def one(plan: ReplayPlan) -> Replayed | None:
        name = plan.trial.id[:8]
        try:
            replayed = replay(database, plan, stop, lambda: update(next(calls_done), calls))
        except DamagedStoreError:
            raise
        except TrajstoreError as error:
            warn(f"trajstore: trial {name} was not replayed: {error}")
            return None
        if len(plans) > 1 and not sys.stderr.isatty():
            warn(f"Replayed {name}: {replayed.fidelity}")
        return replayed

    # Threads will do, since the work is in the commands.
    with progress("Replaying") as update, ThreadPoolExecutor(jobs) as pool:
        try:
            return list(filter(None, pool.map(one, plans)))
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def _print(db: Path, replays: list[tuple[Replayed, StoredTrial]]) -> None:
    for replayed, new in replays:
        verdict = verdict_text(new.judgement.verdict, new.judgement.notes)
        say(f"{replayed.trial[:8]}  {new.judgement.task or '-'}  replay {new.id[:8]}  verdict: {verdict}", bold=True)
        say(f"  {replay_text(replayed)}", _COLOURS[replayed.fidelity])
    if any(not replayed.is_faithful() and not replayed.base_misfits for replayed, _ in replays):
        warn("If a replay differs from its log, check --repo, --commit and --env.")
    elif len(replays) == 1 and replays[0][0].is_faithful():
        warn(f"Next: {quoted('trajstore', 'bisect', db, replays[0][0].trial[:8])} -- CHECK")
