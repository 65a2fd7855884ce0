"""A copy of a store with its secrets masked."""

import time
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from trajstore.base.errors import TrajstoreError, bad_input
from trajstore.custody.masking import EventMasker
from trajstore.store.database import Database
from trajstore.store.drafts import draft_of, filling
from trajstore.store.packing import Packed
from trajstore.store.positions import in_stored_order
from trajstore.store.reading import Blobs, checked_events, fold_events
from trajstore.store.streams import is_trial, store_stream, trial_of
from trajstore.verification.stores import Progress, require_intact, verify_stores
from trajstore_replay.text.display import counted
from trajstore_replay.text.secrets import Masker
from trajstore_replay.verdict.judge import judge
from trajstore_schemas.codec import encode
from trajstore_schemas.custody import Derived
from trajstore_schemas.events import Ended, Notice
from trajstore_schemas.integrity import Verification
from trajstore_schemas.judgement import Judgement

_HEADS_PER_EVENT = 1000


class Redacted(Struct):
    trials: int
    # Places that were masked, and the trials whose own events or files held any.
    masked: int
    masked_trials: int
    renamed_files: int


def redact(db: Path, out: Path, patterns: Sequence[str] = (), progress: Progress | None = None) -> Redacted:
    """Trial ids stay. The copy gets its name only if it verifies, with the verdicts of its source."""
    masker = _masker(patterns)
    with draft_of(out, [db]) as draft:
        require_intact(db, progress)
        with Database(db) as source, filling(draft) as target:
            masking = EventMasker(masker, source, target)
            before = _write(source, target, masking)
        after = verify_stores([draft], progress=progress)
        _require_same(db, before, after)
    changed = sum(judgement.trial in before for judgement in after.trials)
    return Redacted(len(after.trials), masking.count, changed, masking.renamed_files)


def first_secret(source: Database, patterns: Sequence[str] = ()) -> str | None:
    """Names the first trial, or other stream, in which `redact` would mask something."""
    masker = EventMasker(_masker(patterns), source, None)
    for stream in in_stored_order(source):
        masker.begin_trial()
        rows = source.rows(stream)
        for (_, body, _), event in zip(rows, checked_events(stream, rows), strict=True):
            masker.body(body, event)
        if masker.count:
            return f"trial {trial[:8]}" if (trial := trial_of(stream)) else stream
    return None


def _masker(patterns: Sequence[str]) -> Masker:
    with bad_input():
        return Masker(patterns)


def _write(source: Database, target: Database, masker: EventMasker) -> dict[str, Judgement]:
    """Returns the source's verdict on each trial that changed, from the very events that were copied."""
    groups: dict[str, list[str]] = {}
    for stream in in_stored_order(source):
        groups.setdefault(trial_of(stream) or stream, []).append(stream)
    verdicts, heads, read_blob = {}, [], Blobs(source)
    for key, group in groups.items():
        masker.begin_trial()
        # A trial comes before its side streams, which name its revisions.
        for stream in sorted(group, key=lambda name: name != key):
            rows, before = source.rows(stream), masker.count
            events = checked_events(stream, rows)
            bodies = [masker.body(body, event) for (_, body, _), event in zip(rows, events, strict=True)]
            if is_trial(stream) and masker.count > before:
                verdicts[stream] = judge(fold_events(stream, events, read_blob))
                notice = encode(Notice("masked", count=masker.count - before))
                bodies.insert(len(bodies) - isinstance(events[-1], Ended), notice)
            target.append_packed(stream, Packed(bodies, {}))
            heads.append((stream, rows[-1][2]))
    parts = range(0, len(heads) or 1, _HEADS_PER_EVENT)
    derived = [Derived("redact", dict(heads[start : start + _HEADS_PER_EVENT]), time.time()) for start in parts]
    target.append(store_stream("derived"), derived)
    return verdicts


def _require_same(db: Path, before: dict[str, Judgement], after: Verification) -> None:
    advice = "Nothing was written. Narrow the pattern, or leave such trials out with `trajstore export --where`."
    if after.integrity.problems:
        problem = after.integrity.problems[0]
        raise TrajstoreError(f"{db}: masking would break {problem.stream}: {problem.problem}. {advice}")
    changes = []
    for new in after.trials:
        old = before.get(new.trial, new)
        if (old.verdict, old.violations) != (new.verdict, new.violations):
            was, now = (" + ".join((each.verdict, *each.violations)) for each in (old, new))
            changes.append(f"{old.trial[:8]} from {was} to {now}")
    if changes:
        named = "; ".join(changes[:3]) + "; ..." * (len(changes) > 3)
        raise TrajstoreError(
            f"{db}: masking would change the verdict of {counted(len(changes), 'trial')} ({named}). {advice}"
        )
