"""`trajstore suite` and `trajstore demo`."""

from pathlib import Path

import click

from trajstore.cli.common import PATH, emit_json, json_option, print_table, progress, quoted, say, warn
from trajstore.cli.verification_text import print_verification
from trajstore.harness.scenarios import SCENARIOS
from trajstore.harness.suite import ScenarioResult, run_suite
from trajstore.store.database import Database
from trajstore.verification.stores import verify_stores
from trajstore.workspace.folders import scratch_folder

_CAVEAT = "The agents are scripted: this tests the runtime, not a model's skill or its resistance to injection."


@click.command("suite", epilog="\b\nExamples:\n  trajstore suite\n  trajstore suite run.db --json")
@click.argument("db", type=PATH, required=False)
@json_option
def suite_command(db: Path | None, as_json: bool) -> None:
    """Test the runtime's guards with ten scripted scenarios, and add their trials to DB if one is named.

    Exits with 1 if a scenario does not end as expected.
    """
    with scratch_folder() as scratch:
        results = _record(db or scratch / "suite.db", reuse=False)
    if as_json:
        emit_json(results)
        warn(_CAVEAT)
    else:
        _print_results(results)
    raise SystemExit(0 if all(result.ok for result in results) else 1)


@click.command("demo", epilog="\b\nExamples:\n  trajstore demo\n  trajstore demo run.db && trajstore tui run.db")
@click.argument("db", type=PATH, default="demo.db")
@json_option
def demo_command(db: Path, as_json: bool) -> None:
    """Record the example scenarios into DB (default: demo.db), and verify it.

    Scenarios already in DB are skipped, and its other trials are kept.
    """
    results = _record(db, reuse=True)
    verification = verify_stores([db])
    if as_json:
        emit_json({"store": db, "scenarios": results, "verification": verification})
    else:
        _print_results(results)
        say(f"\n$ {quoted('trajstore', 'verify', db)}", bold=True)
        print_verification(verification, [db])
        say("\nThese findings are expected: each is a claim without enough evidence. To browse:")
        stale = next(result.trial[:8] for result in results if result.scenario == "stale")
        for command, *rest in (("tui",), ("ls",), ("show", stale), ("diff", stale)):
            say(f"  {quoted('trajstore', command, db, *rest)}")
    raise SystemExit(3 if not verification.integrity.ok else 0 if all(result.ok for result in results) else 1)


def _record(db: Path, *, reuse: bool) -> list[ScenarioResult]:
    results = []
    with Database(db, create=True) as database, progress("Running the scenarios") as update:
        for result in run_suite(database, reuse=reuse):
            results.append(result)
            update(len(results), len(SCENARIOS))
    return results


def _print_results(results: list[ScenarioResult]) -> None:
    rows = []
    for scenario, result in zip(SCENARIOS, results, strict=True):
        wrong = f"NO: expected {scenario.status}, {scenario.steps} steps, {scenario.verdict}"
        rows.append(
            (scenario.name, scenario.story, result.status, result.steps, result.verdict, "yes" if result.ok else wrong)
        )
    print_table(("scenario", "what happens", "status", "steps", "verdict", "as declared"), rows, right=["steps"])
    passed = sum(result.ok for result in results)
    say(f"{passed} of {len(results)} scenarios ended as expected. A correct rejection counts as a pass.", bold=True)
    say(_CAVEAT)
