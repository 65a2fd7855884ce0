"""What an agent's editor does to a file's line ends and byte order mark."""

import re

from trajstore.execution.replaying.producers import Producer

_BOM = "\ufeff"


def as_edited(before: str, edited: str, producer: Producer) -> str:
    """`edited` was made from `before` with LF line ends."""
    if producer.evens_line_ends and before.endswith("\n") != edited.endswith("\n"):
        edited = edited + "\n" if before.endswith("\n") else edited[:-1]
    if producer.drops_carriage_returns or "\r\n" not in before:
        return edited
    if producer.evens_line_ends:
        return as_written(before, edited, producer)
    old, plain, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (before, before.replace("\r\n", "\n"), edited))
    above = _alike(plain, new)
    below = _alike(plain[above:][::-1], new[above:][::-1])
    usual = "\r\n" if before.count("\r\n") * 2 > before.count("\n") else "\n"
    changed = "".join(new[above : len(new) - below]).replace("\n", usual)
    return "".join([*old[:above], changed, *old[len(old) - below :]])


def as_written(before: str, content: str, producer: Producer) -> str:
    if producer.evens_line_ends and "\r\n" in before:
        return re.sub("\r?\n", "\r\n", content)
    return _BOM + content.removeprefix(_BOM) if producer.keeps_bom and before.startswith(_BOM) else content


def _alike(one: list[str], other: list[str]) -> int:
    """How many lines both begin with."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (left, right) in pairs if left != right), min(len(one), len(other)))
