"""`trajstore verify`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import click
import msgspec

from trajstore.base.errors import DamagedStoreError
from trajstore.base.parallel import workers
from trajstore.cli.common import PATH, cluster_option, emit_json, jobs_option, json_option, progress, say
from trajstore.cli.findings import Readings, print_verification
from trajstore.store.database import Database
from trajstore.store.drafts import require_free
from trajstore.store.reading import load_trial
from trajstore.verification.seal import Copies, heads_of, read_seal
from trajstore.verification.stores import verify_stores
from trajstore_replay.log.state import TrialState
from trajstore_replay.present.explain import explain as explain_steps
from trajstore_replay.text.display import counted
from trajstore_schemas.integrity import Verification

_EPILOG = """\b
Examples:
  trajstore verify run.db
  trajstore verify run.db --trial 3f2a --explain
  trajstore verify run.db --workspace . --junit verify.xml
  trajstore verify run.db --seal run.seal
  trajstore verify workers/*.db --jobs 8

\b
Exit status:
  0  the store is intact, holds a trial, and has no finding
  1  a claim is not supported, a trial has a violation, or there is no trial
  2  wrong call or unusable file
  3  the store is damaged, does not match its seal, or forks from another
"""


@click.command("verify", epilog=_EPILOG)
@click.argument("dbs", metavar="DB...", nargs=-1, required=True, type=PATH)
@click.option("--trial", metavar="TRIAL", help="Verify this trial only.")
@click.option("--strict", is_flag=True, help="Allow no excuses, such as a harmless last edit.")
@click.option(
    "--workspace",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Also compare each claim's revision with this folder as it is now.",
)
@click.option("--seal", "seals", type=PATH, metavar="FILE", multiple=True, help="Also check against this seal.")
@click.option("--junit", type=PATH, metavar="FILE", help="Also write the result as JUnit XML.")
@click.option("--explain", is_flag=True, help="Show how each step was read.")
@click.option("--all", "show_all", is_flag=True, help="Print sound trials too, not only findings.")
@jobs_option
@cluster_option
@json_option
def verify_command(
    dbs: tuple[Path, ...],
    trial: str | None,
    strict: bool,
    workspace: Path | None,
    seals: tuple[Path, ...],
    junit: Path | None,
    explain: bool,
    show_all: bool,
    jobs: int,
    cluster: str | None,
    as_json: bool,
) -> None:
    """Check every hash in the store, and judge each claim against its evidence.

    Nothing is executed. A verdict is about evidence, not about whether the work is right.
    Several stores are one set: a trial that is in two of them counts once.
    """
    # A device, such as /dev/stdout, holds nothing that could be lost.
    if junit is not None and (junit.is_file() or not junit.exists()):
        require_free(junit, [*dbs, *seals], replace=True)
    sealed = {str(path): read_seal(path) for path in seals}
    with workers(jobs, cluster) as pool, progress("Verifying") as update:
        result = verify_stores(dbs, trial=trial, strict=strict, seals=sealed, workers=pool, progress=update)
    if workspace is not None:
        _compare_with_disk(result, dbs, workspace, [*seals, *filter(None, [junit])])
    if junit is not None:
        from trajstore.verification.junit import write_junit

        write_junit(result, junit)
    readings = {each.id: explain_steps(each) for _, each in _load(dbs, result)} if explain else {}
    if as_json:
        emit_json(_with_readings(result, readings) if explain else result)
    else:
        print_verification(result, dbs, show_all=show_all or explain or len(result.trials) == 1, readings=readings)
        if result.integrity.anchored and (later := result.integrity.unsealed_events):
            say(f"The seal does not cover {counted(later, 'later event')}; `trajstore seal` prints a new one.")
    raise SystemExit(0 if result.ok else 1 if result.integrity.ok else 3)


def _load(dbs: Sequence[Path], result: Verification) -> Iterator[tuple[int, TrialState]]:
    """The longest copy of each undamaged trial, with its place in the result."""
    damaged = {problem.stream for problem in result.integrity.problems}
    places = {each.trial: place for place, each in enumerate(result.trials) if each.trial not in damaged}
    copies = Copies()
    for path in dbs:
        with suppress(DamagedStoreError), Database(path) as database:
            copies.add(str(path), heads_of(database, filter(places.__contains__, database.streams())))
    for store, held in groupby(copies.longest, key=lambda trial_id: copies.longest[trial_id][0]):
        with Database(store) as database:
            yield from ((places[trial_id], load_trial(database, trial_id)) for trial_id in held)


def _compare_with_disk(result: Verification, dbs: Sequence[Path], workspace: Path, own_files: Sequence[Path]) -> None:
    from trajstore.verification.disk import against_disk

    for place, trial in _load(dbs, result):
        result.trials[place] = against_disk(result.trials[place], trial, workspace, own_files)
    result.ok = result.ok and all(judgement.ok for judgement in result.trials)


def _with_readings(result: Verification, readings: Readings) -> object:
    plain = msgspec.to_builtins(result)
    for trial in plain["trials"]:
        trial["explanation"] = readings.get(trial["trial"], [])
    return plain
