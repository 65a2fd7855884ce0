"""A run: each task several times under one configuration, resumed where it stopped."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, contextmanager
from hashlib import sha256
from pathlib import Path
from threading import Event

from msgspec import Struct
from msgspec.structs import replace

from trajstore.base.errors import TrajstoreError
from trajstore.base.system import FileLock, cache_folder
from trajstore.harness.agents import Agent
from trajstore.harness.attempt import end_processes_of, run_attempt
from trajstore.harness.folders import scratch_folder
from trajstore.harness.grading import grade_trial
from trajstore.harness.tasks import Task
from trajstore.query.catalog import Catalog
from trajstore.recording.recorder import Recorder
from trajstore.recording.starting import join_trial
from trajstore.store.database import Database
from trajstore.store.reading import load_attachments, load_trial
from trajstore.workspace.checkout import check_out
from trajstore.workspace.scanning import revision_on_disk
from trajstore_replay.metrics.attempts import RETRY_OF, retried
from trajstore_schemas.events import Ended, Started
from trajstore_schemas.policy import Policy
from trajstore_schemas.summary import TrialRow

DEFAULT_SECONDS = 3600.0

_LIMITS = ("max_decisions", "max_seconds", "max_cost_usd")

# Is told of each trial that finishes, with how many are done and how many there are to do. First, of none.
Progress = Callable[[str | None, int, int], None]


class RunResult(Struct, frozen=True):
    run: str
    # How many trials were run now, and how many had finished before.
    ran: int
    kept: int
    trials: list[TrialRow]


class _Prepared(Struct, frozen=True):
    task: Task
    # A copy of the initial state, so that an edit to the task during the run reaches no trial.
    initial: Path
    started: Started


def run_tasks(
    database: Database,
    run: str,
    agent: Agent,
    tasks: Sequence[Task],
    trials: int,
    jobs: int,
    progress: Progress,
    *,
    retry_errors: bool = False,
) -> RunResult:
    with _only_runner(database, run), scratch_folder() as scratch:
        prepared = {task.spec.task_id: _prepare(task, agent, run, scratch / str(n)) for n, task in enumerate(tasks)}
        finished = _take_stock(database, run, agent, prepared)
        # Round by round, so that an interrupted run has covered the tasks evenly.
        wanted = [(name, attempt) for attempt in range(1, trials + 1) for name in prepared]
        waiting = [
            (prepared[name], _attempt(prepared[name].started, attempt, finished.get((name, attempt))))
            for name, attempt in wanted
            if (name, attempt) not in finished or (retry_errors and is_unexpected_error(finished[name, attempt]))
        ]
        progress(None, 0, len(waiting))
        stop = Event()
        with ThreadPoolExecutor(jobs) as pool:
            try:
                futures = [
                    pool.submit(run_attempt, database, agent, each.task, started, each.initial, stop)
                    for each, started in waiting
                ]
                for done, future in enumerate(as_completed(futures), 1):
                    progress(future.result(), done, len(waiting))
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)
    rows = [row for row in _rows(database, run) if row.task in prepared]
    return RunResult(run, len(waiting), len(wanted) - len(waiting), rows)


def is_unexpected_error(row: TrialRow) -> bool:
    return row.status == "error" != row.tags.get("expected_status")


def _attempt(started: Started, number: int, earlier: TrialRow | None) -> Started:
    """A retry names the trial whose place it takes, so that reports can count what was left out."""
    return replace(started, attempt=number, tags=started.tags | ({RETRY_OF: earlier.trial} if earlier else {}))


@contextmanager
def _only_runner(database: Database, run: str) -> Iterator[None]:
    """A second runner would take the first one's open trials for interrupted."""
    folder = os.path.join(cache_folder(), "runs")
    os.makedirs(folder, exist_ok=True)
    name = sha256(os.fsencode(f"{database.path}\0{run}")).hexdigest()[:32]
    with closing(FileLock(os.path.join(folder, name), timeout=0)) as lock, ExitStack() as held:
        try:
            held.enter_context(lock)
        except TimeoutError:
            raise TrajstoreError(f"{database.name}: another process is running {run!r}. Wait for it to end.") from None
        yield


def _prepare(task: Task, agent: Agent, run: str, initial: Path) -> _Prepared:
    task.lay_out(initial)
    policy = replace(task.spec.policy, **agent.setup.budget.model_dump(exclude_none=True))
    policy = replace(policy, max_seconds=policy.max_seconds or DEFAULT_SECONDS)
    revisions = [revision_on_disk(str(folder), "__pycache__/", {})[0] for folder in (initial, task.hidden)]
    described = task.spec.model_dump_json(exclude={"repo", "initial_revision"}, exclude_defaults=True)
    version = sha256(json.dumps([described, revisions]).encode()).hexdigest()[:12]
    tags = {**task.spec.tags, "task_version": version}
    started = replace(agent.started, task=task.spec.task_id, run=run, goal=task.spec.goal, tags=tags, policy=policy)
    return _Prepared(task, initial, started)


def _take_stock(
    database: Database, run: str, agent: Agent, prepared: dict[str, _Prepared]
) -> dict[tuple[str | None, int | None], TrialRow]:
    """The finished trials, by task and attempt. It also ends and grades what a killed runner left undone."""
    rows = _rows(database, run)
    for row in rows:
        earlier, now = Recorder.join(database, row.trial, None).started, prepared.get(row.task or "")
        if difference := _difference(earlier, agent.started, now.started if now else None):
            raise TrajstoreError(
                f"{database.name}: the run {run!r} holds trials with {difference}. A run has one configuration,"
                " so give this one another name."
            )
    for row in rows:
        if row.status is None:
            end_processes_of(row.trial)
            database.append(row.trial, [Ended("interrupted", "the runner was killed")])
        elif row.task in prepared and row.outcome is None and load_attachments(database, row.trial).grade is None:
            with scratch_folder() as folder:
                trial = load_trial(database, row.trial)
                check_out(trial, trial.files_at(), folder)
                grade_trial(join_trial(database, row.trial, patterns=agent.secrets), prepared[row.task].task, folder)
    return {(row.task, row.attempt): row for row in rows if row.status is not None}


def _difference(earlier: Started, agent: Started, same_task: Started | None) -> str | None:
    if earlier.source != agent.source:
        return f"another source ({earlier.source})"
    before, now = ({"model": each.model, **each.config} for each in (earlier, agent))
    if same_task is not None:
        if earlier.tags.get("task_version") != same_task.tags["task_version"]:
            return f"another version of the task {earlier.task}"
        before, now = before | _limits(earlier.policy), now | _limits(same_task.policy)
    key = next((key for key in before | now if before.get(key) != now.get(key)), None)
    return key and f"{key} = {before.get(key)!r}, not {now.get(key)!r}"


def _limits(policy: Policy) -> dict[str, object]:
    return {name: getattr(policy, name) for name in _LIMITS}


def _rows(database: Database, run: str) -> list[TrialRow]:
    """Without the trials that were interrupted or retried."""
    with Catalog(database) as catalog:
        rows = [row for row in catalog.rows() if row.run == run and row.status != "interrupted"]
    gone = retried(rows)
    return [row for row in rows if row.trial not in gone]
