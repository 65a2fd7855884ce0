"""A rollout's running totals of tokens, which are often repeated, and which a fork carries on from its parent."""

from hashlib import blake2b

from msgspec.structs import astuple

from trajstore.formats.builder.values import Json, first_of, text_of, usage_from
from trajstore.formats.codex.items import usage_in
from trajstore_schemas.base import Usage


class TokenCounter:
    def __init__(self) -> None:
        self._total: Usage | None = None
        # In a fork with no copy of its history: its own id, and the total that it began with.
        self._fork: str | None = None
        self._inherited: Usage | None = None
        self._replied = False
        self._history = blake2b(digest_size=8)

    def fork(self, thread: str) -> None:
        self._fork, self._replied = thread, False

    def note(self, item: Json) -> None:
        """Takes an item of the conversation."""
        self._replied |= item.get("role") in (None, "assistant")
        if item.get("type") != "reasoning":
            self._history.update(text_of(first_of(item, "call_id", "content")).encode(errors="replace"))

    def count(self, info: Json, first_thread: str) -> tuple[Usage | None, str | None] | None:
        """The latest reply's usage, and an id that a fork's copy of that reply gets too. None for a repeat."""
        total = usage_in(info.get("total_token_usage"))
        if total and self._fork is not None and self._total is None:
            last = usage_in(info.get("last_token_usage")) if self._replied else None
            self._total = self._inherited = _less(total, last)
        if total is None or total == self._total:
            return None
        growth, self._total = _less(total, self._total), total
        # A copy has new times. Sibling forks can reach equal totals, but not by the same history.
        thread = self._fork or first_thread
        return growth, f"{thread}/{total.tokens_in}/{self._history.hexdigest()}" if thread else None

    def own_total(self) -> Usage | None:
        return self._total and _less(self._total, self._inherited)


def _less(total: Usage, part: Usage | None) -> Usage | None:
    pairs = zip(astuple(total), astuple(part or Usage()), strict=True)
    return usage_from(*(None if whole is None else max(whole - (some or 0), 0) for whole, some in pairs))
