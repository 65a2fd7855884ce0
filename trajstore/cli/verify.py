"""`trajstore verify`."""

from collections.abc import Sequence
from pathlib import Path

import click
import msgspec

from trajstore.base.parallel import workers
from trajstore.cli.common import (
    FOLDER,
    PATH,
    cluster_option,
    emit_json,
    jobs_option,
    json_option,
    progress,
    say,
    stores_argument,
)
from trajstore.cli.demands import fail_on_option, require_option
from trajstore.cli.verification_text import Readings, print_verification
from trajstore.store.drafts import require_free
from trajstore.verification.seal import read_seal
from trajstore.verification.stores import verify_stores
from trajstore_replay.present.explain import explain as explain_steps
from trajstore_replay.text.display import counted
from trajstore_schemas.integrity import Verification

_EPILOG = """\b
Examples:
  trajstore verify run.db
  trajstore verify run.db --trial 3f2a --explain
  trajstore verify run.db --commit HEAD --require 'pytest -q'

\b
Exit status:
  0  the store is intact, with no findings
  1  a claim is not supported, a trial has a violation, or there is no trial
  2  invalid arguments or an unusable file
  3  the store is damaged, does not match its seal, or conflicts with another
"""


@click.command("verify", epilog=_EPILOG)
@stores_argument
@click.option("--trial", metavar="TRIAL", help="Verify this trial only.")
@click.option("--strict", is_flag=True, help="Make no exceptions, such as for a harmless last edit.")
@click.option("--workspace", type=FOLDER, help="Also compare each claim's revision with this folder as it is now.")
@click.option("--commit", metavar="REV", help="Only verify that the checks passed on this commit's files.")
@require_option
@fail_on_option
@click.option("--seal", "seals", type=PATH, metavar="FILE", multiple=True, help="Also check against this seal.")
@click.option("--junit", type=PATH, metavar="FILE", help="Also write the result as JUnit XML.")
@click.option("--explain", is_flag=True, help="Show how each step was read.")
@click.option("--all", "show_all", is_flag=True, help="Also print trials with no finding.")
@jobs_option
@cluster_option
@json_option
def verify_command(
    dbs: tuple[Path, ...],
    trial: str | None,
    strict: bool,
    workspace: Path | None,
    commit: str | None,
    required: tuple[tuple[str, ...], ...],
    fail_on: tuple[str, ...],
    seals: tuple[Path, ...],
    junit: Path | None,
    explain: bool,
    show_all: bool,
    jobs: int,
    cluster: str | None,
    as_json: bool,
) -> None:
    """Check every hash in the store, and judge each claim against its evidence.

    Nothing is executed. A trial that is in several stores counts once.
    """
    # A device, such as /dev/stdout, holds nothing that could be lost.
    if junit is not None and (junit.is_file() or not junit.exists()):
        require_free(junit, [*dbs, *seals], replace=True)
    if commit is not None and workspace is not None:
        raise click.UsageError("--commit and --workspace cannot be combined.")
    questions = None
    if commit is not None or workspace is not None or required or fail_on:
        from trajstore.verification.demands import Demands
        from trajstore.verification.questions import Questions

        questions = Questions(Demands(required, fail_on, strict), commit, workspace, [*seals, *filter(None, [junit])])
    sealed = {str(path): read_seal(path) for path in seals}
    with workers(jobs, cluster) as pool, progress("Verifying") as update:
        result = verify_stores(dbs, trial=trial, strict=strict, seals=sealed, workers=pool, progress=update)
    if questions:
        questions.answer(dbs, result)
    if junit is not None:
        from trajstore.reporting.secrets import ReportMasker
        from trajstore.verification.junit import write_junit

        write_junit(result, junit, ReportMasker())
    readings = _readings(dbs, result) if explain else {}
    if as_json:
        emit_json(_with_readings(result, readings) if explain else result)
    elif commit is not None and result.integrity.ok and not result.trials:
        say(f"No trial in the store is hashed, so none can be compared with {commit}.")
    else:
        show_all = show_all or explain or commit is not None or len(result.trials) == 1
        print_verification(result, dbs, show_all=show_all, readings=readings)
        if result.integrity.anchored and (later := result.integrity.unsealed_events):
            say(f"The seal does not cover {counted(later, 'later event')}; `trajstore seal` prints a new one.")
    raise SystemExit(0 if result.ok else 1 if result.integrity.ok else 3)


def _readings(dbs: Sequence[Path], result: Verification) -> Readings:
    from trajstore.verification.judged_trials import judged_trials

    with judged_trials(dbs, result) as trials:
        return {trial.id: explain_steps(trial.state) for trial in trials}


def _with_readings(result: Verification, readings: Readings) -> object:
    plain = msgspec.to_builtins(result)
    for trial in plain["trials"]:
        trial["explanation"] = readings.get(trial["trial"], [])
    return plain
