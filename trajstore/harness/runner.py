"""A run: each task several times under one configuration, resumed where it stopped."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from threading import Event

from msgspec import Struct
from msgspec.structs import replace

from trajstore.base.errors import TrajstoreError
from trajstore.base.system import FileLock, cache_folder, kill_marked
from trajstore.execution.sandbox import Sandbox
from trajstore.harness.agents import Agent
from trajstore.harness.attempt import run_attempt
from trajstore.harness.grading.grader import Grader
from trajstore.harness.grading.restoring import restore
from trajstore.harness.grading.trials import grade_trial
from trajstore.harness.launching import Launch, view_for
from trajstore.harness.prepared_task import Prepared, PreparedTask
from trajstore.harness.trial_store import store_beside, take_over
from trajstore.query.catalog import Catalog
from trajstore.recording.recorder import start_of
from trajstore.recording.starting import join_trial
from trajstore.store.database import Database
from trajstore.store.reading import load_attachments, load_trial
from trajstore.workspace.folders import scratch_folder
from trajstore_replay.log.descent import FORK_STEP, FORKED_FROM
from trajstore_replay.metrics.attempts import RETRY_OF, retried
from trajstore_schemas.events import Ended, Started
from trajstore_schemas.policy import Policy
from trajstore_schemas.trial_row import TrialRow

DEFAULT_SECONDS = 3600.0

_LIMITS = ("max_decisions", "max_seconds", "max_cost_usd")
_RUN_TAGS = ("sandbox", FORKED_FROM, FORK_STEP)

# Is told of each trial that finishes, with how many are done and how many there are to do. First, of none.
Progress = Callable[[str | None, int, int], None]


class RunResult(Struct, frozen=True):
    run: str
    # How many trials were run now, and how many had finished before.
    ran: int
    kept: int
    trials: list[TrialRow]


class Assignment(Struct, frozen=True):
    """One task for one agent. `started` lacks the run and the attempt."""

    launch: Launch
    started: Started
    # None for a fork that is not graded.
    task: PreparedTask | None


def assignments(agent: Agent, prepared: Prepared) -> list[Assignment]:
    view, found = view_for(agent, prepared), []
    for task in prepared.tasks:
        spec = task.spec
        tags, policy = {**spec.tags, "task_version": task.version}, replace(spec.policy, ignore=task.ignored)
        started = recorded_start(agent, prepared.sandbox, spec.task_id, spec.goal, tags, policy)
        launch = Launch(agent, prepared.sandbox, view, task.confinement, task.initial, spec.goal)
        found.append(Assignment(launch, started, task))
    return found


def recorded_start(
    agent: Agent, sandbox: Sandbox, task: str | None, goal: str, tags: dict[str, str], policy: Policy
) -> Started:
    policy = replace(policy, **agent.setup.budget.model_dump(exclude_none=True))
    policy = replace(policy, max_seconds=policy.max_seconds or DEFAULT_SECONDS)
    tags = tags | {"sandbox": "off" if sandbox.off else "mounts" if sandbox.mounts else "on"}
    return replace(agent.started, task=task, goal=goal, tags=tags, policy=policy)


def run_tasks(
    database: Database,
    run: str,
    assigned: Sequence[Assignment],
    trials: int,
    jobs: int,
    progress: Progress,
    *,
    retry_errors: bool = False,
) -> RunResult:
    with _only_runner(database, run):
        stop = Event()
        by_task = {each.started.task: each for each in assigned}
        graders = {name: Grader(each.task, stop) for name, each in by_task.items() if each.task}
        finished = _take_stock(database, run, by_task, graders)
        # Round by round, so that an interrupted run has covered the tasks evenly.
        wanted = [(name, attempt) for attempt in range(1, trials + 1) for name in by_task]
        waiting = [
            _attempt(replace(by_task[name].started, run=run), attempt, finished.get((name, attempt)))
            for name, attempt in wanted
            if (name, attempt) not in finished or (retry_errors and is_unexpected_error(finished[name, attempt]))
        ]
        progress(None, 0, len(waiting))
        with ThreadPoolExecutor(jobs) as pool:
            try:
                futures = [
                    pool.submit(run_attempt, database, by_task[each.task].launch, each, graders.get(each.task), stop)
                    for each in waiting
                ]
                for done, future in enumerate(as_completed(futures), 1):
                    progress(future.result(), done, len(waiting))
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)
    rows = [row for row in _rows(database, run) if row.task in by_task]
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


def _take_stock(
    database: Database, run: str, by_task: dict[str | None, Assignment], graders: dict[str | None, Grader]
) -> dict[tuple[str | None, int | None], TrialRow]:
    """The finished trials, by task and attempt. It also ends and grades what a killed runner left undone."""
    rows, first = _rows(database, run), next(iter(by_task.values()))
    starts = {row.trial: start_of(database, row.trial) for row in rows}
    for row in rows:
        if difference := _difference(starts[row.trial], by_task.get(row.task, first).started):
            raise TrajstoreError(
                f"{database.name}: the run {run!r} holds trials with {difference}. A run has one configuration,"
                " so give this one another name."
            )
    for row in rows:
        if row.status is None:
            kill_marked("TRAJSTORE_TRIAL", row.trial)
            with suppress(TrajstoreError, ValueError):
                take_over(database, row.trial, store_beside(Path(starts[row.trial].workspace or "")))
            database.append(row.trial, [Ended("interrupted", "the runner was killed")])
        elif row.task in graders and row.outcome is None and load_attachments(database, row.trial).grade is None:
            with scratch_folder() as folder:
                restore(load_trial(database, row.trial), None, graders[row.task].task, folder)
                recorder = join_trial(database, row.trial, patterns=first.launch.agent.secrets)
                grade_trial(recorder, graders[row.task], folder)
    return {(row.task, row.attempt): row for row in rows if row.status is not None}


def _difference(earlier: Started, wanted: Started) -> str | None:
    if earlier.source != wanted.source:
        return f"another source ({earlier.source})"
    before, now = (
        {**{tag: each.tags.get(tag) for tag in _RUN_TAGS}, "model": each.model, **each.config}
        for each in (earlier, wanted)
    )
    if earlier.task == wanted.task:
        if earlier.tags.get("task_version") != wanted.tags.get("task_version"):
            return f"another version of the task {earlier.task}"
        before, now = before | _limits(earlier.policy), now | _limits(wanted.policy)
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
