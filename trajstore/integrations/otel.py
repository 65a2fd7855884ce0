"""Records any framework that emits OpenTelemetry spans. A trial is one trace."""

import json
import logging
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor
from opentelemetry.sdk.trace import Span as OpenSpan

from trajstore.api.writing import as_words, policy_of
from trajstore.base.errors import TrajstoreError
from trajstore.formats.otel.spans import Span, spans_in
from trajstore.integrations.live_trace import LiveTrace
from trajstore.recording.recorder import Recorder
from trajstore.recording.starting import make_masker, start_trial
from trajstore.store.database import Database
from trajstore_replay.log.hashing import session_trial_id
from trajstore_schemas.events import Started

__all__ = ["TrialProcessor"]

_LOG = logging.getLogger(__name__)


class TrialProcessor(SpanProcessor):
    """With a `workspace`, its files are hashed around every tool span. Nothing raises once it has been made.

    `commands` says what your own tools run in the workspace, such as `{"run_tests": "pytest -q {path}"}`.
    """

    def __init__(
        self,
        db: str | os.PathLike[str],
        *,
        workspace: str | os.PathLike[str] | None = None,
        task: str | None = None,
        run: str | None = None,
        checks: Sequence[str] = (),
        allowed_files: Sequence[str] | None = None,
        commands: Mapping[str, str] = {},
        mask: bool = True,
        mask_patterns: Sequence[str] = (),
    ) -> None:
        self._workspace = None if workspace is None else os.path.abspath(workspace)
        if self._workspace is not None and not os.path.isdir(self._workspace):
            raise TrajstoreError(f"{workspace}: the workspace is not a folder.")
        self._policy = policy_of(self._workspace, checks, allowed_files)
        self._task, self._run, self._commands = task, run, dict(commands)
        self._mask, self._patterns = mask, as_words(mask_patterns)
        make_masker(mask, self._patterns)
        self._database = Database(db, create=True)
        self._traces: dict[int, LiveTrace] = {}
        self._lock = threading.RLock()

    def on_start(self, span: OpenSpan, parent_context: Context | None = None) -> None:
        # Before the wait for another span's hashing, which holds this span's tool back too.
        announced = time.time()
        self._safely(span, lambda trace: trace.begins(_as_logged(span), lambda: _as_logged(span), announced))

    def on_end(self, span: ReadableSpan) -> None:
        self._safely(span, lambda trace: trace.ends(_as_logged(span)))

    def shutdown(self) -> None:
        with self._lock:
            while self._traces:
                _guarded(self._traces.popitem()[1], lambda trace: trace.finish("interrupted"))
            try:
                self._database.close()
            except Exception as error:
                _LOG.warning("trajstore: the store could not be closed: %s", error)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return True

    def _safely(self, span: ReadableSpan, work: Callable[[LiveTrace], None]) -> None:
        key = span.context.trace_id if span.context else 0
        with self._lock:
            trace = self._traces.get(key) or self._traces.setdefault(key, LiveTrace(self._start, self._commands))
            _guarded(trace, work)
            if trace.is_over:
                _guarded(self._traces.pop(key), LiveTrace.finish)

    def _start(self, facts: dict[str, Any]) -> Recorder:
        names: dict[str, Any] = {"task": self._task or facts.get("task"), "run": self._run or facts.get("agent")}
        started = Started(**facts | names, policy=self._policy, workspace=self._workspace)
        # With this id, importing the same spans later makes no duplicate.
        known = session_trial_id(started.source, started.session or "")
        trial_id = None if self._database.head(known) else known
        return start_trial(self._database, started, mask=self._mask, patterns=self._patterns, trial_id=trial_id)


def _guarded(trace: LiveTrace, work: Callable[[LiveTrace], None]) -> None:
    """A fault of ours must not reach the agent. It becomes a gap, so the verdict is unknown."""
    try:
        work(trace)
    except Exception as error:
        fault = f"a span was not recorded: {type(error).__name__}: {error}"
        if fault not in trace.faults:
            trace.faults.append(fault)
            _LOG.warning("trajstore: %s", fault)


def _as_logged(span: ReadableSpan) -> Span:
    """By way of the SDK's own dump, which the importer reads."""
    return next(spans_in(json.loads(span.to_json(indent=None))))
