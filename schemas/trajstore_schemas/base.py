"""What all stored structs share."""

from typing import ClassVar

from msgspec import Struct


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    """Defaults are left out of the stored bytes, so a released default can never change."""


class Blob(Record, frozen=True):
    """Stands for content that is kept in the `blobs` table."""

    blob: str


# Producers pass plain strings and the store moves long ones into blobs. Read one back with `Trial.text`.
Text = str | Blob


class Tagged(Record, frozen=True, tag_field="kind"):
    # The fields of type `Text`.
    TEXTS: ClassVar[tuple[str, ...]] = ()


class Usage(Record, frozen=True):
    """None is unknown, never zero. `tokens_in` includes cache reads and writes; `tokens_cached` is the reads."""

    tokens_in: int | None = None
    tokens_out: int | None = None
    tokens_cached: int | None = None
    cost_usd: float | None = None
    # The part of `tokens_in` that was written to the cache. Given only where there is one.
    tokens_cache_written: int | None = None
