"""A page as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

from trajstore_replay.present.page import Page, Table, text_bar

# Markup, and what would start a link or a mention by itself. An underscore inside a word is harmless.
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|(?<!pass)@")


def as_markdown(page: Page) -> str:
    blocks = [f"# {escaped(page.title)}"]
    blocks += [f"**{escaped(text)}**" if not number else escaped(text) for number, text in enumerate(page.lead)]
    blocks += [f"> **Warning:** {escaped(warning)}" for warning in page.warnings]
    for table in page.tables:
        blocks += [f"## {escaped(table.title)}", table_of(table), escaped(table.note)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def table_of(table: Table) -> str:
    bars = any(row.bar for row in table.rows)
    lines: list[Iterable[str]] = [
        [*map(escaped, table.columns), *[""] * bars],
        ["---"] * table.names + ["--:"] * (len(table.columns) - table.names) + ["---"] * bars,
    ]
    for row in table.rows:
        drawn = f"`{text_bar(row.bar, signed=table.signed)}`" if row.bar else ""
        lines.append([*map(escaped, row.cells), *[drawn] * bars])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)
