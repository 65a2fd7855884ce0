"""Adds the labels of a file: all of them or none."""

import re
import time
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from trajstore.base.errors import DamagedStoreError, TrajstoreError, bad_input
from trajstore.query.catalog import Catalog
from trajstore.review.label_files import COLUMNS, FURTHER_COLUMNS, is_suggestion, parse_row, read_rows
from trajstore.review.review_log import ReviewLog
from trajstore.review.sitting import correcting, definition, rivals
from trajstore.review.targets import Targets
from trajstore.review.taxonomies import find_cause, store_taxonomies, taxonomy_with
from trajstore.store.streams import review_stream
from trajstore_replay.labels.current import UNCATEGORISED, current_labels, folded
from trajstore_replay.labels.taxonomy import Taxonomy, cause_name
from trajstore_replay.text.display import counted, one_line
from trajstore_schemas.labels import Cause, CauseAdded, Label, ReviewEvent

_FAULTS_SHOWN = 20


class LabelImport(Struct):
    added: int = 0
    corrected: int = 0
    unchanged: int = 0
    warnings: list[str] = []


class _Row(Struct):
    place: str
    label: Label
    # The fields for which the file has no column. A correction keeps them.
    absent: list[str]


def import_labels(
    catalog: Catalog, path: Path, *, reviewer: str = "", taxonomy: str | None = None, overwrite: bool = False
) -> LabelImport:
    """`reviewer` is for rows that name none. `overwrite` also takes rows that the store has since corrected."""
    database, history, result = catalog.database, ReviewLog(catalog.database), LabelImport()
    reader = _RowReader(Targets(catalog), history, store_taxonomies(history, taxonomy), reviewer)
    groups: dict[tuple[str, str | None], list[_Row]] = {}
    for row in reader.read(path, result.warnings):
        groups.setdefault((row.label.trial, None if row.label.settlement else row.label.reviewer), []).append(row)
    with database.transaction():
        history.refresh()
        labels = [label for rows in groups.values() for label in _new_labels(rows, history, overwrite, result)]
        database.append(review_stream(), [*reader.definitions(labels), *labels])
    return result


class _RowReader:
    def __init__(self, targets: Targets, history: ReviewLog, known: list[Taxonomy], reviewer: str) -> None:
        self._targets, self._history, self._known, self._reviewer = targets, history, known, reviewer

    def read(self, path: Path, warnings: list[str]) -> list[_Row]:
        rows, faults, suggestions = [], [], 0
        columns: set[str] = set()
        for place, raw in read_rows(path):
            try:
                if isinstance(raw, str):
                    raise TrajstoreError(raw)
                if is_suggestion(raw):
                    suggestions += 1
                    continue
                columns.update(raw)
                absent = [name for name in ("step", "agent", "note", "more_causes") if name not in raw]
                rows.append(_Row(place, self._label(parse_row(raw)), absent))
            except DamagedStoreError:
                raise
            except TrajstoreError as error:
                faults.append(f"  {place}: {one_line(str(error), 500)}")
                if len(faults) == _FAULTS_SHOWN:
                    faults.append("  The remaining rows were not checked.")
                    break
        if faults:
            raise TrajstoreError("\n".join([f"{path}: nothing was imported. Correct these rows first:", *faults]))
        if suggestions:
            warnings.append(f"left out {counted(suggestions, 'suggestion')}: a model's rows do not become labels")
        if unknown := sorted(columns - {*COLUMNS, *FURTHER_COLUMNS}):
            warnings.append(f"these columns were not read: {one_line(', '.join(unknown))}")
        return rows

    def definitions(self, labels: Sequence[Label]) -> list[ReviewEvent]:
        """What the store lacks of these labels' taxonomies, such as a cause that was added on another copy."""
        events: list[ReviewEvent] = []
        for taxonomy in self._known:
            using = [label for label in labels if _same_taxonomy(label.taxonomy, taxonomy.tag)]
            new = {name: label.reviewer for label in using for name in label.taxonomy.split("+")[1:]}
            events += definition(taxonomy, self._history) if using else []
            events += [
                CauseAdded(taxonomy.name, Cause(name), reviewer, time.time())
                for name, reviewer in new.items()
                if name not in taxonomy.names
            ]
        return events

    def _label(self, fields: dict[str, Any]) -> Label:
        fields["reviewer"] = self._history.reviewer(fields.get("reviewer") or self._reviewer)
        for column in ("trial", "cause", "reviewer"):
            if not fields[column]:
                option = ", or name one for all such rows with --reviewer" * (column == "reviewer")
                raise TrajstoreError(f"no {column}. Fill it in{option}.")
        label = Label("", **fields)
        tag, names = self._causes(label.taxonomy, [label.cause, *label.more_causes])
        cause, *more = dict.fromkeys(names)
        trial = self._targets.trial(label.trial, label.step)
        return replace(label, trial=trial, cause=cause, more_causes=tuple(more), taxonomy=tag)

    def _causes(self, tag: str, texts: list[str]) -> tuple[str, list[str]]:
        if not tag and texts == [UNCATEGORISED] and not any(known.find(UNCATEGORISED) for known in self._known):
            return "", texts
        named = [known for known in self._known if _same_taxonomy(tag, known.tag) or tag.lower() == known.name.lower()]
        with bad_input():
            added = [Cause(cause_name(name)) for name in tag.split("+")[1:]]
            if tag and not named:
                # Another team's taxonomy, which this store has never seen: there is nothing to check against.
                return "+".join([tag.partition("+")[0], *(cause.name for cause in added)]), [*map(cause_name, texts)]
        taxonomy = taxonomy_with(named or self._known, texts[0]).with_causes(added)
        return taxonomy.tag, [find_cause(taxonomy, text) for text in texts]


def _new_labels(rows: list[_Row], history: ReviewLog, overwrite: bool, result: LabelImport) -> list[Label]:
    """The rows are one reviewer's labels of one trial, or that trial's settlements."""
    events = history.of_trial(rows[0].label.trial)
    ever = rivals(rows[0].label, (event for event in events if isinstance(event, Label)))
    standing = rivals(rows[0].label, current_labels(events))
    kept = [label for label in standing if any(_says(row, label) for row in rows)]
    outgoing = [label for label in standing if label not in kept]
    new: list[Label] = []
    for row in rows:
        if any(_says(row, label) for label in (*kept, *new)):
            result.unchanged += 1
        elif not overwrite and any(_says(row, label) for label in ever):
            result.unchanged += 1
            result.warnings.append(f"{row.place}: the store has corrected or removed it; --overwrite restores it")
        else:
            label = replace(row.label, **{name: getattr(outgoing[-1], name) for name in row.absent if outgoing})
            # The same file gives the same ids on every copy, so merging the copies doubles nothing.
            seed = repr((label.trial, _content(label), sorted({earlier.id for earlier in ever})))
            # Rows of one file keep their order, even within one tick of the clock.
            stamp = max(time.time(), (new[-1].time or 0) + 1e-6 if new else 0)
            new.append(replace(correcting(label, outgoing), id=sha256(seed.encode()).hexdigest()[:16], time=stamp))
    if outgoing:
        result.corrected += len(new)
    else:
        result.added += len(new)
    if new and len(new) + len(kept) > 1:
        places = ", ".join(row.place for row in rows[:5])
        result.warnings.append(
            f"{places}: {counted(len(new) + len(kept), 'different label')} of one trial by one reviewer;"
            " all are kept, and the latest counts"
        )
    return new


def _says(row: _Row, label: Label) -> bool:
    return _content(replace(row.label, **{name: getattr(label, name) for name in row.absent})) == _content(label)


def _content(label: Label) -> tuple[object, ...]:
    # Spreadsheets and editors change a note's line ends and the spaces around it.
    note = re.sub(r"\r\n?", "\n", label.note).strip()
    return folded(label.reviewer), label.cause, label.step, label.more_causes, label.agent, note, label.settlement


def _same_taxonomy(tag: str, other: str) -> bool:
    return tag.partition("+")[0].lower() == other.partition("+")[0].lower()
