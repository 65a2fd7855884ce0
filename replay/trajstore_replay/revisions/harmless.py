"""Whether a change to source touches only comments, docstrings and layout. Pygments tells comments from code."""

import keyword
import re
from collections import Counter
from functools import lru_cache
from itertools import takewhile

from trajstore_replay.log.roles import holds_tests
from trajstore_replay.revisions.languages import DIRECTIVE, Language, language_of_file
from trajstore_replay.revisions.python_source import same_python
from trajstore_replay.text.patterns import deferred, multiline

# Lexing takes about a second for this much.
_MAX_LEXED = 500_000
_TRIPLE_QUOTE = deferred(r"\"\"\"|'''")
# Code that a lexer may take for comments: here-documents, examples that run as tests, the C in a Go file.
_VERBATIM = {
    **dict.fromkeys(
        ("bash", "docker", "ruby", "perl", "php", "terraform"),
        r"(?s:(?<!<)<<(?:<(?=['A-Z])|[-~]|(?<= <<) (?=[\"'A-Z]))?[\"'\\]?([A-Z_a-z]\w*)\b.*?(?:^[ \t]*\1\b|\Z))",
    ),
    # Within a tag it is text.
    **dict.fromkeys(("jsx", "tsx"), r"^[ \t(]*(?:.*[=(] ?)?<[\w/][^<>\n]*>\n[ \t]*//.*"),
    "rust": r"(?s:^[ \t]*//[/!] ?```.*?```)",
    "go": r"^[ \t]*// ?(?:[Uu]nordered o|O)utput:.*(?:\n[ \t]*//.*)*|(?s:\A.*^import \"C\")",
    "python": r"^# /// \w.*(?:\n#.*)*",
}
_STATEMENT = deferred(
    r"\s*(?:[\w.\[\], ]+ [-+*/|:]?= |(?:def|class|import|return|raise|assert|del|func|const|let)\b|[\w.]+\(.*\);?$"
    r"|(?:if|elif|else|for|while|with|try|except)\b.*[:{]$)"
)
_NEW_TEST = deferred(r"(?i)\b(?:def|func|fn|void|function) test|\b(?:it|test)[ (]+[\"'`]|@Test")
_SWITCHES_OFF = deferred(r"(?i:skip|xfail|expectedFailure)|\.only\b|@Disabled|@Ignore|autouse")
_ONLY_LOOKS = deferred(r"\s*(?:$|#|//|(?:self\.)?assert|expect\(|print|console\.|fmt\.Print|t\.Log)")
_BLOCK_MARK = deferred(r"\"\"\"|'''|/\*|\*/|<!--|\(\* |\{- |--\[|<#|#=|\n=[a-z]")
_WORD_RUN = deferred(r"(?<![\w.])[A-Za-z]\w*+,? ([A-Za-z]\w*+) ([A-Za-z]\w*+)")
_DOC_MARKUP = deferred(r"^\s*(?:\.\. \w+::|:\w+[^:\n]*: |\w+ : \w|-{3,}$|(?:Args|Returns|Raises):$)", re.M)


@lru_cache(maxsize=64)
def same_code(path: str, old: str, new: str, *, whole: bool) -> bool:
    """`old` and `new` are the `whole` file, or the same stretch of it."""
    language = language_of_file(path)
    if old == new or language is None:
        return old == new
    if len(old) + len(new) > 2 * _MAX_LEXED or _verbatim(language, old) != _verbatim(language, new):
        return False
    if language.lexer == "python" and whole and _differs_outside_strings(old, new):
        return False
    if language.lexer == "python" and whole and (same := same_python(old, new)) is not None:
        return same
    if changes_a_statement(old, new) or _has_no_comment(old, new):
        return False
    if not whole:
        opening, closing = _unseen_ends(language, old)
        old, new = opening + old + closing, opening + new + closing
    # Loaded late: most trials need no lexer.
    from trajstore_replay.revisions.lexing import code_of

    return code_of(language, old) == code_of(language, new)


def _differs_outside_strings(old: str, new: str) -> bool:
    """Parsing is slow. It is spared where the one stretch that differs is a statement, in no long string."""
    before, after = old.split("\n"), new.split("\n")
    start = sum(1 for _ in takewhile(bool, map(str.__eq__, before, after)))
    end = sum(1 for _ in takewhile(bool, map(str.__eq__, reversed(before[start:]), reversed(after[start:]))))
    above, gone, come = (
        "\n".join(lines)
        for lines in (before[:start], before[start : len(before) - end], after[start : len(after) - end])
    )
    in_string = above.count('"""') % 2 or "'''" in above or _TRIPLE_QUOTE.search(gone + come)
    return not in_string and changes_a_statement(gone, come)


def changes_a_statement(old: str, new: str) -> bool:
    """A quick look that spares most edits the lexer: the words differ on lines that are plainly code."""
    gone, come = ([re.split(r"#|//|--", line)[0].rstrip() for line in side] for side in _changed_lines(old, new))
    if "/*" in old or "/*" in new or _TRIPLE_QUOTE.search("".join(gone + come)):
        return False
    words = [re.findall(r"\w+", " ".join(side)) for side in (gone, come)]
    return words[0] != words[1] and any(_STATEMENT.match(line) and not _is_prose(line) for line in gone + come)


def _has_no_comment(old: str, new: str) -> bool:
    """More than white space differs, and nothing there could begin a comment."""
    if "".join(old.split()) == "".join(new.split()) or _BLOCK_MARK.search(old) or _BLOCK_MARK.search(new):
        return False
    return not any(re.search(r"#|//|--|;", line) for side in _changed_lines(old, new) for line in side)


def changed_prose(path: str, old: str, new: str) -> list[str]:
    """The changed lines that read as sentences, if no other reads as code. They may be of a comment, or of a string."""
    changed = [line for side in _changed_lines(old, new) for line in side]
    if language_of_file(path) is None or any(_STATEMENT.match(line) and not _is_prose(line) for line in changed):
        return []
    is_obeyed = any(DIRECTIVE.search(line.strip()) for line in changed)
    return [] if is_obeyed else [line for line in changed if _is_prose(line)]


def only_adds_tests(path: str, added: str) -> bool:
    """Whether lines that were added to a file can only have made its tests stricter. A skip or a patch does not."""
    if not holds_tests(path) or _SWITCHES_OFF.search(added):
        return False
    return bool(_NEW_TEST.search(added)) or all(map(_ONLY_LOOKS.match, added.splitlines()))


def has_docstring_markup(text: str) -> bool:
    return bool(_DOC_MARKUP.search(text))


def _changed_lines(old: str, new: str) -> tuple[list[str], list[str]]:
    before, after = Counter(old.splitlines()), Counter(new.splitlines())
    return [*(before - after).elements()], [*(after - before).elements()]


def _is_prose(line: str) -> bool:
    if _DOC_MARKUP.match(line):
        return True
    unquoted = re.sub(r"\"[^\"]*\"|(?<!\w)'[^']*'", "0", line[:500].replace('"""', ""))
    unquoted = re.split(r"#|//|\"|(?<!\w)'", unquoted)[0]
    runs = _WORD_RUN.findall(unquoted) if not unquoted.rstrip().endswith((";", "{", "(")) else []
    return any(not keyword.iskeyword(second) and not keyword.iskeyword(third) for second, third in runs)


def _verbatim(language: Language, text: str) -> list[str]:
    pattern = _VERBATIM.get(language.lexer)
    return [found[0] for found in multiline(pattern).finditer(text)] if pattern else []


def _unseen_ends(language: Language, text: str) -> tuple[str, str]:
    """What must stand before and after a stretch that begins or ends within a comment or a docstring."""
    if language.lexer == "php":
        return "<?php " * ("<?php" not in text), ""
    if language.lexer in ("python", "cython"):
        if not (quotes := list(_TRIPLE_QUOTE.finditer(text))):
            return "", ""
        before, after = text[: quotes[0].start()], text[quotes[0].end() :].partition("\n")[0].strip()
        opens = not before.strip() or re.search(r"(?:[:=(,]|\breturn)\s*[a-z]{0,2}\Z", before[-200:])
        closes = not opens and (not after or after[0] in ").,%")
        # A docstring's end is indented, and nothing follows it.
        is_docstring = not after and before.rpartition("\n")[2].startswith((" ", "\t"))
        opening = ("" if is_docstring else "_ = ") + quotes[0][0] if closes else ""
        return opening, quotes[-1][0] * ((len(quotes) + closes) % 2)
    marks = re.findall(r"(?<!\S)/\*|\*/(?!\S)", text)
    return "/*" * (marks[:1] == ["*/"]), "*/" * (marks[-1:] == ["/*"])
