"""Reads unified diffs, and the patches of `apply_patch`."""

import re

from msgspec import Struct

from trajstore_replay.text.patterns import deferred


class FilePatch(Struct):
    created: bool = False
    deleted: bool = False
    # Git's id of the content that results.
    blob: str = ""
    # The old and the new text of each hunk.
    hunks: list[tuple[str, str]] = []


_FILE = deferred(r"^(?:diff --git [^\n]*|\*\*\* (?:Add|Update|Delete) File: [^\n]*|--- [^\n]*\n\+\+\+ [^\n]*)", re.M)
_BLOB = deferred(r"^index \w+\.\.(\w+)", re.M)


def read_diff(text: str) -> dict[str, FilePatch]:
    files: dict[str, FilePatch] = {}
    headers = list(_FILE.finditer(text))
    for header, following in zip(headers, [*headers[1:], None], strict=False):
        title, body = header[0], text[header.end() : following.start() if following else None]
        file = files.setdefault(_path(title), FilePatch())
        preamble = body.partition("\n@@")[0] if title.startswith("diff") else ""
        file.created |= title.startswith(("--- /dev/null", "*** Add")) or "\nnew file" in preamble
        file.deleted |= "+++ /dev/null" in title or title.startswith("*** Delete") or "\ndeleted file" in preamble
        if blob := _BLOB.search(preamble):
            file.blob = blob[1]
        if not preamble:
            file.hunks += filter(any, map(_sides, re.split(r"\n@@[^\n]*", body)))
    return files


def _path(title: str) -> str:
    if title.startswith("***"):
        return title.partition(": ")[2].strip()
    if title.startswith("diff"):
        return title.rpartition(" b/")[2].strip()
    old, new = (line[4:].partition("\t")[0].strip() for line in title.split("\n"))
    return re.sub(r"^[ab]/", "", old if new == "/dev/null" else new)


def _sides(hunk: str) -> tuple[str, str]:
    lines = hunk.split("\n")
    old, new = ("".join([line[1:] + "\n" for line in lines if line.startswith((" ", sign))]) for sign in "-+")
    return old, new
