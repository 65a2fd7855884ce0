"""Finding a taxonomy by its name or its file, and a cause in a taxonomy."""

import os
import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path

from trajstore.base.errors import TrajstoreError, bad_input
from trajstore.base.userfiles import load_model
from trajstore.review.review_log import ReviewLog
from trajstore_replay.labels.taxonomy import BUILT_IN, Taxonomy, cause_name, extended, in_use
from trajstore_schemas.labels import Cause


def load_taxonomy(name_or_path: str | os.PathLike[str], known: Iterable[Taxonomy] = ()) -> Taxonomy:
    """A built-in one or one of `known` by its name, or a JSON, TOML or YAML file."""
    choices = [*known, *BUILT_IN.values()]
    given = os.fspath(name_or_path)
    for taxonomy in choices:
        if given.lower() == taxonomy.name.lower():
            return taxonomy
    path = Path(given)
    if not path.suffix and not path.exists():
        names = ", ".join(dict.fromkeys(taxonomy.name for taxonomy in choices))
        raise TrajstoreError(f"no taxonomy {given!r}. Name one of {names}, or a .json, .toml or .yaml file.")
    return _read(path)


def store_taxonomies(history: ReviewLog, name_or_path: str | None = None) -> list[Taxonomy]:
    """The one named, or all that the store knows with the latest in use first. Added causes are included."""
    known = in_use(history.events())
    return [extended(load_taxonomy(name_or_path, known), history.definitions)] if name_or_path else known


def taxonomy_with(known: Sequence[Taxonomy], cause: str) -> Taxonomy:
    """The first that has the cause, else the first."""
    return next((taxonomy for taxonomy in known if taxonomy.find(cause)), known[0])


def find_cause(taxonomy: Taxonomy, text: str) -> str:
    if name := taxonomy.find(text):
        return name
    near = get_close_matches(text.lower(), taxonomy.names, n=1)
    advice = f"Did you mean {near[0]}?" if near else f"Its causes are {', '.join(taxonomy.names)}."
    raise TrajstoreError(f"no cause {text!r} in the taxonomy {taxonomy.name}. {advice}")


def _read(path: Path) -> Taxonomy:
    from trajstore_schemas.taxonomy import TaxonomyFile

    file = load_model(path, TaxonomyFile)
    name = file.name or re.sub("[/+]", "_", path.stem)
    if name.lower() in BUILT_IN:
        raise TrajstoreError(f"{path}: name: {name!r} is a built-in taxonomy. Give yours a name of its own.")
    causes: dict[str, Cause] = {}
    for entry in file.causes:
        with bad_input(f"{path}: causes: "):
            cause = Cause(cause_name(entry.name), (entry.description or "").strip())
        if cause.name in causes:
            raise TrajstoreError(f"{path}: causes: {cause.name} appears twice. Remove one.")
        causes[cause.name] = cause
    return Taxonomy(name, file.version, tuple(causes.values()), file.credit)
