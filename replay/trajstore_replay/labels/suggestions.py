"""A model as one more labeller. Its suggestions are scored against people's labels, and never mixed with them."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from trajstore_replay.labels.agreement import Score, score
from trajstore_replay.labels.current import UNCATEGORISED, first_pass
from trajstore_schemas.afterwards import Suggested
from trajstore_schemas.labels import Label


def labeller(model: str) -> str:
    """What a model is called where people's names stand too."""
    return f"model:{model}"


def as_label(suggested: Suggested) -> Label:
    """To show or to score, never to store."""
    name, cause = labeller(suggested.model), suggested.cause or UNCATEGORISED
    return Label("", suggested.trial, name, cause, suggested.step, note=suggested.reason, taxonomy=suggested.taxonomy)


def model_scores(suggestions: Iterable[Suggested], labels: Iterable[Label], people: Sequence[str]) -> list[Score]:
    """Each model against each of these people."""
    by_model: dict[str, dict[str, Suggested]] = {}
    for suggested in suggestions:
        by_model.setdefault(suggested.model, {})[suggested.trial] = suggested
    units = first_pass(labels).values()
    own = {person: [unit[person] for unit in units if person in unit] for person in people}
    return [_score(model, by_model[model], name, own[name]) for model in sorted(by_model) for name in own if own[name]]


def _score(model: str, by_trial: dict[str, Suggested], person: str, labels: list[Label]) -> Score:
    # A label that was taken from a model is not the person's own opinion.
    independent = [label for label in labels if not label.accepted_from]
    compared, abstained = [], 0
    for label in independent:
        suggested = by_trial.get(label.trial)
        abstained += suggested is not None and suggested.cause is None
        if suggested and suggested.cause:
            compared.append(replace(as_label(suggested), reviewer="model"))
            if label.taxonomy and label.taxonomy.partition("/")[0] != suggested.taxonomy.partition("/")[0]:
                # Causes of two taxonomies cannot be compared. Steps can.
                label = replace(label, cause=UNCATEGORISED, taxonomy="")
        compared.append(replace(label, reviewer="person"))
    return replace(
        score(compared, "model", "person"),
        reviewer=labeller(model),
        reference=person,
        agent=None,
        model=True,
        abstained=abstained,
        accepted=len(labels) - len(independent),
    )
