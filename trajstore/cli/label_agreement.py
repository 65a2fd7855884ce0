"""`trajstore label agreement`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from msgspec.structs import asdict

from trajstore.base.errors import TrajstoreError
from trajstore.cli.common import emit_json, json_option, store_argument, warn
from trajstore.cli.filters import where_option
from trajstore.cli.label_options import chosen_labels, examples, reviewers_option
from trajstore.cli.listing import open_catalog
from trajstore.cli.page_printing import print_page
from trajstore.review.label_files import as_rows
from trajstore.review.suggesting.stored import stored_suggestions
from trajstore_replay.labels.agreement import Disagreement, agreement, score
from trajstore_replay.labels.current import folded
from trajstore_replay.labels.suggestions import labeller, model_scores
from trajstore_replay.present.agreement_page import agreement_page

_DISAGREEMENTS_SHOWN = 40


@click.command("agreement", epilog=examples("agreement run.db", "agreement run.db --against first"))
@store_argument
@reviewers_option
@click.option("--against", metavar="NAME", help="Also score every other reviewer against this one.")
@where_option
@json_option
def agreement_command(db: Path, reviewers: tuple[str, ...], against: str | None, where: str, as_json: bool) -> None:
    """Measure how well reviewers agree on causes and decisive steps.

    A model's suggestions are scored separately, against each person.
    """
    with open_catalog(db) as catalog:
        labels, suggestions = chosen_labels(catalog, where), stored_suggestions(catalog, where)
        people = sorted({label.reviewer for label in catalog.labels() if not label.settlement})
        models = sorted({labeller(suggested.model) for suggested in suggestions})
        named, reference = _spelt(db, reviewers, people, models), _spelt(db, [against] if against else [], people)
        chosen = [name for name in named if name in people]
        result = agreement(labels, chosen + reference if chosen else ())
        scores = [score(labels, a, b) for b in reference for a in (chosen if named else people) if a != b]
        scored = [one for one in suggestions if labeller(one.model) in named or not named]
        scores += model_scores(scored, labels, reference or chosen or people)
        used = {label.taxonomy.partition("/")[0] for label in labels if label.reviewer in result.reviewers} - {""}
        if len(used) > 1:
            warn(f"The labels use different taxonomies ({', '.join(sorted(used))}). Choose some with --reviewer.")
        if as_json:
            emit_json(asdict(result) | {"disagreements": list(map(_as_json, result.disagreements)), "scores": scores})
        else:
            print_page(agreement_page(result, scores, (), {}, _DISAGREEMENTS_SHOWN))


def _as_json(found: Disagreement) -> dict[str, Any]:
    settlement = found.settlement and as_rows([found.settlement])[0]
    return asdict(found) | {"labels": as_rows(found.labels), "settlement": settlement}


def _spelt(db: Path, names: Sequence[str], people: Sequence[str], models: Sequence[str] = ()) -> list[str]:
    """A model can be named with or without its mark."""
    spelling = {folded(name.partition(":")[2]): name for name in models}
    spelling |= {folded(name): name for name in (*models, *people)}
    if absent := [name for name in names if folded(name) not in spelling]:
        known = ", ".join((*people, *models)) or "none yet"
        raise TrajstoreError(f"{db}: no labels by {absent[0]!r}. Reviewers: {known}.")
    return [spelling[folded(name)] for name in names]
