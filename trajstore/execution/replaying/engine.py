"""Replays one trial: the original's events in their order, with each call's real result and files."""

import glob
import hashlib
import posixpath
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Event

from msgspec import Struct
from msgspec.structs import replace

from trajstore.execution.outputs import output_masker
from trajstore.execution.replaying.base_files import Base, lay_out
from trajstore.execution.replaying.fidelity import FileComparison
from trajstore.execution.replaying.new_trial import ReplayRecord
from trajstore.execution.replaying.player import Played, Player
from trajstore.execution.replaying.root import logged_root
from trajstore.execution.replaying.sandbox_files import EditError, EnclosedFiles
from trajstore.execution.sandbox import Sandbox
from trajstore.store.database import Database
from trajstore.store.reading import load_attachments, read_stream
from trajstore.workspace.folders import scratch_folder
from trajstore.workspace.ignore import freeze_rules
from trajstore.workspace.inotify import FolderWatch
from trajstore.workspace.scanning import Workspace, name_on_disk
from trajstore_replay.log.descent import REPLAY_OF
from trajstore_replay.log.state import CallState, TrialState
from trajstore_schemas import codec
from trajstore_schemas.afterwards import Replayed
from trajstore_schemas.events import (
    Change,
    Claim,
    Decision,
    Ended,
    Environment,
    Evidence,
    Gap,
    Message,
    Result,
    Started,
    Supplement,
)


class ReplayPlan(Struct, frozen=True):
    trial: TrialState
    base: Base
    sandbox: Sandbox
    # The workspace's path in the log. None: work it out.
    root: str | None = None
    mask: bool = True

    @property
    def setup(self) -> str:
        """Changes with the base, with an option, and with the environment's packages."""
        packages = glob.glob("lib/*/site-packages/*-info", root_dir=self.sandbox.environment or sys.prefix)
        facts = (self.base.identity, self.sandbox, self.root, self.mask, sorted(packages))
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def replay(
    database: Database, plan: ReplayPlan, stop: Event | None = None, on_call: Callable[[], None] = lambda: None
) -> Replayed:
    """Stores the new trial and the event that points to it. Setting `stop` interrupts it from another thread."""
    trial, base = plan.trial, plan.base
    with scratch_folder() as scratch, ExitStack() as closing:
        workspace = scratch / "workspace"
        workspace.mkdir()
        lay_out(base, trial, workspace)
        root = plan.root or logged_root(trial, workspace)
        rules = trial.text(trial.started.ignore_rules) or freeze_rules(str(workspace), trial.started.policy.ignore)
        masker = output_masker(trial, plan.sandbox) if plan.mask else None
        # Another runner may write from another machine, which this one is not told of.
        if watch := FolderWatch(str(workspace)) if plan.sandbox.kind == "bubblewrap" else None:
            closing.callback(watch.close)
        record = ReplayRecord(database, Workspace(str(workspace), rules), masker, watch)
        record.add(_started(database, plan, root, rules), mask=False)
        record.observe(None)
        with plan.sandbox.around(workspace, root, hide=[base.folder] if base.folder else []) as enclosure:
            player = Player(trial, enclosure, root, stop)
            comparison = FileComparison(trial, root, lambda path: player.files.entry(f"{root}/{path}"), record.files)

            def on_played(call: CallState, played: Played) -> None:
                comparison.follow(call, played)
                on_call()

            divergences = _play(read_stream(database, trial.id), trial, player, record, root, on_played)
            fidelity, differing = comparison.result()
    step, divergence = divergences[0] if divergences else (None, "")
    calls = len(trial.calls)
    found = (step, divergence, tuple(differing), tuple(comparison.misfits), base.commit, plan.setup, time.time())
    return record.store(Replayed(trial.id, record.id, fidelity, calls, calls - len(divergences), *found))


def _started(database: Database, plan: ReplayPlan, root: str, rules: str) -> Started:
    started, attached = plan.trial.started, load_attachments(database, plan.trial.id)
    return replace(
        started,
        task=attached.task or started.task,
        run=attached.run or started.run,
        attempt=started.attempt if attached.attempt is None else attached.attempt,
        source="replay",
        session=None,
        continues=None,
        config=started.config | {"sandbox": plan.sandbox.kind},
        tags=started.tags | {REPLAY_OF: plan.trial.id},
        workspace=root,
        ignore_rules=rules,
        # Recorded checks are known by the interpreter that they name.
        environment=started.environment and Environment(executable=started.environment.executable),
        time=time.time(),
    )


def _play(
    events: list[codec.Event],
    trial: TrialState,
    player: Player,
    record: ReplayRecord,
    root: str,
    on_played: Callable[[CallState, Played], None],
) -> list[tuple[int, str]]:
    """Returns the step and the nature of each divergence."""
    calls = {call.seq: call for call in trial.calls}
    # A call that is not carried out keeps the log's result, in its place.
    logged: dict[int | None, Result | None] = {}
    divergences = []
    for seq, event in enumerate(events):
        if call := calls.get(seq):
            record.add(replace(call.call, time=time.time()), mask=False)
            played = player.play(call)
            divergences += [(call.step, played.divergence)] if played.divergence else []
            if played.done is None:
                logged[call.end_seq] = call.result
            else:
                before = record.revision
                _drop_bytecode(player.files, root, record.observe(call.call.id))
                done = played.done
                record.add(Result(call.call.id, done.status, done.output, done.exit_code, time=time.time()))
                _bind(call, before, record)
            on_played(call, played)
        elif result := logged.get(seq):
            record.add(replace(result, cost_usd=None, time=time.time()), mask=False)
        elif copy := _carried_over(event):
            record.add(copy, mask=False)
    # A write through a hard link in an ignored folder is reported by no watch.
    record.observe(None)
    ended = trial.ended or Ended("unknown", "the original has no end")
    record.add(replace(ended, usage=None, time=time.time()), mask=False)
    return divergences


def _bind(call: CallState, before: str | None, record: ReplayRecord) -> None:
    if call.evidence and before and record.revision:
        record.add(Evidence(call.call.id, call.evidence.check, before, record.revision), mask=False)


def _carried_over(event: codec.Event) -> codec.KnownEvent | None:
    """What was said stays. What it cost is the original's alone."""
    now = time.time()
    match event:
        case Decision():
            return replace(event, usage=None, reply=None, time=now)
        case Supplement():
            return replace(event, usage=None, exit_code=None)
        case Claim():
            return replace(event, revision=None, time=now)
        case Message() | Gap():
            return replace(event, time=now)
        case codec.UnknownEvent():
            return Gap(f"the original holds an event of the unknown kind {event.kind!r}")
    return None


def _drop_bytecode(files: EnclosedFiles, root: str, changes: Iterable[Change]) -> None:
    """Python misses an edit that keeps a file's size and second, and a replay is that fast."""
    for change in changes:
        folder, name = posixpath.split(name_on_disk(change.path))
        if name.endswith(".py"):
            with suppress(EditError, OSError):
                cache = files.locate(posixpath.join(root, folder, "__pycache__"))
                for compiled in glob.glob(glob.escape(name[:-2]) + "*.pyc", root_dir=cache):
                    Path(cache, compiled).unlink()
