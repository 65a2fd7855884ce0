"""What the `label` commands share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from trajstore.cli.common import progress
from trajstore.query.catalog import Catalog
from trajstore.query.reader import Reader
from trajstore.store.database import Database
from trajstore_replay.labels.current import folded
from trajstore_schemas.labels import Label

reviewers_option = click.option(
    "--reviewer", "reviewers", multiple=True, metavar="NAME", help="Only this reviewer's labels. Repeatable."
)
taxonomy_option = click.option(
    "--taxonomy", metavar="NAME|FILE", help="The causes: default, mast, a stored taxonomy or a file."
)


def examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  trajstore label {line}" for line in lines)


@contextmanager
def writable(db: Path) -> Iterator[Catalog]:
    with Reader(Database(db, write=True)) as reader:
        with progress("Indexing") as update:
            catalog = reader.index(update)
        yield catalog


def chosen_labels(catalog: Catalog, where: str, reviewers: Sequence[str] = ()) -> list[Label]:
    kept = set(catalog.ids(where)) if where else None
    labels = [label for label in catalog.labels() if kept is None or label.trial in kept]
    return [label for label in labels if is_chosen(label.reviewer, reviewers)]


def is_chosen(name: str, reviewers: Sequence[str]) -> bool:
    return not reviewers or folded(name) in map(folded, reviewers)
