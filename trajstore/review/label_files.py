"""Labels as rows: what `label list` and `label export` give, and what `label import` reads."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import msgspec

from trajstore.base.errors import TrajstoreError
from trajstore.base.spreadsheet import column_name, read_csv, write_csv
from trajstore.base.userfiles import read_text
from trajstore_replay.labels.suggestions import as_label, labeller
from trajstore_replay.labels.taxonomy import DEFAULT
from trajstore_schemas.afterwards import Suggested
from trajstore_schemas.codec import utf8
from trajstore_schemas.labels import Label

COLUMNS = ("trial", "reviewer", "cause", "step", "agent", "note")
# Written only when some label needs them.
FURTHER_COLUMNS = ("more_causes", "settlement", "taxonomy", "accepted_from")
MAX_BYTES = 100_000_000

# A spreadsheet may write 3 as 3.0 or 3,00. Three zeros could be a thousand, so they are refused.
_STEP = re.compile(r"\+?(\d{1,9})(?:[.,]00?)?")
_BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

# A row's values by column, or what is wrong with the row.
RawRow = dict[str, Any] | str


def as_rows(labels: Sequence[Label]) -> list[dict[str, Any]]:
    needed = (
        any(label.more_causes for label in labels),
        any(label.settlement for label in labels),
        any(label.taxonomy not in ("", DEFAULT.tag) for label in labels),
        any(label.accepted_from for label in labels),
    )
    columns = [*COLUMNS, *(column for column, need in zip(FURTHER_COLUMNS, needed, strict=True) if need)]
    return [{column: getattr(label, column) for column in columns} for label in labels]


def suggestion_row(suggested: Suggested) -> dict[str, Any]:
    return as_rows([as_label(suggested)])[0] | {"suggested_by": suggested.model, "quotation": suggested.quotation}


def is_suggestion(row: dict[str, Any]) -> bool:
    return bool(row.get("suggested_by")) and row.get("reviewer") == labeller(row["suggested_by"])


def write_labels(file: TextIO, labels: Sequence[Label], form: str) -> None:
    """`form` is "csv", "jsonl" or "json"."""
    rows = as_rows(labels)
    if form == "jsonl":
        file.writelines(json.dumps(row) + "\n" for row in rows)
    elif form == "json":
        file.write(json.dumps(rows, indent=2) + "\n")
    else:
        cells = ([" ".join(value) if isinstance(value, tuple) else value for value in row.values()] for row in rows)
        write_csv(file, list(rows[0]) if rows else COLUMNS, cells)


def read_rows(path: Path) -> Iterator[tuple[str, RawRow]]:
    """CSV, JSON Lines or a JSON list, told apart by content. Each row comes with its place, such as "line 3"."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise TrajstoreError(f"{path}: a workbook cannot be read. Save the sheet as CSV.")
    text = read_text(path, MAX_BYTES)
    if not text.strip():
        raise TrajstoreError(f"{path}: the file is empty.")
    if re.match(r"\s*(\{|\[\s*[{\]])", text) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return _json_rows(text, path)
    return ((f"line {line}", row) for line, row in read_csv(text, str(path), ("trial", "cause")))


def parse_row(row: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Label` for which the row has a column. Raises TrajstoreError for a value that is wrong."""
    fields: dict[str, Any] = {}
    for column in (*COLUMNS, *FURTHER_COLUMNS):
        if column not in row:
            continue
        value = row[column]
        if column == "more_causes" and isinstance(value, list) and all(isinstance(item, str) for item in value):
            value = " ".join("_".join(item.split()) for item in value)
        if isinstance(value, list | dict):
            raise TrajstoreError(f"{column} must be one value, not a list or an object.")
        text = "" if value is None else utf8(str(value)).decode()
        fields[column] = text if column == "note" else _value(column, text.strip())
    return fields


def _value(column: str, text: str) -> object:
    blank = text.lower() in _BLANKS
    if column == "step":
        number = _STEP.fullmatch(text)
        if not (blank or number):
            raise TrajstoreError(f"the step {text!r} is not a plain whole number. Write it as 12, or leave it empty.")
        return int(number[1]) if number else None
    if column == "settlement":
        if not (blank or text.lower() in _FLAGS):
            raise TrajstoreError(f"settlement is {text!r}. Write true or false.")
        return _FLAGS.get(text.lower(), False)
    if column == "more_causes":
        return () if blank else tuple(re.findall(r"[^\s,;|]+", text))
    if column in ("agent", "accepted_from"):
        return text or None
    return text


def _json_rows(text: str, path: Path) -> Iterator[tuple[str, RawRow]]:
    try:
        whole = msgspec.json.decode(text)
    except (ValueError, RecursionError) as error:
        if re.match(r"\s*(\[|\{\s*\n)", text):
            raise TrajstoreError(f"{path}: {error}. Give one list of labels, or one label a line.") from None
    else:
        entries = whole if isinstance(whole, list) else [whole]
        yield from ((f"entry {number}", _json_row(entry)) for number, entry in enumerate(entries, 1))
        return
    # Not `splitlines`, which also splits at separators that JSON allows inside a string.
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if line := line.lstrip("\ufeff").strip():
            try:
                row = _json_row(json.loads(line))
            except (ValueError, RecursionError) as error:
                row = f"not valid JSON ({getattr(error, 'msg', 'too large or too deep')})."
            yield f"line {number}", row


def _json_row(entry: object) -> RawRow:
    if not isinstance(entry, dict):
        return "not a JSON object."
    return dict.fromkeys((*COLUMNS, *FURTHER_COLUMNS)) | {column_name(key): value for key, value in entry.items()}
