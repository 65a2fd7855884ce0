"""The suggestions that a store holds."""

from trajstore.query.catalog import Catalog
from trajstore.store.reading import intact_events
from trajstore.store.streams import SUGGESTION
from trajstore_replay.log.attachments import attachments
from trajstore_schemas.afterwards import Suggested


def stored_suggestions(catalog: Catalog, where: str = "") -> list[Suggested]:
    """Each model's latest, abstentions too, for each trial that the filter keeps."""
    streams: dict[str, list[str]] = {}
    for stream in catalog.database.streams():
        trial, _, kind = stream.partition("/")
        if kind.startswith(f"{SUGGESTION}-"):
            streams.setdefault(trial, []).append(stream)
    kept = [streams[trial] for trial in catalog.ids(where) if trial in streams] if streams else []
    return [one for own in kept for one in attachments(intact_events(catalog.database, own)).suggestions.values()]
