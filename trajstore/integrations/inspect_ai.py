"""Records Inspect's evaluations through its hooks. A trial is one sample in one epoch."""

import os
import time
from collections.abc import Sequence
from typing import Self

from inspect_ai.hooks import (
    Hooks,
    SampleAttemptEnd,
    SampleAttemptStart,
    SampleEnd,
    SampleScoring,
    TaskEnd,
    TaskStart,
    hooks,
)
from inspect_ai.log import transcript
from inspect_ai.util import sandbox
from inspect_ai.util._sandbox.local import LocalSandboxEnvironment

from trajstore.api.writing import as_words, policy_of
from trajstore.formats.builder.values import as_name, text_of
from trajstore.formats.inspect.eval_logs import outcome_in
from trajstore.integrations.inspect_sample import SampleRecorder
from trajstore.project.settings import find_settings
from trajstore.recording.environment import this_environment
from trajstore.recording.recorder import Recorder
from trajstore.recording.starting import make_masker
from trajstore.recording.trial import store_grade
from trajstore.store.database import Database
from trajstore_replay.log.hashing import session_trial_id
from trajstore_schemas.afterwards import Graded
from trajstore_schemas.events import Ended, Started

__all__ = ["record"]


class record:
    """Records every evaluation that this process runs from now on, or until the end of the `with` block."""

    def __init__(
        self,
        db: str | os.PathLike[str],
        *,
        run: str | None = None,
        checks: Sequence[str] = (),
        allowed_files: Sequence[str] | None = None,
        mask: bool = True,
        mask_patterns: Sequence[str] = (),
    ) -> None:
        self._masker = make_masker(mask, [*as_words(mask_patterns), *find_settings(".").mask_patterns])
        self._policy = policy_of(None, checks, allowed_files)
        self._run = run
        # Inspect changes into each task's folder.
        with Database(db, create=True) as database:
            self._path = database.path
        _Recording.target = self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        _Recording.target = None


@hooks(name="trajstore", description="Records each sample as a trial in a trajstore store.")
class _Recording(Hooks):
    target: record | None = None

    def __init__(self) -> None:
        self._tasks: dict[str, tuple[TaskStart, Database]] = {}
        # By evaluation and sample.
        self._samples: dict[tuple[str, str], SampleRecorder] = {}

    def enabled(self) -> bool:
        return self.target is not None

    async def on_task_start(self, data: TaskStart) -> None:
        assert self.target is not None
        self._tasks[data.eval_id] = data, Database(self.target._path, create=True)

    async def on_sample_attempt_start(self, data: SampleAttemptStart) -> None:
        assert self.target is not None
        task, database = self._tasks[data.eval_id]
        spec, sample = task.spec, data.summary
        settings = task.plan.config.model_dump() | spec.model_generate_config.model_dump(exclude_none=True)
        started = Started(
            task=f"{spec.task}/{sample.id}",
            run=self.target._run or f"{spec.task} {spec.model}",
            attempt=sample.epoch,
            source="inspect",
            session=data.sample_id,
            goal=sample.input if isinstance(sample.input, str) else text_of([each.text for each in sample.input]),
            agent=spec.solver or next((step.solver for step in reversed(task.plan.steps)), None),
            model=spec.model,
            seed=settings.get("seed"),
            config={key: value for key, value in settings.items() if isinstance(value, int | float)},
            tags={key: name for key in ("difficulty", "type") if (name := as_name(sample.metadata.get(key)))},
            policy=self.target._policy,
            workspace=_local_folder(),
            environment=this_environment(),
            time=time.time(),
        )
        # With this id, importing the evaluation's log later makes no duplicate.
        trial_id = session_trial_id("inspect", data.sample_id, data.attempt - 1)
        recording = SampleRecorder(Recorder.start(database, trial_id, started, self.target._masker))
        self._samples[data.eval_id, data.sample_id] = recording
        # `on_sample_event` is served from a queue, too late for a snapshot before a call. This is called in line.
        transcript()._subscribe(recording.add)

    async def on_sample_scoring(self, data: SampleScoring) -> None:
        if recording := self._samples.get((data.eval_id, data.sample_id)):
            recording.stop()

    async def on_sample_attempt_end(self, data: SampleAttemptEnd) -> None:
        if data.will_retry and (recording := self._samples.pop((data.eval_id, data.sample_id), None)):
            recording.end(Ended("error", data.error.message if data.error else "", time=time.time()))

    async def on_sample_end(self, data: SampleEnd) -> None:
        recording, sample = self._samples.pop((data.eval_id, data.sample_id), None), data.sample
        if recording is None:
            return
        status, detail = "completed", ""
        if sample.error:
            status, detail = "error", sample.error.message
        elif sample.limit:
            status, detail = "budget_exhausted", f"{sample.limit.type} limit of {sample.limit.limit:g}"
        recording.end(Ended(status, detail, time=time.time()))
        spec, recorder = self._tasks[data.eval_id][0].spec, recording.recorder
        if outcome := outcome_in(spec.model_dump(include={"scorers"}), sample.model_dump(include={"scores"})):
            grade = Graded(
                recorder.trial_id,
                outcome.passed,
                outcome.grader,
                outcome.score,
                output=outcome.output,
                time=time.time(),
                tests=outcome.tests,
            )
            store_grade(recorder, grade)

    async def on_task_end(self, data: TaskEnd) -> None:
        if data.eval_id in self._tasks:
            for key in [key for key in self._samples if key[0] == data.eval_id]:
                self._samples.pop(key).end(Ended("interrupted", time=time.time()))
            self._tasks.pop(data.eval_id)[1].close()


def _local_folder() -> str | None:
    try:
        return sandbox().as_type(LocalSandboxEnvironment).directory.name
    except (ProcessLookupError, TypeError):
        # There is no sandbox, or it is a container.
        return None
