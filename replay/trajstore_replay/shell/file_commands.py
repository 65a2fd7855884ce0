"""The programs that show, copy, edit and remove the files that they are given."""

import re
from collections.abc import Callable

from trajstore_replay.shell import sed
from trajstore_replay.shell.effects import (
    Alter,
    Copy,
    Effect,
    MakeFolder,
    Opaque,
    PartialChange,
    Patch,
    Put,
    Remove,
    View,
)
from trajstore_replay.shell.programs import Words
from trajstore_replay.shell.simple import Command
from trajstore_replay.shell.spelling import operands, values
from trajstore_replay.text.patterns import deferred

_NUMBERING = deferred(r"-[a-z]*n[a-z]*")
_IN_PLACE = deferred(r"(?:-[Ernsz]*i|--in-place=?)(.*)")
_PRINTS_SPAN = deferred(r"(\d{1,9})(?:,\d+)?p")
_SED_WRITES = deferred(r"(?:^|[;/\d{}])\s*[gp]?w +[\w./]+\s*$")
_AWK_WRITES = deferred(r'\bprintf?\b[^;{}]{0,200}(?:>|\| *)\s*["A-Za-z]|\bsystem *\(')


def viewer(words: Words, command: Command) -> list[Effect]:
    name, paths = words[0], operands(words, ("-n", "-A", "-B", "-C", "-m") if words[0] != "cat" else ())
    if name == "awk" and "inplace" in words:
        return [Alter(path, (PartialChange(paths[1]),)) for path in paths[2:]]
    if name == "awk" and ("-f" in words or any(map(_AWK_WRITES.search, paths[:3]))):
        return [Opaque("awk may have written files")]
    numbered = name == "nl" or (name in ("cat", "grep", "rg") and any(map(_NUMBERING.fullmatch, words)))
    from_top = name in ("cat", "head") and command.joint != "|"
    whole = name == "cat" and len(words) == 2 and command.shown == "all"
    first = 0 if numbered else 1 if from_top else None
    return [View(path, first, whole) for path in paths if ("." in path or name != "grep") and " " not in path]


def _sed(words: Words, command: Command) -> list[Effect]:
    if len(words) in (3, 4) and words[1] == "-n" and (span := _PRINTS_SPAN.fullmatch(words[2])):
        return [View(path, int(span[1])) for path in words[3:]]
    scripts, paths = values(words, "-e", "--expression"), operands(words, ("-e", "--expression", "-f"))
    if not scripts and "-f" not in words:
        scripts, paths = paths[:1], paths[1:]
    if in_place := next(filter(None, map(_IN_PLACE.fullmatch, words)), None):
        extended = any(re.fullmatch(r"-[a-z]*[Er][a-z]*", word) for word in words)
        edits = sed.edits_of("\n".join(scripts), extended) or (PartialChange(" ".join(words)),)
        backups = [Copy(path, path + in_place[1]) for path in paths if in_place[1] not in ("", "E", "e", "r")]
        return [*backups, *(Alter(path, edits) for path in paths)] if paths else [Opaque("sed -i edited unnamed files")]
    if "-f" in words or any(map(_SED_WRITES.search, scripts)):
        return [Opaque("sed may have written files")]
    return [View(path) for path in paths]


def _has(words: Words, letters: str, *long: str) -> bool:
    return any(
        word in long or (re.fullmatch(r"-[A-Za-z]+", word) and not set(letters).isdisjoint(word)) for word in words
    )


def _copy(words: Words, command: Command) -> list[Effect]:
    name, into = words[0], values(words, "-t", "--target-directory") if words[0] != "rsync" else []
    *sources, target = [*operands(words, ("-m", "-t", "-S", "--exclude", "--include", "-e")), *into] or [""]
    folder = len(sources) > 1 or into or target.endswith(("/", "/.")) or target in (".", "..", "/tmp")
    if name in ("cp", "mv") and _has(words, "nui", "--no-clobber", "--update"):
        return [Opaque(f"{name} may have replaced {target}", (target, *sources) if name == "mv" else (target,))]
    recursive = name in ("cp", "rsync") and _has(words, "rRa", "--recursive", "--archive")
    copies: list[Effect] = []
    for source in sources:
        contents = source.endswith(("/.", "/*")) or source in (".", "*") or (name == "rsync" and source.endswith("/"))
        if contents and recursive:
            copies.append(Copy(source.rstrip("*") or ".", target, recursive=True))
        else:
            path = f"{target}/{source.rstrip('/').rpartition('/')[2]}" if folder else target
            copies.append(Copy(source, path, name == "mv", recursive))
    return copies


def _patch(words: Words, command: Command) -> list[Effect]:
    if "--dry-run" in words:
        return []
    for folder in values(words, "-d", "--directory"):
        command.enter(folder)
    paths = operands(words, ("-i", "-p", "-d"))
    file = next(iter([*values(words, "-i"), *paths[1:]]), command.stdin_file)
    return [Patch(command.stdin, file, _has(words, "R", "--reverse"), paths[0] if paths else None)]


def _archive(words: Words, command: Command) -> list[Effect]:
    if words[0] == "unzip":
        unpacks = not _has(words, "ltpZ")
    else:
        unpacks = _has(words, "x", "--extract") or bool(re.fullmatch(r"[a-z]*x[a-z]*", "".join(words[1:2])))
    into = tuple(values(words, "-C", "-d", "--directory")[:1])
    if unpacks:
        return [Opaque(f"{words[0]} unpacked files", into)]
    # The first word of tar may be options with no dash.
    words = (words[0], *(f"-{word}" if word.isalpha() else word for word in words[1:2]), *words[2:])
    if words[0] != "tar" or not _has(words, "cruA", "--create", "--append", "--update", "--delete"):
        return []
    archives = values(words, "--file", *(word for word in words if re.fullmatch(r"-[A-Za-z]*f[A-Za-z]*", word)))
    return [Opaque(f"tar may have replaced {path}", (path,)) for path in archives[:1] if path != "-"]


def _chmod(words: Words, command: Command) -> list[Effect]:
    mode, *paths = [word for word in words[1:] if word not in ("-R", "-v", "-f")] or [""]
    if "=" in mode or (re.fullmatch(r"[0-7]{3,4}", mode) and int(mode[-3]) % 2 == 0):
        return [Opaque(f"chmod {mode} may have changed the mode of {path}", (path,)) for path in paths]
    if "x" not in mode and not mode.isdecimal():
        return []
    states = ("executable\0", "plain\0") if "-" in mode else ("plain\0", "executable\0")
    return [Alter(path, (PartialChange("mode", *states),)) for path in paths]


def _editor(words: Words, command: Command) -> list[Effect]:
    return [Alter(path, (PartialChange(f"{words}{command.stdin}"),)) for path in operands(words, ("-c", "-S"))]


def _tee(words: Words, command: Command) -> list[Effect]:
    paths = [path for path in operands(words) if not path.startswith("/dev/")]
    appends = _has(words, "a", "--append")
    return [Put(path, command.stdin, words[0], appends) for path in paths]


def _remove(words: Words, command: Command) -> list[Effect]:
    forced = _has(words, "f", "--force")
    return [Remove(path, forced=forced) for path in operands(words)]


READERS: dict[str, Callable[[Words, Command], list[Effect]]] = {
    **dict.fromkeys(("cp", "mv", "install", "ln", "rsync"), _copy),
    **dict.fromkeys(("tar", "unzip"), _archive),
    **dict.fromkeys(("tee", "sponge"), _tee),
    **dict.fromkeys(("ed", "ex", "vi", "vim", "nano"), _editor),
    **dict.fromkeys(("rm", "unlink", "rimraf", "trash"), _remove),
    **dict.fromkeys(("apply_patch", "applypatch"), lambda words, c: [Patch(c.stdin or words[-1], None)]),
    "sed": _sed,
    "sd": lambda words, _: [Alter(path, (PartialChange(" ".join(words)),)) for path in operands(words)[2:]],
    "patch": _patch,
    "chmod": _chmod,
    "mkdir": lambda words, _: [MakeFolder(path) for path in operands(words, ("-m",))],
    "touch": lambda words, _: [Put(path, "", append=True) for path in operands(words, ("-d", "-t", "-r"))],
    "truncate": lambda words, _: [Put(path, None, " ".join(words)) for path in operands(words, ("-s",))],
    "dd": lambda words, _: [Put(word[3:], None, " ".join(words)) for word in words if word.startswith("of=")],
}
