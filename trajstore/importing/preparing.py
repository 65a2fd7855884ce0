"""From a file to trials that are ready to store. It needs no database, so workers can do it."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from trajstore.formats.builder.contract import Format, Log, LogError, Outcome, ParsedGrade, ParsedTrial, PublishedLabel
from trajstore.formats.builder.values import total_usage
from trajstore.formats.registry import detect_format, format_named
from trajstore.importing.discovery import FoundFile
from trajstore.importing.lineage import fingerprints, reply_key
from trajstore.importing.log_file import Findings, NotALogError, open_log
from trajstore.store.packing import Packed, pack
from trajstore_replay.log.hashing import content_trial_id
from trajstore_replay.text.secrets import Masker
from trajstore_schemas.afterwards import Graded
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Call, Decision, Ended, Gap, Notice, Result, Started, TrialEvent
from trajstore_schemas.policy import Policy

_LOG_NAME = re.compile(r"\.(jsonl?|ndjson|traj|eval)(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
_PART_BYTES = 256 << 20
PART_DIGITS = 16


class Options(Struct, frozen=True):
    format: str | None = None
    policy: Policy = Policy()
    # None: nothing is masked. Otherwise well-known token shapes are, and these patterns too.
    mask_patterns: tuple[str, ...] | None = None


class PreparedTrial(Struct):
    id: str
    packed: Packed
    format: str
    path: str
    sha256: str
    position: int
    offset: int
    parts: tuple[str, ...]
    # Without its goal and configuration.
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
    log = open_log(source.path, source.root, read.findings)
    found = _format(log, options, read)
    if found is None:
        return
    read.format, read.sha256 = found.name, _sha256(source.path)
    masker = None if options.mask_patterns is None else Masker(options.mask_patterns)
    followed = read.findings.followed
    hashed = 0
    for item in found.read(log):
        if isinstance(item, ParsedGrade):
            earlier = read.outcomes.setdefault(item.task, _masked_outcome(item.outcome, masker))
            if earlier.passed != item.outcome.passed:
                log.warn(f"it has results for {item.task!r} that differ, so that task gets no outcome from it")
                read.outcomes[item.task] = Outcome(None, earlier.grader)
            continue
        if options.format and not any(type(event) is Decision for event in item.events) and not found.detect(log):
            raise LogError(f"does not have the shape of {found.name}")
        parts, hashed = _parts(followed[hashed:], source.path), len(followed)
        try:
            yield _prepared(item, log, options.policy, masker, read, parts)
        except ValueError as error:
            read.problem = f"its trial {read.trials + 1} was left out: {error}"
        read.trials += 1
    if not (read.trials or read.outcomes or followed):
        read.problem, read.never_a_log = f"{found.name}, but it holds no trial", True


def _format(log: Log, options: Options, read: FileRead) -> Format | None:
    if options.format:
        return format_named(options.format)
    found = detect_format(log)
    if found is None and log.head:
        # Loaded late, as it brings in the whole verifier.
        from trajstore.importing.own_exports import is_export

        read.is_export = is_export(log.head[0])
    if found is None and not read.is_export:
        read.problem = (
            "a zip that is no Inspect log; unpack it first" if log.container == "zip" else "in no known format"
        )
        read.never_a_log = not read.findings.torn or bool(log.head)
    return found


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _parts(paths: Sequence[Path], own: Path) -> tuple[str, ...]:
    """Only a file that could be imported by itself needs to be recognised again."""
    logs = {path for path in paths if _LOG_NAME.search(path.name) or path.suffix == ".txt"} - {own}
    return tuple(sorted({_sha256(path)[:PART_DIGITS] for path in logs if path.stat().st_size < _PART_BYTES}))


def _prepared(
    trial: ParsedTrial, log: Log, policy: Policy, masker: Masker | None, read: FileRead, parts: tuple[str, ...]
) -> PreparedTrial:
    events, labels, masked = trial.events, trial.labels, 0
    if read.findings.torn and _lost_a_call(events):
        events.insert(-1, Gap("a line of the log is torn, and the call that it held is lost"))
    if masker:
        events, masked = _masked(events, masker)
        labels = [replace(label, note=masker.text(label.note)[0]) for label in labels]
    started, ended = events[0], events[-1]
    assert isinstance(started, Started) and isinstance(ended, Ended)
    if policy != Policy():
        events[0] = replace(started, policy=policy)
    packed = pack(events)
    replies, last_reply = {}, None
    for event in events:
        if type(event) is Decision and event.reply and (key := reply_key(event.reply, event.time)):
            replies[key] = event.usage
            last_reply = key if event.parent is None else last_reply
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
        started=replace(started, goal="", config={}),
        task=started.task or trial.task_from_path,
        run=started.run or trial.run_from_path or described or log.stem,
        status=ended.status,
        fingerprints=fingerprints(events, packed.bodies),
        replies=replies,
        last_reply=last_reply,
        usage=_whole_usage(ended.usage, total_usage(replies.values())),
        outcome=trial.outcome and _masked_outcome(trial.outcome, masker),
        labels=labels,
        masked=masked,
    )


def _whole_usage(stated: Usage | None, summed: Usage | None) -> Usage | None:
    if stated is None or summed is None:
        return stated or summed
    return replace(summed, **{name: figure for name in Usage.__struct_fields__ if (figure := getattr(stated, name))})


def _lost_a_call(events: list[TrialEvent]) -> bool:
    called = {event.id for event in events if isinstance(event, Call)}
    return any(isinstance(event, Result) and event.call not in called for event in events)


def _masked_outcome(outcome: Outcome, masker: Masker | None) -> Outcome:
    if masker is None or not (outcome.output or outcome.tests):
        return outcome
    grade, _ = masker.event(Graded("", None, output=outcome.output, tests=outcome.tests))
    return replace(outcome, output=str(grade.output), tests=grade.tests)


def _masked(events: list[TrialEvent], masker: Masker) -> tuple[list[TrialEvent], int]:
    pairs = [masker.event(event) for event in events]
    events, count = [event for event, _ in pairs], sum(count for _, count in pairs)
    if count:
        events.insert(-1, Notice("masked", count=count))
    return events, count
