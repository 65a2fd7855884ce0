"""Compares a file with the numbered lines that a read tool showed of it in the log."""

import re

from trajstore_replay.text.secrets import MASK

_NUMBERED = re.compile(r"^ *(\d{1,7})(?:\t|→|[|:] | \| )(.*)", re.MULTILINE)
_ALTERED = re.compile(rf"{re.escape(MASK)}|\ufffd|\.\.\.$")
# Some tools number the lines after they have cut out a part.
_CUT = re.compile(r"^.*(?:truncated|clipped)", re.MULTILINE | re.IGNORECASE)
# Tools show these as something other than their text.
_RENDERED = (".ipynb", ".pdf", ".docx", ".xlsx")


def first_wrong_line(path: str, content: bytes, output: str) -> int | None:
    """Blanks do not count, and a line may have been cut short: tools expand tabs and limit what they show."""
    text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    if path.lower().endswith(_RENDERED) or re.search("[\0\r\f\v\x1c-\x1e\x85\u2028\u2029]", text):
        return None
    lines = text.split("\n")
    for shown in _NUMBERED.finditer(_CUT.split(output, maxsplit=1)[0]):
        number, wanted = int(shown[1]), "".join(shown[2].split())
        if not number:
            # It counts in some other way.
            return None
        line = lines[number - 1] if number <= len(lines) else ""
        # A tool that adds no numbers shows those of the file's own text.
        if (
            not "".join(line.split()).startswith(wanted)
            and not _ALTERED.search(wanted)
            and shown[0].strip() not in text
        ):
            return number
    return None
