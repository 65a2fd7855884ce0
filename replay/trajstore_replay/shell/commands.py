"""Reads each simple command as effects. Only what is known to be read-only has none."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

from msgspec.structs import replace

from trajstore_replay.log.roles import is_source, stem_of
from trajstore_replay.shell import file_commands, programs, project_tasks, sed
from trajstore_replay.shell.effects import Alter, Copy, Effect, Git, MakeFolder, Opaque, Put, Run, View
from trajstore_replay.shell.expansion import is_unknown, unescaped
from trajstore_replay.shell.git import git_effects
from trajstore_replay.shell.parsing import parse
from trajstore_replay.shell.programs import Role, Words
from trajstore_replay.shell.simple import Command
from trajstore_replay.shell.spelling import normal_form, operands, values
from trajstore_replay.shell.syntax import Unreadable
from trajstore_replay.shell.wrappers import inline_shell, unwrap
from trajstore_replay.text.display import brief
from trajstore_replay.text.patterns import deferred

_BUNDLED = deferred(r"-(?!X)[A-Za-z]{2,6}")
_SETS_UP_SHELL = deferred(r"(?:^|/)(?:activate[\w.]*|\.?env(?:\.\w+)?|\.\w+rc|\.?\w*profile|(?:nvm|conda|asdf)\.sh)$")
_REWRITING_GOAL = deferred(r"(?i)apply|format|generate|rewrite|:set")
_CHANGES_DATA = deferred(
    r"(?i)\b(?:insert|update|delete|drop|alter|create|replace\s+into)\s|\.(?:import|read|restore) "
)
_UPDATES = deferred(programs.UPDATES_EXPECTATIONS)
_OPERAND = r"""(?:[\w./:,=+@%*^~-]++|'[^'\n]*+'|"(?:[^"$`\\\n]++|\\.)*+")++"""
_LOOK = (
    rf"(?:(?:ls|cat|nl|grep|rg|head|tail|wc|pwd|git status|find)(?: +(?!['\"]?-(?:del|exe|ok|fp|fls)){_OPERAND})*+"
    r"""|sed -n ['"]?[\d,p;]+['"]?(?: +[\w./][\w./-]*+)?)"""
)
_LOOKS = deferred(rf"{_LOOK}(?: *(?:\||&&|;) *{_LOOK})*+")
# Git verbs that leave the files as they are.
_BOOKKEEPING = ("add", "unstage", "rewind", "commit", "drop", "diff")

Part = tuple[Command, list[Effect]]


@lru_cache(maxsize=256)
def read_command(text: str, variables: tuple[tuple[str, str], ...] = ()) -> tuple[list[Part], int | None]:
    """Each simple command with its effects, and the position of the `cd` that leaves the shell in its folder."""
    try:
        commands, last_cd = parse(text, variables)
    except Unreadable as error:
        return [(Command(("sh",), "."), [Opaque(f"a command may have written ({error})")])], None
    parts: list[Part] = []
    for command in commands:
        parts.append((command, _effects(command, parts[-1][0] if parts and command.joint == "|" else None)))
    return parts, last_cd


def plainly_looks(text: str) -> bool:
    """A quick test that needs no parsing. Most commands that only read pass it."""
    return _LOOKS.fullmatch(text) is not None


def only_reads(text: str) -> bool:
    return plainly_looks(text) or all(
        leaves_files(effect) for _, effects in read_command(text)[0] for effect in effects
    )


def runs_tests(part: Part) -> bool:
    return any(isinstance(effect, Run) and effect.kind == "tests" for effect in part[1])


def leaves_files(effect: Effect) -> bool:
    if isinstance(effect, Git):
        return effect.verb in _BOOKKEEPING and effect.into is None
    return isinstance(effect, View | MakeFolder) or (isinstance(effect, Run) and effect.kind == "hook")


def _effects(command: Command, feeder: Command | None) -> list[Effect]:
    """`feeder` is the command piped into this one."""
    if feeder and command.stdin is None:
        command.stdin = printed_by(feeder)
        if feeder.argv[0] == "cat" and len(feeder.argv) == 2:
            command.stdin_file = feeder.argv[1]
    words = normal_form(command.argv)
    if reader := _READERS.get(words[0]):
        effects = reader(words, command)
    else:
        effects = _xargs(words, command, feeder) if words[0] == "xargs" else _program(words, command)
    if effects and isinstance(run := effects[-1], Run) and run.kind == "tests" and _updates(words, command):
        effects[-1:] = [Opaque(f"{_title(command)} may have rewritten snapshots"), replace(run, updates=True)]
    if command.outputs and not any(isinstance(effect, Git) and effect.into for effect in effects):
        effects += [_redirection(command, path, append) for path, append in command.outputs]
    return effects


def _updates(words: Words, command: Command) -> bool:
    options = (word for word in words if word.startswith("-") and not word.startswith("--no-"))
    short = "-u" in words and words[0] in programs.UPDATING_WITH_U
    return short or any(map(_UPDATES.fullmatch, (*options, *command.environment)))


def printed_by(command: Command) -> str | None:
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
    if command.argv[0] == "cat" and len(command.argv) == 2 and not append and command.shown == "none":
        return Copy(command.argv[1], path)
    return Put(path, printed_by(command) if command.shown == "none" else None, " ".join(command.argv), append)


def _program(words: Words, command: Command) -> list[Effect]:
    entry = programs.listed(words)
    role = programs.ROLES.get(entry)
    if role == "views":
        return file_commands.viewer(words[len(entry) - 1 :], command)
    for key in dict.fromkeys((words[:2], entry, words[:1])) if words[0] in programs.SWITCHED else ():
        if switched := _switched(key, words):
            role = switched
            break
    if role == "reads":
        return _saved(words)
    if _is_asking(words) or _is_asking(command.argv[:2] if len(words) == 1 else ()):
        return []
    for folder in values(words, *programs.FOLDER_OPTIONS[words[0]]) if words[0] in programs.FOLDER_OPTIONS else ():
        command.enter(folder)
    given = (*words[len(entry) or 1 :], *([command.stdin_file] if command.stdin_file else []))
    if role:
        return _of_role(role, words, entry or words[:1], given, command)
    if entry:
        paths = programs.MANIFESTS[entry]
        return [Opaque(f"{' '.join(entry)} may have changed {paths[0]}", paths)]
    if words[1:2] == ("run",) and (words[0] in programs.TASK_RUNNERS or command.argv[1:2] == ("task",)):
        return [project_tasks.task_run(words)]
    if words[0] in programs.INTERPRETERS:
        return _interpreter(words, command)
    if "/" in command.argv[0] and not re.match(r"/(?:usr/)?s?bin/", command.argv[0]):
        return [Run("program", command.argv[0], given, file=command.argv[0])]
    return [Run("unknown", words[0], given)]


def _switched(program: Words, words: Words) -> Role | None:
    """An option that makes it write counts in any spelling: `--fix=true`, or the `-i` in `-ri`."""
    spelt = {*words, *(word.partition("=")[0] for word in words)}
    spelt.update(f"-{letter}" for word in words if _BUNDLED.fullmatch(word) for letter in word[1:])
    rows = programs.SWITCHES.get(program, ())
    return next(
        (to for options, to in rows if options.intersection(words if to in ("reads", "build") else spelt)), None
    )


def _is_asking(words: Words) -> bool:
    if not programs.ASKING.isdisjoint(words) or (len(words) == 2 and words[1] in ("-h", "-V", "version", "help")):
        return True
    # With a value, as in `bump --version 1.2`, it is an order.
    return any(word in ("--version", "-version") and after[:1] in "-" for word, after in pairwise((*words, "")))


def _of_role(role: Role, words: Words, entry: Words, given: Words, command: Command) -> list[Effect]:
    name = " ".join(entry)
    if words[0] in ("mvn", "gradle") and any(map(_REWRITING_GOAL.search, operands(words, ("--tests", "-pl", "-x")))):
        role = "fixes" if role == "tests" else "writes"
    elif words[0] == "gradle" and "test" in values(words, "-x", "--exclude-task"):
        role = "build"
    if role in ("formats", "fixes", "writes"):
        named = operands(("", *given), ("--config", "-c"))
        paths = tuple(named) if role != "writes" and all(re.search(r"\w\.\w+$", path) for path in named) else ()
        is_runner, unless = programs.ROLES.get(entry) == "tests", programs.CHANGED_NOTHING.get(words[0], "")
        did = "reformatted" if role == "formats" else "changed"
        write = Opaque(
            f"{_title(command)} may have {did} files", () if is_runner else paths, role == "formats", unless, name
        )
        return [write, Run("tests" if is_runner else "build", name, given)] if role == "fixes" else [write]
    if role == "tests":
        return [Run("tests", name, words[len(entry) :])]
    if role == "build":
        product = _product(words)
        if is_source(product) or ("-o" in words and not {"-E", "-S", "-M", "-MM"}.isdisjoint(words)):
            return [Opaque(f"{name} may have replaced {product}", (product,))]
        return [Run("build", name, given, product=product)]
    if role == "launcher":
        return [Run("launcher", name, given, source=command.stdin)]
    if (written := _saved(words)) and name in programs.SAVING_TO_OPERAND:
        return written
    statements = " ".join((*given, command.stdin or ""))
    if name in ("sqlite3", "duckdb") and (command.stdin_file or _CHANGES_DATA.search(statements)):
        written.append(Opaque(f"{name} may have changed its database", tuple(operands(words)[:1])))
    elif name == "wget" and not re.search(f" (?:{programs.SAVING[name]})", " ".join(words)) and "--spider" not in words:
        written += [Put(url.rpartition("/")[2] or "index.html", None, url) for url in words if "://" in url]
    return [*written, Run("tool", name, given, source=command.stdin)]


def _title(command: Command) -> str:
    return brief(" ".join(command.argv))


def _saved(words: Words) -> list[Effect]:
    if filled := values(words, *programs.FILLING.get(words[:3], programs.FILLING.get(words[:2], ()))):
        return [Opaque(f"{words[0]} may have changed {filled[0]}", () if "." in filled else tuple(filled))]
    if pattern := programs.SAVING.get(words[0]):
        paths = values(words, *{option for word in words if re.fullmatch(pattern, option := word.partition("=")[0])})
    elif valued := programs.SAVING_TO_OPERAND.get(words[0]):
        paths = operands(words, valued)[1:2]
    else:
        return []
    return [Put(path, None, " ".join(words)) for path in paths if path != "-" and not path.startswith("/dev/")]


def _product(words: Words) -> str:
    """The executable that a compiler makes."""
    sources = operands(words)
    unnamed = stem_of(sources[0]) if sources and words[0] in ("rustc", "ghc", "cobc") else "a.out"
    return next(iter(values(words, "-o")), unnamed)


def _interpreter(words: Words, command: Command) -> list[Effect]:
    language, inline = programs.INTERPRETERS[words[0]]
    if language in ("perl", "ruby") and any(re.fullmatch(r"-[0-9lnpaw]*i\S*", word) for word in words):
        script, *paths = operands(words) or [""]
        return [Alter(path, sed.edits_of(script, extended=True)) for path in paths]
    for at, word in enumerate(words[1:], 1):
        rest = (*words[at + 2 :], *([command.stdin_file] if command.stdin_file else []))
        if word in inline and at + 1 < len(words):
            return [Run("program", words[0], rest, source=words[at + 1], language=language)]
        if word == "-m" and at + 1 < len(words):
            module = words[at + 1]
            return [Run("program", module, rest, file=module.replace(".", "/") + ".py", language="module")]
        if word == "-":
            break
        if words[0] in ("source", ".") and _SETS_UP_SHELL.search(word):
            return []
        if not word.startswith("-") and word != "run":
            return [Run("program", word, (*words[at + 1 : at + 2], *rest), file=word, language=language)]
    if command.stdin is not None:
        return [Run("program", words[0], tuple(operands(words)), source=command.stdin, language=language)]
    if command.stdin_file:
        return [Run("program", command.stdin_file, file=command.stdin_file, language=language)]
    return [Opaque(f"{words[0]} ran a program from a pipe")] if command.joint == "|" else []


def _find(words: Words, command: Command) -> list[Effect]:
    effects: list[Effect] = []
    for at, word in enumerate(words):
        if word == "-delete":
            effects += _on_each(("rm", "{}"), "{}", _found_by(words))
        elif word in ("-exec", "-execdir", "-ok", "-okdir"):
            end = next((end for end in range(at, len(words)) if words[end] in (";", "+")), len(words))
            effects += _on_each(words[at + 1 : end], "{}", _found_by(words))
        elif word.startswith(("-fprint", "-fls")):
            effects += [Put(path, None, " ".join(words)) for path in words[at + 1 : at + 2]]
    return effects


def _found_by(words: Words) -> list[str]:
    """Paths that stand for what `find` finds."""
    folder = words[1] if len(words) > 1 and words[1][:1] not in "-(!" else "."
    names = [] if {"!", "-not"} & {*words} or {"-prune", "-o"} <= {*words} else values(words, "-name", "-iname")
    return [f"{folder}/$found/{name}" for name in names or ["$found"]]


def _xargs(words: Words, command: Command, feeder: Command | None) -> list[Effect]:
    start = 1
    while start < len(words) and words[start].startswith("-"):
        start += 2 if words[start] in ("-I", "-n", "-P", "-d", "-L", "-s", "-a") else 1
    marks = (word[2:] or following for word, following in pairwise(words[1 : start + 1]) if word[:2] == "-I")
    mark = next(marks, "")
    listing = (command.stdin or "$found").split()[:20]
    paths = _found_by(feeder.argv) if feeder and feeder.argv[0] == "find" else listing
    return _on_each((*(words[start:] or ("echo",)), *([] if mark else ["{}"])), mark or "{}", paths)


def _on_each(words: Words, mark: str, paths: list[str]) -> list[Effect]:
    """The effects of a command that is run for files which another has listed."""
    effects: list[Effect] = []
    for path in paths:
        argv = unwrap([word.replace(mark, path) for word in words])[0]
        if argv and (script := inline_shell(argv)):
            effects += [] if only_reads(argv[script]) else [Opaque(f"{brief(' '.join(words))} may have changed files")]
        elif argv and argv[0] not in ("find", "xargs"):
            effects += _effects(Command(argv, "."), None)
    return [effect for effect in effects if not (isinstance(effect, View) and is_unknown(effect.path))]


_READERS: dict[str, Callable[[Words, Command], list[Effect]]] = {
    **file_commands.READERS,
    "find": _find,
    "git": git_effects,
}
