"""From a file to trials that are ready to store. It needs no database, so workers can do it."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from trajstore.formats.builder.contract import (
    Format,
    Log,
    LogError,
    NotALogError,
    Outcome,
    ParsedGrade,
    ParsedTrial,
    PublishedLabel,
)
from trajstore.formats.builder.values import total_usage
from trajstore.formats.lookalikes import imitator_of
from trajstore.formats.registry import detect_format, format_named
from trajstore.importing.discovery import FoundFile
from trajstore.importing.file_states import FileState, sha256_of, stamp_of, state_of
from trajstore.importing.findings import Findings
from trajstore.importing.lineage import fingerprints, reply_key
from trajstore.importing.log_file import open_log
from trajstore.importing.masked_trials import masked_events, masked_outcome
from trajstore.store.packing import Packed, pack
from trajstore_replay.log.hashing import content_trial_id
from trajstore_replay.text.secrets import Masker
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Decision, Ended, Gap, Started, TrialEvent
from trajstore_schemas.policy import Policy

_LOG_NAME = re.compile(r"\.(jsonl?|jsonl\.record|ndjson|traj|eval|parquet)(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
_PART_BYTES = 256 << 20
PART_DIGITS = 16
_GOAL_START = 200
_UNREAD: dict[str | None, str] = {
    "zip": "a zip that is not an Inspect log; unpack it first",
    "sqlite": "an SQLite file that is not OpenCode's; `trajstore merge` adds one store to another",
}


class Options(Struct, frozen=True):
    format: str | None = None
    policy: Policy = Policy()
    # None: nothing is masked. Otherwise well-known token shapes are, and these patterns too.
    mask_patterns: tuple[str, ...] | None = ()

    def masker(self) -> Masker | None:
        return None if self.mask_patterns is None else Masker(self.mask_patterns)


class PreparedTrial(Struct):
    id: str
    packed: Packed
    format: str
    path: str
    sha256: str
    position: int
    offset: int
    parts: tuple[str, ...]
    # How many other files were read for it.
    files: int
    # Without its configuration, and with only the start of its goal.
    started: Started
    # What the log's place says, for where it does not say so itself.
    task: str | None
    run: str
    status: str
    fingerprints: list[str]
    replies: dict[str, Usage | None]
    # The key of the main agent's last reply, and the usage of the whole trial.
    last_reply: str | None
    usage: Usage | None
    outcome: Outcome | None
    labels: list[PublishedLabel]
    masked: int


class FileRead(Struct):
    """The last thing to come from a file."""

    findings: Findings
    format: str | None = None
    sha256: str = ""
    # None if the file changed while it was read.
    state: FileState | None = None
    trials: int = 0
    outcomes: dict[str, Outcome] = {}
    # Why the file, or the rest of it, was not read.
    problem: str | None = None
    never_a_log: bool = False
    # A lossless export, which is copied into the store and not parsed.
    is_export: bool = False


def prepare(source: FoundFile, options: Options) -> Iterator[PreparedTrial | FileRead]:
    read = FileRead(Findings())
    try:
        yield from _trials(source, options, read)
    except LogError as error:
        read.problem = str(error)
        read.never_a_log = isinstance(error, NotALogError) and not _LOG_NAME.search(source.path.name)
    except OSError as error:
        read.problem = f"cannot be read: {error.strerror}"
    except Exception as error:
        # No log, however odd, may stop the others.
        read.problem = f"does not have the shape of {read.format or 'a known format'} ({type(error).__name__}: {error})"
    yield read


def _trials(source: FoundFile, options: Options, read: FileRead) -> Iterator[PreparedTrial]:
    log, before = open_log(source.path, source.root, read.findings), state_of(str(source.path))
    found = _format(log, options, read)
    if found is None:
        return
    read.format, read.sha256 = found.name, sha256_of(str(source.path))
    masker = options.masker()
    followed = read.findings.followed
    hashed = 0
    for item in found.read(log):
        if isinstance(item, ParsedGrade):
            earlier = read.outcomes.setdefault(item.task, masked_outcome(item.outcome, masker))
            if earlier.passed != item.outcome.passed:
                log.warn(f"it has results for {item.task!r} that differ, so that task gets no outcome from it")
                read.outcomes[item.task] = Outcome(None, earlier.grader)
            continue
        if options.format and not any(type(event) is Decision for event in item.events) and not found.detect(log):
            raise LogError(f"does not have the shape of {found.name}")
        parts, hashed = _parts(followed[hashed:], str(source.path)), len(followed)
        try:
            yield _prepared(item, log, options.policy, masker, read, parts)
        except ValueError as error:
            read.problem = f"its trial {read.trials + 1} was left out: {error}"
        read.trials += 1
    if not (read.trials or read.outcomes or followed):
        read.problem, read.never_a_log = f"{found.name}, but it holds no trial", True
    if stamp_of(str(source.path)) == before.stamp:
        read.state = replace(before, sha256=read.sha256)


def _format(log: Log, options: Options, read: FileRead) -> Format | None:
    if options.format:
        given = format_named(options.format)
        if not given.detect(log) and (other := imitator_of(log)):
            raise LogError(f"does not have the shape of {given.name}: it is {other}")
        return given
    found = detect_format(log)
    if found is None and log.head:
        # Loaded late, as it brings in the whole verifier.
        from trajstore.importing.own_exports import is_export

        read.is_export = is_export(log.head[0])
    if found is None and not read.is_export:
        read.problem = _UNREAD.get(log.container, "in no known format")
        read.never_a_log = not read.findings.torn or bool(log.head)
    return found


def _parts(paths: Sequence[str], own: str) -> tuple[str, ...]:
    """Only a file that could be imported by itself needs to be recognised again."""
    logs = {path for path in paths if _LOG_NAME.search(path) or path.endswith(".txt")} - {own}
    return tuple(sorted({sha256_of(path)[:PART_DIGITS] for path in logs if os.path.getsize(path) < _PART_BYTES}))


def _prepared(
    trial: ParsedTrial, log: Log, policy: Policy, masker: Masker | None, read: FileRead, parts: tuple[str, ...]
) -> PreparedTrial:
    events, labels, masked = trial.events, trial.labels, 0
    if not (events and isinstance(events[0], Started) and isinstance(events[-1], Ended)):
        raise ValueError("its events did not come from `Conversation.end()`")
    events[-1:-1] = read.findings.take_gaps(events)
    if masker:
        events, masked = masked_events(events, masker)
        labels = [replace(label, note=masker.text(label.note)[0]) for label in labels]
    started, ended = events[0], events[-1]
    assert isinstance(started, Started) and isinstance(ended, Ended)
    if policy != Policy():
        events[0] = replace(started, policy=policy)
    packed = pack(events)
    for reason in {event.reason for event in events if type(event) is Gap}:
        read.findings.gaps[reason] = read.findings.gaps.get(reason, 0) + 1
    replies, last_reply = _replies(events)
    described = "/".join(filter(None, (started.agent, started.model)))
    return PreparedTrial(
        id=content_trial_id(packed.bodies),
        packed=packed,
        format=read.format or "",
        path=str(log.path),
        sha256=read.sha256,
        position=read.trials,
        offset=read.findings.offset,
        parts=parts,
        files=sum(1 for state in read.findings.consulted.values() if state.stamp) if log.container != "sqlite" else 0,
        started=replace(started, goal=str(started.goal)[:_GOAL_START], config={}),
        task=started.task or trial.task_from_path,
        run=started.run or trial.run_from_path or described or log.stem,
        status=ended.status,
        fingerprints=fingerprints(events, packed.bodies),
        replies=replies,
        last_reply=last_reply,
        usage=_whole_usage(ended.usage, total_usage(replies.values())),
        outcome=trial.outcome and masked_outcome(trial.outcome, masker),
        labels=labels,
        masked=masked,
    )


def _whole_usage(stated: Usage | None, summed: Usage | None) -> Usage | None:
    if stated is None or summed is None:
        return stated or summed
    return replace(summed, **{name: figure for name in Usage.__struct_fields__ if (figure := getattr(stated, name))})


def _replies(events: list[TrialEvent]) -> tuple[dict[str, Usage | None], str | None]:
    """The usage of each reply that another log could repeat, and the key of the main agent's last one."""
    decisions = [event for event in events if type(event) is Decision and event.reply]
    # A relay can give every reply one id, which then says nothing.
    paid = Counter(decision.reply for decision in decisions if decision.usage)
    replies: dict[str, Usage | None] = {}
    last = None
    for decision in decisions:
        if paid[decision.reply] < 2 and (key := reply_key(str(decision.reply), decision.time)):
            replies[key] = decision.usage or replies.get(key)
            last = key if decision.parent is None else last
    return replies, last
