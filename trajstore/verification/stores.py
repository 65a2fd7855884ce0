"""Verifies whole stores. Several are one set, in which a trial counts once."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.base.parallel import Workers
from trajstore.query.catalog import resolve_trial
from trajstore.store.database import Database
from trajstore.store.streams import trial_of
from trajstore.verification.seal import Copies
from trajstore.verification.stream_checks import Checked
from trajstore.verification.work_units import NamedStore, Survey, check_batch, check_groups, survey
from trajstore_schemas.custody import Head
from trajstore_schemas.integrity import Integrity, Problem, Verification
from trajstore_schemas.judgement import Judgement

Progress = Callable[[int, int], None]

# Groups of streams in a worker's task: enough tasks to keep all busy, each worth opening the store for.
_TASKS = 64
_LARGEST_BATCH = 500


def verify_stores(
    paths: Sequence[Path],
    *,
    trial: str | None = None,
    strict: bool = False,
    seals: Mapping[str, Mapping[str, Head]] | None = None,
    workers: Workers | None = None,
    progress: Progress | None = None,
) -> Verification:
    """`seals` holds each seal's heads, by a name to show."""
    workers, integrity, copies = workers or Workers(), Integrity(), Copies()
    names = {os.path.realpath(path): os.fspath(path) for path in paths}
    places = [NamedStore(name, path, workers.remote) for path, name in names.items()]
    if trial is not None:
        trial = _resolve(paths, trial)
    surveys = []
    for found in workers.map(partial(survey, trial, len(places) > 1 or bool(seals)), places):
        integrity.problems += found.problems
        copies.add(found.place.name, found.heads)
        surveys.append(replace(found, heads={}))

    judgements: dict[str, Judgement] = {}
    superseded: set[str] = set()
    total = sum(len(found.groups) for found in surveys)
    for done, (place, checked) in enumerate(_check(surveys, strict, workers, total), 1):
        integrity.problems += checked.problems
        integrity.events += checked.events
        superseded.update(checked.supersedes)
        if judgement := checked.judgement:
            longest = copies.longest.get(judgement.trial)
            if judgement.trial not in judgements or (longest and longest[0] == place.name):
                judgements[judgement.trial] = judgement
        if progress:
            progress(min(done, total), total)

    if len(places) > 1:
        integrity.problems += copies.forks()
        integrity.events = sum(head.length for _, head in copies.longest.values())
    if seals:
        _check_seals(integrity, copies, seals, trial, places[0].name)
    integrity.problems = _once_each(integrity.problems)
    integrity.ok = not integrity.problems
    integrity.anchored = integrity.ok and bool(seals)
    for problem in integrity.problems:
        if known := judgements.get(problem.stream or ""):
            reason = f"the record is damaged: {problem.problem}"
            judgements[known.trial] = Judgement(known.trial, known.task, "unknown", known.basis, reason)
    trials = [judgement for judgement in judgements.values() if judgement.trial not in superseded]
    trials.sort(key=lambda judgement: (judgement.task or "", judgement.trial))
    return Verification(integrity.ok and bool(trials) and all(judgement.ok for judgement in trials), integrity, trials)


def require_intact(path: Path, progress: Progress | None = None, *, shown: Path | None = None) -> Verification:
    """For commands that must not pass damage on."""
    result = verify_stores([path], progress=progress)
    if result.integrity.problems:
        first = result.integrity.problems[0]
        place = f" at {first.stream}" if first.stream else ""
        raise DamagedStoreError(
            f"{shown or path}: the store is damaged{place}: {first.problem.partition('. `')[0]}. Nothing was written."
            " `trajstore salvage` copies what is intact."
        )
    return result


def _resolve(paths: Sequence[Path], name: str) -> str:
    found, absent = set(), []
    for path in paths:
        with Database(path) as database:
            try:
                found.add(resolve_trial(database, name))
            except TrajstoreError as error:
                if not str(error).startswith(f"{database.name}: no trial"):
                    raise
                absent.append(error)
    if len(found) > 1:
        raise TrajstoreError(f"{name!r} matches {len(found)} trials in these stores. Name one by its id.")
    if not found:
        raise absent[0]
    return found.pop()


def _check(surveys: list[Survey], strict: bool, workers: Workers, total: int) -> Iterator[tuple[NamedStore, Checked]]:
    surveys = [found for found in surveys if found.groups]
    if workers.serial:
        for found in surveys:
            yield from ((found.place, checked) for checked in check_groups(strict, found.place, found.groups))
        return
    size = min(total // _TASKS + 1, _LARGEST_BATCH)
    batches = (
        (found.place, found.groups[start : start + size])
        for found in surveys
        for start in range(0, len(found.groups), size)
    )
    for place, batch in workers.map(partial(check_batch, strict), batches):
        yield from ((place, checked) for checked in batch)


def _check_seals(
    integrity: Integrity, copies: Copies, seals: Mapping[str, Mapping[str, Head]], trial: str | None, store: str
) -> None:
    for name, seal in seals.items():
        wanted = seal if trial is None else {stream: seal[stream] for stream in seal if trial_of(stream) == trial}
        integrity.problems += copies.against_seal(name, wanted, store)
    sealed: dict[str, int] = {}
    for seal in seals.values():
        sealed.update({stream: max(head.length, sealed.get(stream, 0)) for stream, head in seal.items()})
    integrity.unsealed_events = sum(
        max(head.length - sealed.get(stream, 0), 0) for stream, (_, head) in copies.longest.items()
    )


def _once_each(problems: list[Problem]) -> list[Problem]:
    """Several checks can meet the same damage. The first to name a place speaks for it."""
    first: dict[object, Problem] = {}
    for problem in problems:
        first.setdefault((problem.store, problem.stream, problem.seq), problem)
    return list(first.values())
