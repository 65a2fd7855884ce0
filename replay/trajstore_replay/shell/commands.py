"""Reads one simple command as effects."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise

from trajstore_replay.log.roles import stem_of, word_set
from trajstore_replay.shell import programs, sed
from trajstore_replay.shell.effects import (
    Alter,
    Copy,
    Effect,
    Git,
    Opaque,
    PartialChange,
    Patch,
    Put,
    Remove,
    Run,
    View,
)
from trajstore_replay.shell.git import git_effects
from trajstore_replay.shell.parsing import Command, Unreadable, parse, unescaped
from trajstore_replay.shell.programs import listed
from trajstore_replay.text.patterns import deferred

# With one of these, a program only tells what it would do.
_ASKING = word_set(
    "--version --help -version --collect-only --co --listTests --list-tests --fixtures --no-run --dry-run --just-print"
)
_NUMBERING = deferred(r"-[a-z]*n[a-z]*")
_IN_PLACE = deferred(r"(?:-[Ernsz]*i|--in-place=?)(.*)")
_PRINTS_SPAN = deferred(r"(\d{1,9})(?:,\d+)?p")

Part = tuple[Command, list[Effect]]


@lru_cache(maxsize=256)
def read_command(text: str) -> tuple[list[Part], str]:
    """Each simple command with its effects, and the folder that the shell is left in."""
    try:
        commands, cwd = parse(text)
    except Unreadable as error:
        return [(Command(("sh",), "."), [Opaque(f"a command may have written ({error})")])], "."
    parts: list[Part] = []
    for command in commands:
        parts.append((command, _effects(command, parts[-1][0] if parts and command.joint == "|" else None)))
    return parts, cwd


def only_reads(text: str) -> bool:
    effects = [effect for _, effects in read_command(text)[0] for effect in effects]
    return all(isinstance(effect, View) or (isinstance(effect, Git) and _leaves_files(effect)) for effect in effects)


def _leaves_files(git: Git) -> bool:
    return git.verb in ("add", "commit", "diff") and git.into is None


def _effects(command: Command, feeder: Command | None) -> list[Effect]:
    """`feeder` is the command piped into this one."""
    words = programs.normal_form(command.argv)
    if feeder and words[0] == "xargs":
        return _in_bulk((*feeder.argv, *words), command)
    if feeder and command.stdin is None:
        command.stdin = _printed(feeder)
        if feeder.argv[0] == "cat" and len(feeder.argv) == 2:
            command.stdin_file = feeder.argv[1]
    if reader := _READERS.get(words[0]):
        effects = reader(words, command)
    elif words[0] in programs.VIEWERS:
        effects = _viewer(words, command)
    else:
        effects = _program(words, command)
    if command.outputs and not any(isinstance(effect, Git) and effect.into for effect in effects):
        effects += [_redirection(command, path, append) for path, append in command.outputs]
    return effects


def operands(words: Sequence[str], valued: Sequence[str] = ()) -> list[str]:
    """What follows the program's name, without options."""
    return [word for before, word in pairwise(words) if word[:1] not in "-" and before not in valued]


def _printed(command: Command) -> str | None:
    """What the command prints, where its own text shows that."""
    name, *words = command.argv
    if name in (":", "true"):
        return ""
    if name in ("cat", "tee") and (name == "tee" or not words):
        return command.stdin
    if name == "echo":
        flags = words.pop(0) if words and words[0] in ("-e", "-n", "-ne", "-en") else ""
        text = " ".join(words) + ("" if "n" in flags else "\n")
        return unescaped(text) if "e" in flags else text
    if name == "printf" and words:
        if len(words) == 1:
            return unescaped(words[0])
        return "".join(unescaped(words[0]).replace("%s", word) for word in words[1:100])
    return None


def _redirection(command: Command, path: str, append: bool) -> Effect:
    if command.argv[0] == "cat" and len(command.argv) == 2 and not append:
        return Copy(command.argv[1], path)
    return Put(path, _printed(command), " ".join(command.argv), append)


def _program(words: tuple[str, ...], command: Command) -> list[Effect]:
    if not _ASKING.isdisjoint(words) or not _ASKING.isdisjoint(command.argv[:2]) or words[1:] in (("-h",), ("-V",)):
        return []
    if words[0] in ("make", "ninja") and "-n" in words:
        return []
    given = (*words[1:], *([command.stdin_file] if command.stdin_file else []))
    if count := listed(programs.TEST_RUNNERS, words):
        return [Run("tests", " ".join(words[:count]), words[count:])]
    for count in (2, 1):
        if (writing := programs.FORMATTERS.get(words[:count])) is not None:
            if programs.ONLY_CHECKING.isdisjoint(words) and (not writing or not set(writing).isdisjoint(words)):
                return _formatter(words, count)
            return [Run("build", " ".join(words[:count]), words[count:])]
    tool, build, inert = (listed(table, words) for table in (programs.TOOLS, programs.BUILDS, programs.INERT))
    if inert > max(tool, build):
        return _saved(words) if words[0] in ("sort", "iconv", "shuf") else []
    if tool:
        return [*_saved(words), Run("tool", " ".join(words[:tool]), given, source=command.stdin)]
    if build and not (words[0] == "make" and re.search(r"gen|fix|update", " ".join(operands(words)))):
        return [Run("build", " ".join(words[:build]), given, product=_product(words))]
    if words[0] in programs.INTERPRETERS:
        return _interpreter(words, command)
    if "/" in command.argv[0] and not re.match(r"/(?:usr/)?s?bin/", command.argv[0]):
        return [Run("program", command.argv[0], given, file=command.argv[0])]
    return [Run("unknown", words[0], given)]


def _saved(words: tuple[str, ...]) -> list[Effect]:
    options = [word for word in words if re.fullmatch(r"-[sSLf]*o|-(?:key)?out|--output", word)]
    return [Put(path, None, " ".join(words)) for path in _values(words, *options)]


def _product(words: tuple[str, ...]) -> str:
    """The executable that a compiler makes."""
    sources = operands(words)
    unnamed = stem_of(sources[0]) if sources and words[0] in ("rustc", "ghc", "cobc") else "a.out"
    return next(iter(_values(words, "-o")), unnamed)


def _values(words: tuple[str, ...], *options: str) -> list[str]:
    return [value for word, value in pairwise(words) if word in options and value != "-" and value[:5] != "/dev/"]


def _formatter(words: tuple[str, ...], count: int) -> list[Effect]:
    paths = [word for word in operands(words[count - 1 :], ("--config",)) if re.search(r"\w\.\w+$", word)]
    if not paths:
        return [Opaque(f"{' '.join(words[:count])} may have reformatted files")]
    return [Alter(path, (PartialChange(words[0]),)) for path in paths]


def _interpreter(words: tuple[str, ...], command: Command) -> list[Effect]:
    language, inline = programs.INTERPRETERS[words[0]]
    if language in ("perl", "ruby") and any(re.fullmatch(r"-[0-9lnpaw]*i\S*", word) for word in words):
        script, *paths = operands(words) or [""]
        return [Alter(path, sed.edits_of(script, extended=True)) for path in paths]
    for at, word in enumerate(words[1:], 1):
        rest = (*words[at + 2 :], *([command.stdin_file] if command.stdin_file else []))
        if word in inline and at + 1 < len(words):
            return [Run("program", words[0], rest, source=words[at + 1], language=language)]
        if word == "-m" and at + 1 < len(words):
            return [
                Run("program", words[at + 1], rest, file=words[at + 1].replace(".", "/") + ".py", language="module")
            ]
        if word == "-":
            break
        if not word.startswith("-") and word != "run":
            return [Run("program", word, (*words[at + 1 : at + 2], *rest), file=word, language=language)]
    if command.stdin is not None:
        return [Run("program", words[0], tuple(operands(words)), source=command.stdin, language=language)]
    if command.stdin_file:
        return [Run("program", command.stdin_file, file=command.stdin_file, language=language)]
    return [Opaque(f"{words[0]} ran a program from a pipe")] if command.joint == "|" else []


def _viewer(words: tuple[str, ...], command: Command) -> list[Effect]:
    name, paths = words[0], operands(words, ("-n", "-A", "-B", "-C", "-m") if words[0] != "cat" else ())
    if name == "awk" and "inplace" in words:
        return [Alter(path, (PartialChange(paths[1]),)) for path in paths[2:]]
    numbered = name == "nl" or (name in ("cat", "grep", "rg") and any(map(_NUMBERING.fullmatch, words)))
    whole = name in ("cat", "head") and command.joint != "|"
    return [View(path, 0 if numbered else 1 if whole else None) for path in paths if "." in path and " " not in path]


def _sed(words: tuple[str, ...], command: Command) -> list[Effect]:
    scripts, paths = _values(words, "-e", "--expression"), operands(words, ("-e", "--expression", "-f"))
    if not scripts and "-f" not in words:
        scripts, paths = paths[:1], paths[1:]
    if in_place := next(filter(None, map(_IN_PLACE.fullmatch, words)), None):
        extended = any(re.fullmatch(r"-[a-z]*[Er][a-z]*", word) for word in words)
        edits = sed.edits_of("\n".join(scripts), extended) or (PartialChange(" ".join(words)),)
        backups = [Copy(path, path + in_place[1]) for path in paths if in_place[1] not in ("", "E", "e", "r")]
        return [*backups, *(Alter(path, edits) for path in paths)] if paths else [Opaque("sed -i edited unnamed files")]
    span = _PRINTS_SPAN.fullmatch(scripts[0]) if scripts else None
    return [View(path, int(span[1]) if span else None) for path in paths]


def _copy(words: tuple[str, ...], command: Command) -> list[Effect]:
    *sources, target = operands(words, ("-m",) if words[0] == "install" else ()) or [""]
    folder = len(sources) > 1 or target.endswith(("/", "/.")) or target in (".", "..", "/tmp")
    return [
        Copy(source, f"{target}/{source.rstrip('/').rpartition('/')[2]}" if folder else target, words[0] == "mv")
        for source in sources
    ]


def _patch(words: tuple[str, ...], command: Command) -> list[Effect]:
    if "--dry-run" in words:
        return []
    paths = operands(words, ("-i", "-p", "-d"))
    file = next(iter([*_values(words, "-i"), *paths[1:]]), command.stdin_file)
    return [Patch(command.stdin, file, "-R" in words or "--reverse" in words, paths[0] if paths else None)]


def _in_bulk(words: tuple[str, ...], command: Command) -> list[Effect]:
    """`find` and `xargs` act on files that the log does not name."""
    text = " ".join(words)
    if not re.search(r"-delete\b|\b(?:rm|mv|cp|chmod|black|rename)\b|\b(?:sed|perl) +-\w*i", text):
        return []
    if re.search(r"__pycache__|\.py[co]\b|\.(?:bak|backup|orig|rej|log|tmp|o)\b|_cache|^find /tmp", text):
        return []
    return [Opaque(f"{command.argv[0]} changed files that the log does not name")]


def _archive(words: tuple[str, ...], command: Command) -> list[Effect]:
    unpacks = "-l" not in words if words[0] == "unzip" else bool(re.match(r"-?[a-z]*x", "".join(words[1:2])))
    elsewhere = any(folder.startswith("/tmp") for folder in _values(words, "-C", "-d"))
    return [Opaque(f"{words[0]} unpacked files")] if unpacks and not elsewhere else []


def _chmod(words: tuple[str, ...], command: Command) -> list[Effect]:
    mode, *paths = [word for word in words[1:] if word != "-R"] or [""]
    if "x" not in mode and not re.fullmatch(r"0?7\d\d", mode):
        return []
    bit = (
        PartialChange("mode", "executable\0", "plain\0")
        if "-" in mode
        else PartialChange("mode", "plain\0", "executable\0")
    )
    return [Alter(path, (bit,)) for path in paths]


_READERS: dict[str, Callable[[tuple[str, ...], Command], list[Effect]]] = {
    **dict.fromkeys(("cp", "mv", "install", "ln", "rsync"), _copy),
    **dict.fromkeys(("find", "xargs"), _in_bulk),
    **dict.fromkeys(("tar", "unzip"), _archive),
    **dict.fromkeys(("rm", "unlink"), lambda words, _: [Remove(path) for path in operands(words)]),
    **dict.fromkeys(("apply_patch", "applypatch"), lambda words, c: [Patch(c.stdin or words[-1], None)]),
    **dict.fromkeys(
        ("ed", "ex", "vi", "vim", "nano"),
        lambda words, c: [Alter(path, (PartialChange(f"{words}{c.stdin}"),)) for path in operands(words, ("-c", "-S"))],
    ),
    "sed": _sed,
    "sd": lambda words, _: [Alter(path, (PartialChange(" ".join(words)),)) for path in operands(words)[2:]],
    "sponge": lambda words, c: [Put(path, c.stdin, "sponge") for path in operands(words)],
    "git": git_effects,
    "patch": _patch,
    "chmod": _chmod,
    "tee": lambda words, c: [
        Put(path, c.stdin, "tee", "-a" in words) for path in operands(words) if not path.startswith("/dev/")
    ],
    "touch": lambda words, _: [Put(path, "", append=True) for path in operands(words, ("-d", "-t", "-r"))],
    "truncate": lambda words, _: [Put(path, None, " ".join(words)) for path in operands(words, ("-s",))],
    "dd": lambda words, _: [Put(word[3:], None, " ".join(words)) for word in words if word.startswith("of=")],
}
