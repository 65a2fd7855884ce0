"""The events of review streams. Each names what it refers to by id, so their order never matters."""

from trajstore_schemas.base import Record, Tagged


class Label(Tagged, frozen=True, tag="label"):
    id: str
    trial: str
    reviewer: str
    cause: str
    # The decisive step.
    step: int | None = None
    more_causes: tuple[str, ...] = ()
    agent: str | None = None
    note: str = ""
    # The taxonomy's name and version, as "default/1". Each cause added in mid-review follows, as "+flaky_test".
    taxonomy: str = ""
    # The id of the label that this one corrects.
    replaces: str | None = None
    time: float | None = None
    # Further labels that it corrects: corrections made side by side all stand until the next one.
    also_replaces: tuple[str, ...] = ()
    # It settles a disagreement: it outranks the first-pass labels, and is left out of agreement figures.
    settlement: bool = False
    # The model whose suggestion the reviewer accepted. Such a label cannot score that model.
    accepted_from: str | None = None


class Withdrawn(Tagged, frozen=True, tag="withdrawn"):
    """Takes a label back. What that label replaced stands again."""

    label: str
    trial: str
    reviewer: str
    time: float | None = None


class Cause(Record, frozen=True):
    name: str
    description: str = ""


class TaxonomyUsed(Tagged, frozen=True, tag="taxonomy"):
    """A team's own causes, kept so that the store explains its labels without the team's file."""

    name: str
    version: str
    causes: tuple[Cause, ...]
    credit: str = ""
    time: float | None = None


class CauseAdded(Tagged, frozen=True, tag="cause_added"):
    # The taxonomy's name.
    taxonomy: str
    cause: Cause
    reviewer: str
    time: float | None = None


ReviewEvent = Label | Withdrawn | TaxonomyUsed | CauseAdded
