"""`trajstore label`: labels without the UI."""

import io
import sys
from pathlib import Path

import click
import msgspec

from trajstore.base.errors import TrajstoreError
from trajstore.cli.common import (
    PATH,
    emit_json,
    json_option,
    no_mask_option,
    print_table,
    reviewer_option,
    say,
    store_argument,
    warn,
)
from trajstore.cli.filters import where_option
from trajstore.cli.label_agreement import agreement_command
from trajstore.cli.label_options import chosen_labels, examples, is_chosen, reviewers_option, taxonomy_option, writable
from trajstore.cli.label_suggest import suggest_command
from trajstore.cli.listing import open_catalog
from trajstore.query.catalog import Catalog
from trajstore.reporting.secrets import ReportMasker
from trajstore.review.label_files import as_rows, suggestion_row, write_labels
from trajstore.review.label_import import import_labels
from trajstore.review.review_log import ReviewLog
from trajstore.review.sitting import ReviewSession, default_reviewer
from trajstore.review.suggesting.stored import stored_suggestions
from trajstore.review.targets import Targets
from trajstore.review.taxonomies import store_taxonomies, taxonomy_with
from trajstore.store.database import Database
from trajstore.store.drafts import require_free
from trajstore_replay.labels.suggestions import as_label, labeller
from trajstore_replay.labels.taxonomy import DECISIVE_STEP, Taxonomy
from trajstore_replay.labels.wording import signed_words
from trajstore_replay.text.display import counted, one_line, printable
from trajstore_schemas.labels import Label

_FORMS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json"}


@click.group(
    "label",
    commands=[agreement_command, suggest_command],
    epilog=examples("add run.db 3fa1 --cause retrieval --step 4", "agreement run.db"),
)
def label_command() -> None:
    """Record why trials failed, ask a model for a first pass, and measure agreement."""


@label_command.command(
    "add",
    epilog=f"{DECISIVE_STEP}\n\n"
    + examples(
        "add run.db 3fa1 --cause retrieval --step 4 --note 'never opened rules.md'",
        "add run.db 3fa1 --cause execution --step 6 --settle",
    ),
)
@store_argument
@click.argument("trial")
@reviewer_option
@click.option("--cause", "causes", multiple=True, required=True, help="The cause. Repeatable, the main one first.")
@click.option("--step", type=int, metavar="N", help="The decisive step, counted from 1.")
@click.option("--agent", metavar="NAME", help="The agent at fault, in a trial with several.")
@click.option("--note", default="", help="Free text.")
@click.option("--settle", is_flag=True, help="Settle a disagreement. Agreement figures are unchanged.")
@taxonomy_option
@json_option
def add_command(
    db: Path,
    trial: str,
    reviewer: str | None,
    causes: tuple[str, ...],
    step: int | None,
    agent: str | None,
    note: str,
    settle: bool,
    taxonomy: str | None,
    as_json: bool,
) -> None:
    """Label a trial, or correct your label of it. `trajstore label causes DB` lists the causes."""
    with writable(db) as catalog:
        trial = Targets(catalog).trial(trial, step)
        known = store_taxonomies(ReviewLog(catalog.database), taxonomy)
        session = _session(catalog.database, reviewer, taxonomy_with(known, causes[0]))
        label = session.label(
            trial, causes[0], step=step, more_causes=causes[1:], agent=agent, note=note, settle=settle
        )
    if as_json:
        emit_json(as_rows([label])[0])
    else:
        verb = "Settled" if settle else "Corrected" if label.replaces else "Labelled"
        say(f"{verb} {trial[:8]}: {signed_words(label)}")


@label_command.command("remove", epilog=examples("remove run.db 3fa1"))
@store_argument
@click.argument("trial")
@reviewer_option
@click.option("--settlement", is_flag=True, help="Remove the trial's settlement instead.")
@json_option
def remove_command(db: Path, trial: str, reviewer: str | None, settlement: bool, as_json: bool) -> None:
    """Withdraw your label of a trial. It stays in the store's history."""
    with writable(db) as catalog:
        trial, session = Targets(catalog).trial(trial), _session(catalog.database, reviewer)
        removed = session.remove(trial, settlement=settlement)
    if not removed:
        what = "settlement" if settlement else f"label by {session.reviewer!r}"
        raise TrajstoreError(f"{db}: trial {trial[:8]} has no {what}. `trajstore label list` shows what it has.")
    if as_json:
        emit_json(as_rows(removed))
    else:
        say(f"Removed from {trial[:8]}: {'; '.join(map(signed_words, removed))}")


@label_command.command(
    "causes", epilog=examples("causes run.db --taxonomy mast", "causes run.db --add flaky_test 'It fails at random.'")
)
@store_argument
@taxonomy_option
@click.option("--add", nargs=2, metavar="NAME DESCRIPTION", help="Add a cause, for every reviewer of this store.")
@reviewer_option
@json_option
def causes_command(
    db: Path, taxonomy: str | None, add: tuple[str, str] | None, reviewer: str | None, as_json: bool
) -> None:
    """List the causes of a taxonomy. The default is the one last used in this store."""
    with Database(db, write=bool(add)) as database:
        chosen = store_taxonomies(ReviewLog(database), taxonomy)[0]
        if add:
            session = _session(database, reviewer, chosen)
            session.add_cause(*add)
            chosen = session.taxonomy
    if as_json:
        causes = [msgspec.structs.asdict(cause) for cause in chosen.causes]
        emit_json({"taxonomy": chosen.tag, "credit": chosen.credit, "causes": causes})
    else:
        say(f"{chosen.tag}  {chosen.credit}".rstrip())
        print_table(("cause", "description"), [(cause.name, cause.description) for cause in chosen.causes])


@label_command.command("list", epilog=examples("list run.db --reviewer first --where run:B"))
@store_argument
@reviewers_option
@where_option
@json_option
def list_command(db: Path, reviewers: tuple[str, ...], where: str, as_json: bool) -> None:
    """List the current labels, oldest first, and then models' suggestions."""
    with open_catalog(db) as catalog:
        labels = chosen_labels(catalog, where, reviewers)
        suggestions = [
            one
            for one in stored_suggestions(catalog, where)
            if one.cause and (is_chosen(labeller(one.model), reviewers) or is_chosen(one.model, reviewers))
        ]
        if as_json:
            emit_json([*as_rows(labels), *map(suggestion_row, suggestions)])
        elif labels or suggestions:
            rows = [_table_row(label, catalog) for label in (*labels, *map(as_label, suggestions))]
            print_table(("trial", "task", "reviewer", "cause", "step", "agent", "note"), rows, right=("step",))
        else:
            warn("No labels. Add some with `trajstore tui` or `trajstore label add`.")


@label_command.command("export", epilog=examples("export run.db > labels.csv", "export run.db -o labels.jsonl"))
@store_argument
@click.option("--output", "-o", type=PATH, help="Write to this file instead of standard output.")
@click.option(
    "--format", "form", type=click.Choice(["csv", "jsonl", "json"]), help="[default: from the file's name, or csv]"
)
@reviewers_option
@where_option
@no_mask_option
@json_option
def export_command(
    db: Path,
    output: Path | None,
    form: str | None,
    reviewers: tuple[str, ...],
    where: str,
    no_mask: bool,
    as_json: bool,
) -> None:
    """Export reviewers' current labels as CSV, JSON Lines or JSON."""
    with open_catalog(db) as catalog:
        labels = chosen_labels(catalog, where, reviewers)
        labels = labels if no_mask else list(map(ReportMasker(), labels))
        form = form or _FORMS.get(output.suffix.lower() if output else "", "csv")
        buffer = io.StringIO(newline="")
        write_labels(buffer, labels, form)
        text = buffer.getvalue()
        if output:
            require_free(output, [db], replace=True)
            output.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))
            warn(f"Wrote {counted(len(labels), 'label')} to {output}.")
        if as_json:
            emit_json(as_rows(labels))
        elif not output:
            sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode())


@label_command.command("import", epilog=examples("import run.db labels.csv", "import run.db judge.jsonl --reviewer m1"))
@store_argument
@click.argument("file", type=PATH)
@click.option("--reviewer", default="", metavar="NAME", help="The reviewer for rows that have none.")
@taxonomy_option
@click.option("--overwrite", is_flag=True, help="Also import rows that have since been corrected or removed.")
@json_option
def import_command(db: Path, file: Path, reviewer: str, taxonomy: str | None, overwrite: bool, as_json: bool) -> None:
    """Import labels from a CSV or JSON Lines file. If any row is bad, none is imported.

    The columns are trial, reviewer, cause, step, agent and note. Importing a file again adds nothing.
    """
    with writable(db) as catalog:
        result = import_labels(catalog, file, reviewer=reviewer, taxonomy=taxonomy, overwrite=overwrite)
    for warning in result.warnings:
        warn(f"{file}: {warning}")
    if as_json:
        emit_json(result)
    else:
        say(f"{counted(result.added, 'label')} added, {result.corrected:,} corrected, {result.unchanged:,} unchanged.")


def _session(database: Database, reviewer: str | None, taxonomy: Taxonomy | None = None) -> ReviewSession:
    return ReviewSession(database, default_reviewer() if reviewer is None else reviewer, taxonomy)


def _table_row(label: Label, catalog: Catalog) -> tuple[object, ...]:
    task = (row := catalog.row(label.trial)) and row.task and one_line(row.task, 32)
    reviewer, causes = label.reviewer + " (settled)" * label.settlement, " ".join((label.cause, *label.more_causes))
    return label.trial[:8], task, reviewer, causes, label.step, label.agent, one_line(label.note, 60)
