"""The parts of a file that a log shows. An edit's own text seldom tells whether it lies in a comment; these do."""

import re
from bisect import bisect

from trajstore_replay.results.printed import plain
from trajstore_replay.revisions.changes import Weight
from trajstore_replay.revisions.harmless import changed_prose, changes_a_statement, has_docstring_markup, same_code
from trajstore_replay.revisions.languages import language_of_file
from trajstore_replay.revisions.python_source import same_python
from trajstore_replay.revisions.sights import Seen
from trajstore_replay.revisions.trail import Trail
from trajstore_replay.revisions.versions import Version, original
from trajstore_replay.text.patterns import deferred

_NUMBERED = deferred(r"^ *(\d{1,9})(?:[\t:→|-](.*))?$", re.M)
_DEFINITION = deferred(r"^ *(?:def|class) \w+[(:]", re.M)
# How much of the text around an edit is read.
_BEFORE, _AFTER = 6_000, 1_500
_MAX_PLACES = 20
_LINES_AFTER = 4


def shown_lines(trail: Trail, seen: Seen) -> dict[int, str]:
    output = plain(trail.output(seen.call))
    if seen.first == 0:
        return {int(number): text for number, text in _NUMBERED.findall(output)}
    return dict(enumerate(output.split("\n"), seen.first))


class Excerpts:
    def __init__(self, trail: Trail) -> None:
        self._trail = trail
        self._texts: dict[str, list[str]] = {}

    def of(self, path: str) -> list[str]:
        """What was shown or written of any version of the file, the longest first."""
        if path not in self._texts:
            files = self._trail.files
            versions = [each for each in (original(path), *files.previous.get(path, ()), files.now.get(path)) if each]
            texts = {
                text for each in {each.key: each for each in versions}.values() for text in self._shown(path, each)
            }
            texts |= {version.text or "" for version in versions}
            texts |= {text or "" for edit in versions[-1].edits for text in (edit.old, edit.new)}
            if path in self._trail.submission:
                texts |= {side for hunk in self._trail.submission[path].hunks for side in hunk}
            self._texts[path] = sorted(texts, key=lambda text: (-len(text), text))
        return self._texts[path]

    def original(self, path: str) -> str:
        return max(self._shown(path, original(path)), key=len, default="")

    def weight(self, path: str, old: str, new: str, *, everywhere: bool = False, above: str = "") -> Weight:
        """Of replacing `old` with `new`, somewhere in the file, or right after the lines `above`."""
        language = language_of_file(path)
        if language is None or changes_a_statement(old, new):
            return "harmless" if old == new else "material"
        places = [(above + old, above + new)] if above else self._places(path, old, new, everywhere)
        if language.lexer == "python":
            places = [_within_function(*place) for place in places]
            if _less_comments(old) != _less_comments(new) and self._may_be_read(path, old):
                return "unsure"
            if _is_rewrapped(old, new):
                # Within a string, layout counts.
                if places and all(_parse_alike(*place) for place in places):
                    return "harmless"
                if not all(same_code(path, *place, whole=False) for place in places or [(old, new)]):
                    return "unsure"
        if all(same_code(path, *place, whole=False) for place in places or [(old, new)]):
            # In YAML, what looks like a comment may be a line of a block of text.
            return "unsure" if not places and old and language.lexer == "yaml" else "harmless"
        old, new = places[0] if places else (old, new)
        prose = changed_prose(path, old, new)
        if not prose:
            only_words = not places and re.fullmatch(r"[A-Za-z]+(?: [a-z]+)+", old) and re.fullmatch(r"[\w ]+", new)
            return "unsure" if only_words else "material"
        # The lexer had something to go by.
        if places and any(mark in old for mark in (('"""', "'''") if language.lexer == "python" else ("/*", "`"))):
            return "material"
        if language.lexer == "python" and has_docstring_markup(old + new):
            return "harmless"
        around = [] if places else [self._places(path, line, "") for line in prose[:_MAX_PLACES]]
        in_comments = bool(around) and all(each and same_code(path, *each[0], whole=False) for each in around)
        return "harmless" if in_comments and language.lexer == "python" else "unsure"

    def _may_be_read(self, path: str, old: str) -> bool:
        """Whether that text is of a docstring in a file whose code reads `__doc__`, or of a usage text for docopt."""
        texts = self.of(path)
        if not any("__doc__" in text for text in texts):
            return old.lower().startswith('"""usage:')
        return any(old in text and ('"""' in old or text.partition(old)[0].count('"""') % 2) for text in texts)

    def _places(self, path: str, old: str, new: str, everywhere: bool = False) -> list[tuple[str, str]]:
        """The text around the edit, before and after it: as it was shown before the edit, or else afterwards."""
        for there, instead, order in ((old, new, 1), (new, old, -1)):
            text = next((text for text in self.of(path) if there in text and text not in (old, new)), None)
            if text is not None and there.strip("\n"):
                starts = [found.start() for found in re.finditer(re.escape(there), text)]
                places = []
                for at in starts[: _MAX_PLACES if everywhere else 1]:
                    head = text[text.rfind("\n", 0, max(at - _BEFORE, 0)) + 1 : at]
                    tail = text[at + len(there) :][:_AFTER]
                    one, other = (head + there + tail, head + instead + tail)[::order]
                    places.append((one, other))
                return places
        return []

    def _shown(self, path: str, version: Version) -> list[str]:
        return ["\n".join(shown_lines(self._trail, seen).values()) for seen in self._trail.sights.of(path, version)]


def _less_comments(text: str) -> list[str]:
    return re.sub(r"#.*", "", text).split()


def _is_rewrapped(old: str, new: str) -> bool:
    """Only the line breaks within brackets differ, and the comma before a closing one."""
    one, other = (re.sub(r"(?<=[(\[{,])\s+|,?\s*\n\s*(?=[)\]}])", "", text) for text in (old, new))
    return old.count("\n") != new.count("\n") and one == other


def _parse_alike(old: str, new: str) -> bool:
    opening = "if True:\n" * old.startswith((" ", "\t"))
    return bool(same_python(opening + old, opening + new))


def _within_function(old: str, new: str) -> tuple[str, str]:
    """Lexing is slow, so it starts at the last function before the edit, and stops soon after the edit."""
    start = _common_length(old, new)
    same_end = _common_length(old[start:][::-1], new[start:][::-1])
    first = max((found.start() for found in _DEFINITION.finditer(old, 0, start)), default=0)
    # An odd number of quotes may mean that the function is itself part of a string.
    first *= old.count('"""', 0, first) % 2 == 0 and "'''" not in old[:first]
    spare = len("".join(old[len(old) - same_end :].splitlines(keepends=True)[_LINES_AFTER:]))
    return old[first : len(old) - spare], new[first : len(new) - spare]


def _common_length(one: str, other: str) -> int:
    return bisect(range(min(len(one), len(other))), False, key=lambda at: one[: at + 1] != other[: at + 1])
