"""A file that looks like a document is none where the code is seen to name it."""

import re
from collections.abc import Callable, Iterable

from trajstore_replay.log import roles
from trajstore_replay.text.patterns import deferred

_ENDINGS = (".md", ".markdown", ".rst", ".adoc", ".org", ".txt", "LICENSE", "README", "CHANGE")
_COMMENT_LINE = deferred(r"\s*(?:#(?!\[|!\[|include)|//(?!go:embed)|/?\*|--\s)")
_READS = deferred(r"(?i:open|read(?!me)|load|include|embed|import|require|testfile|\bcat )")
# Packaging and Sphinx name documents only to publish them.
_PUBLISHERS = ("setup.py", "conf.py")


def is_code(path: str) -> bool:
    return roles.is_source(path) and roles.name_of(path) not in _PUBLISHERS


def lines_naming_documents(texts: Iterable[str]) -> str:
    lines = (line for text in texts for ending in _ENDINGS if ending in text for line in _lines_with(ending, text))
    return "\n".join(line for line in lines if not _COMMENT_LINE.match(line))


def is_document(path: str, code: Callable[[], str]) -> bool:
    """`code` gives `lines_naming_documents`, and is called only where it matters."""
    if not roles.is_document(path):
        return False
    name = roles.name_of(path)
    for line in _lines_with(name, code()):
        for found in re.finditer(rf"(?:[\"'`]|\b(?:cat|embed) )([^\s\"'`]*/)?{re.escape(name)}(?![\w.])(?! \w)", line):
            folder = roles.name_of((found[1] or "").rstrip("/"))
            elsewhere = bool(re.fullmatch(r"\w[\w.-]*", folder)) and not path.endswith(f"{folder}/{name}")
            # Code often names a README that is some other project's, as in a test that makes a repository.
            if not elsewhere and (not roles.is_well_known_document(path) or _READS.search(line)):
                return False
    return True


def _lines_with(word: str, text: str) -> list[str]:
    return [line[:500] for line in text.split("\n") if word in line]
