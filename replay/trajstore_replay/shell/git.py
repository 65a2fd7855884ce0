"""Reads a git command as effects."""

import re

from trajstore_replay.shell.effects import Copy, Effect, Git, Opaque, Patch, Remove
from trajstore_replay.shell.parsing import Command, joined
from trajstore_replay.text.patterns import deferred

_REWRITING = frozenset({"merge", "rebase", "pull", "cherry-pick", "revert", "am", "bisect", "filter-branch", "switch"})
_COMMIT = deferred(r"(?:HEAD|@)[~^].*|[0-9a-f]{7,40}(?:[~^].*)?|(?:origin|upstream)/.*|main|master|develop|v?\d[\d.]*")


def git_effects(words: tuple[str, ...], command: Command) -> list[Effect]:
    rest = list(words[1:])
    while rest and rest[0].startswith("-"):
        if rest[0] == "-C" and len(rest) > 1:
            command.cwd = joined(command.cwd, rest[1])
        rest = rest[2 if rest[0] in ("-C", "-c") else 1 :]
    verb = rest.pop(0) if rest else ""
    options = {word for word in rest if word.startswith("-")}
    names = [word for at, word in enumerate(rest) if word not in options and rest[at - 1 : at] != ["-m"]]
    paths = tuple(name for name in names if name != "HEAD")
    into = command.outputs[0][0] if command.outputs else None
    moved = [Opaque(f"git {verb} may have changed files")]
    match verb:
        case "checkout" | "switch" if options & {"-b", "-B", "-c"} and len(paths) < 2:
            return []
        case "restore" if options & {"--staged", "-S"} and not options & {"--worktree", "-W"}:
            return []
        case "checkout" | "restore":
            branch = verb == "checkout" and "--" not in options and not any(re.search(r"[./]", path) for path in paths)
            if (
                branch
                or any(_COMMIT.fullmatch(path) for path in paths)
                or re.search("--source=(?!HEAD$)", str(options))
            ):
                return [*moved]
            return [Git("restore", paths, thorough="HEAD" in names or "--staged" in options)]
        case "reset" if "--hard" in options:
            return [*moved] if paths else [Git("restore", thorough=True)]
        case "stash" if not paths or paths[0] in ("push", "save") or "--" in options:
            chosen = () if paths[:1] == ("save",) else tuple(path for path in paths if path != "push")
            return [Git("stash", chosen, thorough=bool(options & {"-u", "--include-untracked", "-a", "--all"}))]
        case "stash" if paths[0] in ("pop", "apply"):
            return [Git("pop" if paths[0] == "pop" else "apply")]
        case "add" if "-N" not in options:
            return [Git("add", paths)]
        case "commit":
            return [*([Git("add")] if options & {"-a", "-am"} else []), Git("commit")]
        case "clean" if not any("n" in option for option in options):
            return [Git("clean", paths)]
        case "diff":
            return [Git("diff", paths, into=into)]
        case "show" if into and names and names[0].startswith("HEAD:"):
            return [Git("show", (names[0].removeprefix("HEAD:"),), into=into)]
        case "apply" if not options & {"--check", "--stat", "--cached", "--numstat"}:
            return [
                Patch(command.stdin, paths[0] if paths else command.stdin_file, bool(options & {"-R", "--reverse"}))
            ]
        case "rm" if "--cached" not in options:
            return [Remove(path, tracked=True) for path in paths]
        case "mv" if len(paths) == 2:
            return [Copy(paths[0], paths[1], move=True)]
    return [*moved] if verb in _REWRITING else []
