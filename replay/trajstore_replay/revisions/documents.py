"""A file that looks like a document is none where the code is seen to name it."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from trajstore_replay.log import roles
from trajstore_replay.log.state import TrialState
from trajstore_replay.text.patterns import deferred
from trajstore_schemas.actions import Shell

_ENDINGS = (".md", ".markdown", ".rst", ".adoc", ".org", ".txt", "LICENSE", "README", "CHANGE")
_COMMENT_LINE = deferred(r"\s*(?:#(?!\[|!\[|include)|//(?!go:embed)|/?\*|--\s)")
_READS = deferred(r"(?i:open|read(?!me)|load|include|embed|import|require|testfile|\bcat )")
# These name documents only to publish them.
_PUBLISHERS = ("setup.py", "conf.py", "pyproject.toml", "Cargo.toml", "mkdocs.yml", "mkdocs.yaml")
_SETTINGS = (".yaml", ".yml", ".toml")
_PROMPT_SETTING = deferred(r"(?i)\W*\w*(?:prompt|system|template|instruction|persona|rule)\w*: +(?:\S*/)?(\S+)\s*")
_RUNS_DOCUMENTS = deferred(
    r"(?:-m doctest|(?:^|[;&|] *|-m |run |bin/)(?:pytest|phmdoctest|rustdoc --test)) ([^;&|<>\n]*)", re.M
)
_DOCUMENT_GIVEN = deferred(r"(?:^| |--doctest-glob=)[\"']?(?:\./)?([\w./*-]+\.(?:md|rst|txt))(?![\w.])")
_RUN = "\0run "


def is_code(path: str) -> bool:
    return (roles.is_source(path) or path.endswith(_SETTINGS)) and roles.name_of(path) not in _PUBLISHERS


def lines_running_documents(trial: TrialState) -> str:
    """The documents that commands ran as doctests: a line for each path or pattern."""
    commands = (trial.text(each.command) for call in trial.calls for each in call.call.actions if type(each) is Shell)
    given = (words for text in commands if "test" in text for words in _RUNS_DOCUMENTS.findall(text))
    patterns = {pattern for words in given for pattern in _DOCUMENT_GIVEN.findall(words)}
    return "".join(f"\n{_RUN}{pattern}" for pattern in sorted(patterns))


def lines_naming_documents(texts: Iterable[str]) -> str:
    lines = (line for text in texts for ending in _ENDINGS if ending in text for line in _lines_with(ending, text))
    return "\n".join(line for line in lines if not _COMMENT_LINE.match(line))


def is_document(path: str, code: Callable[[], str]) -> bool:
    """`code` gives `lines_naming_documents`, and is called only where it matters."""
    if not roles.is_document(path):
        return False
    name = roles.name_of(path)
    run = (line.removeprefix(_RUN) for line in _lines_with(_RUN, code()))
    if any(fnmatchcase(f"/{path}", f"*/{pattern}") or pattern.endswith(f"/{path}") for pattern in run):
        return False
    if not roles.is_well_known_document(path) and _is_globbed(path, code()):
        return False
    for line in _lines_with(name, code()):
        if (setting := _PROMPT_SETTING.fullmatch(line)) and setting[1] == name:
            return False
        for found in re.finditer(rf"(?:[\"'`]|\b(?:cat|embed) )([^\s\"'`]*/)?{re.escape(name)}(?![\w.])(?! \w)", line):
            folder = roles.name_of((found[1] or "").rstrip("/"))
            elsewhere = bool(re.fullmatch(r"\w[\w.-]*", folder)) and not path.endswith(f"{folder}/{name}")
            # Code often names a README that is some other project's, as in a test that makes a repository.
            if not elsewhere and (not roles.is_well_known_document(path) or _READS.search(line)):
                return False
    return True


def _is_globbed(path: str, code: str) -> bool:
    """Whether code reads every such file in its folder."""
    folder, pattern = roles.name_of(path.rpartition("/")[0]), "*." + path.rpartition(".")[2]
    lines = (line for line in _lines_with(pattern, code) if "glob" in line.lower() or "embed" in line)
    return bool(folder) and any(re.search(rf"[\"'/ ]{re.escape(folder)}[\"'/]", line) for line in lines)


def _lines_with(word: str, text: str) -> list[str]:
    return [line[:500] for line in text.split("\n") if word in line]
