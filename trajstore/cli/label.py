"""`trajstore label`: labels without the UI."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
import msgspec

from trajstore.base.errors import TrajstoreError
from trajstore.cli.common import PATH, emit_json, json_option, print_table, progress, say, store_argument, warn
from trajstore.cli.listing import open_catalog
from trajstore.cli.page_printing import print_page
from trajstore.query.catalog import Catalog
from trajstore.review.label_files import as_rows, write_labels
from trajstore.review.label_import import import_labels
from trajstore.review.review_log import ReviewLog
from trajstore.review.sitting import ReviewSession, default_reviewer
from trajstore.review.targets import Targets
from trajstore.review.taxonomies import store_taxonomies, taxonomy_with
from trajstore.store.database import Database
from trajstore.store.drafts import require_free
from trajstore_replay.labels.agreement import agreement, score
from trajstore_replay.labels.current import folded
from trajstore_replay.labels.taxonomy import DECISIVE_STEP, Taxonomy
from trajstore_replay.labels.wording import signed_words
from trajstore_replay.present.agreement_page import agreement_page
from trajstore_replay.text.display import counted, one_line, printable
from trajstore_schemas.labels import Label

_DISAGREEMENTS_SHOWN = 40
_FORMS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json"}

_reviewer_option = click.option("--reviewer", metavar="NAME", help="Default: git's user.name, else the login.")
_reviewers_option = click.option(
    "--reviewer", "reviewers", multiple=True, metavar="NAME", help="Only this reviewer's labels. May be repeated."
)
_where_option = click.option("--where", default="", metavar="FILTER", help="Only trials that this `ls` filter keeps.")
_taxonomy_option = click.option(
    "--taxonomy", metavar="NAME|FILE", help="default, mast, one that the store holds, or a JSON, TOML or YAML file."
)


def _examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  trajstore label {line}" for line in lines)


@click.group("label", epilog=_examples("add run.db 3fa1 --cause retrieval --step 4", "agreement run.db"))
def label_command() -> None:
    """Add, list, export and import labels of why trials failed, and measure agreement."""


@label_command.command(
    "add",
    epilog=f"{DECISIVE_STEP}\n\n"
    + _examples(
        "add run.db 3fa1 --cause retrieval --step 4 --note 'never opened rules.md'",
        "add run.db 3fa1 --cause execution --step 6 --settle",
    ),
)
@store_argument
@click.argument("trial")
@_reviewer_option
@click.option("--cause", "causes", multiple=True, required=True, help="Repeat it for further causes, main one first.")
@click.option("--step", type=int, metavar="N", help="The decisive step, counted from 1.")
@click.option("--agent", metavar="NAME", help="The agent responsible, where there are several.")
@click.option("--note", default="", help="Free text.")
@click.option("--settle", is_flag=True, help="Settle a disagreement. Agreement figures stay as they are.")
@_taxonomy_option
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
    with _writable(db) as catalog:
        trial = Targets(catalog).trial(trial, step)
        known = store_taxonomies(ReviewLog(catalog.database), taxonomy)
        session = _session(catalog.database, reviewer, taxonomy_with(known, causes[0]))
        save = session.settle if settle else session.label
        label = save(trial, causes[0], step=step, more_causes=causes[1:], agent=agent, note=note)
    if as_json:
        emit_json(as_rows([label])[0])
    else:
        verb = "Settled" if settle else "Corrected" if label.replaces else "Labelled"
        say(f"{verb} {trial[:8]}: {signed_words(label)}")


@label_command.command("remove", epilog=_examples("remove run.db 3fa1"))
@store_argument
@click.argument("trial")
@_reviewer_option
@click.option("--settlement", is_flag=True, help="Remove the trial's settlement instead.")
@json_option
def remove_command(db: Path, trial: str, reviewer: str | None, settlement: bool, as_json: bool) -> None:
    """Withdraw your label of a trial. The log keeps it."""
    with _writable(db) as catalog:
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
    "causes", epilog=_examples("causes run.db --taxonomy mast", "causes run.db --add flaky_test 'It fails at random.'")
)
@store_argument
@_taxonomy_option
@click.option("--add", nargs=2, metavar="NAME DESCRIPTION", help="Add a cause, for every reviewer of this store.")
@_reviewer_option
@json_option
def causes_command(
    db: Path, taxonomy: str | None, add: tuple[str, str] | None, reviewer: str | None, as_json: bool
) -> None:
    """List the causes of a taxonomy: by default, of the one that the store was last labelled with."""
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


@label_command.command("list", epilog=_examples("list run.db --reviewer first --where run:B"))
@store_argument
@_reviewers_option
@_where_option
@json_option
def list_command(db: Path, reviewers: tuple[str, ...], where: str, as_json: bool) -> None:
    """List the labels that stand, oldest first."""
    with open_catalog(db) as catalog:
        labels = _labels(catalog, where, reviewers)
        if as_json:
            emit_json(as_rows(labels))
        elif not labels:
            warn("No labels. Add some with `trajstore tui` or `trajstore label add`.")
        else:
            print_table(
                ("trial", "task", "reviewer", "cause", "step", "agent", "note"),
                [
                    (
                        *(label.trial[:8], (row := catalog.row(label.trial)) and row.task and one_line(row.task, 32)),
                        *(
                            label.reviewer + " (settled)" * label.settlement,
                            " ".join((label.cause, *label.more_causes)),
                        ),
                        *(label.step, label.agent, one_line(label.note, 60)),
                    )
                    for label in labels
                ],
                right=("step",),
            )


@label_command.command("export", epilog=_examples("export run.db > labels.csv", "export run.db -o labels.jsonl"))
@store_argument
@click.option("--output", "-o", type=PATH, help="Write this file. CSV gets the byte order mark that Excel needs.")
@click.option(
    "--format", "form", type=click.Choice(["csv", "jsonl", "json"]), help="Default: by the file's name, else csv."
)
@_reviewers_option
@_where_option
@json_option
def export_command(
    db: Path, output: Path | None, form: str | None, reviewers: tuple[str, ...], where: str, as_json: bool
) -> None:
    """Write the labels that stand as CSV, JSON Lines or JSON. No cell can run as a formula."""
    with open_catalog(db) as catalog:
        labels = _labels(catalog, where, reviewers)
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


@label_command.command(
    "import", epilog=_examples("import run.db labels.csv", "import run.db judge.jsonl --reviewer m1")
)
@store_argument
@click.argument("file", type=PATH)
@click.option("--reviewer", default="", metavar="NAME", help="The reviewer of rows that name none.")
@_taxonomy_option
@click.option("--overwrite", is_flag=True, help="Also take rows that the store has since corrected or removed.")
@json_option
def import_command(db: Path, file: Path, reviewer: str, taxonomy: str | None, overwrite: bool, as_json: bool) -> None:
    """Add the labels of a CSV or JSON Lines file: all of them, or none if a row is bad.

    The columns are trial, reviewer, cause, step, agent and note. Importing a file again adds nothing.
    """
    with _writable(db) as catalog:
        result = import_labels(catalog, file, reviewer=reviewer, taxonomy=taxonomy, overwrite=overwrite)
    for warning in result.warnings:
        warn(f"{file}: {warning}")
    if as_json:
        emit_json(result)
    else:
        say(f"{counted(result.added, 'label')} added, {result.corrected:,} corrected, {result.unchanged:,} unchanged.")


@label_command.command(
    "agreement", epilog=_examples("agreement run.db", "agreement run.db --reviewer m1 --against first")
)
@store_argument
@_reviewers_option
@click.option("--against", metavar="NAME", help="Also score each other reviewer against this one, by exact match.")
@_where_option
@json_option
def agreement_command(db: Path, reviewers: tuple[str, ...], against: str | None, where: str, as_json: bool) -> None:
    """Measure how far reviewers agree on causes and decisive steps. Settlements do not count."""
    with open_catalog(db) as catalog:
        labels = _labels(catalog, where)
        everyone = sorted({label.reviewer for label in catalog.labels() if not label.settlement})
        chosen, reference = _spelt(db, reviewers, everyone), _spelt(db, [against] if against else [], everyone)
        result = agreement(labels, chosen + reference if chosen else ())
        scores = [score(labels, name, other) for other in reference for name in chosen or everyone if name != other]
        used = {label.taxonomy.partition("/")[0] for label in labels if label.reviewer in result.reviewers} - {""}
        if len(used) > 1:
            warn(f"The labels use different taxonomies ({', '.join(sorted(used))}). Choose some with --reviewer.")
        if as_json:
            disagreements = [
                msgspec.structs.asdict(one)
                | {"labels": as_rows(one.labels), "settlement": one.settlement and as_rows([one.settlement])[0]}
                for one in result.disagreements
            ]
            emit_json(msgspec.structs.asdict(result) | {"disagreements": disagreements, "scores": scores})
        else:
            print_page(agreement_page(result, scores, (), {}, _DISAGREEMENTS_SHOWN))


@contextmanager
def _writable(db: Path) -> Iterator[Catalog]:
    with Database(db, write=True) as database:
        with progress("Indexing") as update:
            catalog = Catalog(database, update)
        with catalog:
            yield catalog


def _session(database: Database, reviewer: str | None, taxonomy: Taxonomy | None = None) -> ReviewSession:
    return ReviewSession(database, default_reviewer() if reviewer is None else reviewer, taxonomy)


def _labels(catalog: Catalog, where: str, reviewers: Sequence[str] = ()) -> list[Label]:
    kept = set(catalog.ids(where)) if where else None
    wanted = set(map(folded, reviewers))
    labels = [label for label in catalog.labels() if kept is None or label.trial in kept]
    return [label for label in labels if not wanted or folded(label.reviewer) in wanted]


def _spelt(db: Path, names: Sequence[str], everyone: Sequence[str]) -> list[str]:
    spelling = {folded(name): name for name in everyone}
    if absent := [name for name in names if folded(name) not in spelling]:
        raise TrajstoreError(f"{db}: no labels by {absent[0]!r}. Reviewers: {', '.join(everyone) or 'none yet'}.")
    return [spelling[folded(name)] for name in names]
