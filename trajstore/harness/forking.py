"""New trials that start from a step of an old one."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from trajstore.base.errors import TrajstoreError
from trajstore.base.system import cache_folder, write_private
from trajstore.harness.agents import Agent
from trajstore.harness.chat_history import ChatMessage, conversation_through, shortened, with_relative_paths
from trajstore.harness.grading.restoring import differences, restore
from trajstore.harness.grading.trials import BEGAN_OUT_OF_SCOPE
from trajstore.harness.launching import Launch, view_for
from trajstore.harness.prepared_task import Prepared, PreparedTask, digest, task_version
from trajstore.harness.runner import Assignment, assignments, recorded_start
from trajstore.harness.tasks import Task, load_task
from trajstore.reporting.secrets import ReportMasker
from trajstore.store.database import Database
from trajstore.store.reading import load_attachments, load_trial
from trajstore.workspace.folders import scratch_folder
from trajstore_replay.log.descent import FORK_STEP, FORKED_FROM
from trajstore_replay.log.scope import allowed
from trajstore_replay.log.state import TrialState
from trajstore_replay.text.secrets import Masker

_FACTS_KEPT = ("difficulty", "type")


def fork_assignment(
    database: Database,
    original: TrialState,
    step: int,
    message: str | None,
    agent: Agent,
    prepared: Prepared,
    folder: Path,
) -> tuple[Assignment, list[str]]:
    """Writes the step's files into `folder`. Also returns the paths that could not be restored exactly.

    Without a prepared task, the forks keep its rules and are not graded.
    """
    task = prepared.tasks[0] if prepared.tasks else None
    restore(original, step, task, folder)
    goal = ReportMasker()(original.text(original.started.goal))
    # A password that the task gives its agent is masked in the store.
    if task and goal in ("", ReportMasker()(task.spec.goal)):
        goal = task.spec.goal
    if task is None:
        launch = Launch(agent, prepared.sandbox, view_for(agent, prepared), prepared.confinement, folder, goal)
        facts = {key: value for key, value in original.started.tags.items() if key in _FACTS_KEPT}
        name = load_attachments(database, original.id).task or original.started.task
        started = recorded_start(agent, prepared.sandbox, name, goal, facts, original.started.policy)
        assignment = Assignment(launch, started, None)
    else:
        [assignment] = assignments(agent, prepared)
    started = assignment.started
    # The original's fault belongs to its own history, and so does the status that the fault was to cause.
    tags = {key: value for key, value in started.tags.items() if key not in ("fault", "expected_status")}
    tags |= {FORKED_FROM: original.id, FORK_STEP: str(step)}
    written = (change.path for each in original.snapshots[1:] if each.step <= step for change in each.changes)
    if BEGAN_OUT_OF_SCOPE in original.started.tags or not all(allowed(started.policy, path) for path in written):
        tags[BEGAN_OUT_OF_SCOPE] = "yes"
    config = started.config | ({"fork_message": message} if message else {})
    launch = replace(
        assignment.launch,
        initial=folder,
        goal=with_relative_paths(original, goal),
        conversation=_conversation(database, original, step),
        message=message,
    )
    started = Masker(agent.secrets).event(replace(started, goal=goal, tags=tags, config=config))[0]
    forked = Assignment(launch, started, task)
    return forked, differences(original, step, folder)


def _conversation(database: Database, trial: TrialState, step: int) -> list[ChatMessage]:
    """That of a fork begins with its original's. It goes to a model, so an older store's secrets are masked."""
    messages, seen = conversation_through(trial, step), {trial.id}
    while (parent := trial.started.tags.get(FORKED_FROM)) and parent not in seen and database.head(parent):
        seen.add(parent)
        forked_at = trial.started.tags.get(FORK_STEP, "")
        trial = load_trial(database, parent)
        messages[:1] = conversation_through(trial, int(forked_at) if forked_at.isdecimal() else 0)
    masked = ReportMasker().each(messages)
    return [each | {"content": shortened(each["content"])} if each["role"] == "tool" else each for each in masked]


def fork_run_name(assignment: Assignment) -> str:
    """The same command again resumes these runs."""
    started = assignment.started
    setup = digest(assignment.launch.agent.default_run, repr(started.config), started.tags.get("task_version"))
    return f"fork-{started.tags[FORKED_FROM][:8]}-{setup[:6]}"


def remember_task(task: PreparedTask) -> None:
    """Outside the store: a store that someone else made must not choose the commands that run here."""
    with suppress(OSError):
        write_private(_note_of(task.version), os.fsencode(task.source.file.absolute()))


def remembered_task(original: TrialState) -> Task | None:
    """The task that this user ran the trial on, if it is still there and unchanged."""
    version = original.started.tags.get("task_version", "")
    with suppress(OSError, TrajstoreError), scratch_folder() as scratch:
        if version.isalnum():
            task = load_task(Path(os.fsdecode(_note_of(version).read_bytes())))
            task.lay_out(scratch / "initial")
            if task_version(task, scratch / "initial", task.hidden) == version:
                return task
    return None


def _note_of(version: str) -> Path:
    return Path(cache_folder(), "tasks", version)
