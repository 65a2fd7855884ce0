"""Reads a git command as effects. A verb that is in no table here may change any file."""

import re
from collections.abc import Callable
from typing import NamedTuple

from trajstore_replay.log.roles import name_of, word_set
from trajstore_replay.shell.effects import Clone, Copy, Effect, Git, Opaque, Patch, Put, Remove, Run
from trajstore_replay.shell.programs import Words
from trajstore_replay.shell.simple import Command
from trajstore_replay.shell.spelling import operands, values
from trajstore_replay.text.patterns import deferred

_LEAVE_FILES = word_set("""
    status log show-ref rev-parse rev-list branch tag fetch remote config blame annotate grep describe shortlog reflog
    ls-files ls-tree ls-remote cat-file merge-base merge-tree name-rev symbolic-ref for-each-ref check-ignore check-attr
    check-ref-format diff-tree diff-index diff-files range-diff cherry whatchanged count-objects fsck gc prune repack
    maintenance notes hash-object mktree write-tree commit-tree verify-commit verify-tag show-branch var version help
    init archive bundle interpret-trailers --version --help
""")
_VALUED = ("-m", "--message", "-b", "-B", "-c", "-F", "-s", "--source", "--depth", "--branch", "-e", "--origin")
_COMMIT = deferred(r"(?:HEAD|@)[~^].*|[0-9a-f]{7,40}(?:[~^].*)?|(?:origin|upstream)/.*|main|master|develop|v?\d[\d.]*")
_NOT_MOVED = r"\A(?![\s\S]*(?:Fast-forward|Merge made|Successfully rebased|CONFLICT|Switched to))[\s\S]*"
# How each verb says that it changed nothing. Another verb of the same command may have.
_CHANGED_NOTHING = {
    **dict.fromkeys(("checkout", "switch"), _NOT_MOVED + "Already on '"),
    **dict.fromkeys(("pull", "merge", "rebase"), _NOT_MOVED + r"(?:Already|Current branch \S+ is) up.to.date"),
}


class _Given(NamedTuple):
    verb: str
    words: Words
    options: frozenset[str]
    # The operands, without HEAD.
    names: Words
    command: Command

    def has(self, *options: str) -> bool:
        return not self.options.isdisjoint(options)

    def has_letter(self, letter: str) -> bool:
        return any(re.fullmatch(f"-[a-zA-Z]*{letter}[a-zA-Z]*", option) for option in self.options)

    @property
    def into(self) -> str | None:
        return self.command.outputs[0][0] if self.command.outputs else None

    def opaque(self, *paths: str) -> list[Effect]:
        unless = "" if paths else _CHANGED_NOTHING.get(self.verb, "")
        return [Opaque(f"git {self.verb} may have changed files", paths, unless=unless)]


def git_effects(words: Words, command: Command) -> list[Effect]:
    words = words[1:]
    while words and words[0].startswith("-") and words[0] not in _LEAVE_FILES:
        if words[0] == "-C" and len(words) > 1:
            command.enter(words[1])
        words = words[2 if words[0] in ("-C", "-c") else 1 :]
    if saved := values(words, "--output", *["-o"] * (words[:1] == ("archive",))):
        return [Put(saved[0], None, " ".join(words))]
    if words[:1] == ("config",) and (files := values(words, "-f", "--file")) and _sets_option(words):
        return [Opaque(f"git config may have changed {files[0]}", tuple(files))]
    if not words or words[0] in _LEAVE_FILES:
        return []
    options = frozenset(word.partition("=")[0] for word in words if word.startswith("-"))
    valued = (*_VALUED, *(option for option in options if re.fullmatch(r"-[a-z]+m|-q[bBc]", option)))
    given = _Given(words[0], words, options, tuple(name for name in operands(words, valued) if name != "HEAD"), command)
    return [] if given.has("--dry-run", "--help") else _VERBS.get(given.verb, _Given.opaque)(given)


def _sets_option(words: Words) -> bool:
    if any(word.lstrip("-").startswith(("get", "list")) or word == "-l" for word in words[1:]):
        return False
    edits = any(word.startswith(("--unset", "--remove", "--edit")) or word == "-e" for word in words)
    return edits or len(operands(words, ("-f", "--file", "--type"))) > 1


def _checkout(git: _Given) -> list[Effect]:
    if git.has_letter("b") or git.has("-B", "-qB", "-c", "-qc", "-C", "--orphan", "--create"):
        return git.opaque() if git.names else []
    before_dashes = git.words[1 : git.words.index("--")] if git.has("--") else ()
    other_commit = [
        name for name in git.names if name in before_dashes or (_COMMIT.fullmatch(name) and not git.has("--"))
    ]
    if other_commit:
        return git.opaque(*(name for name in git.names if name not in other_commit))
    # Without `--`, a word is a branch unless it looks like a file or a folder.
    branch = (
        not git.has("--") and "HEAD" not in git.words and not all(re.search(r"\.|/$|\*", name) for name in git.names)
    )
    if git.verb == "switch" or branch or not git.names or git.has("-p", "--patch", "--ours", "--theirs"):
        return git.opaque()
    return [Git("restore", git.names, thorough="HEAD" in git.words)]


def _restore(git: _Given) -> list[Effect]:
    staged, source = git.has("--staged", "-S", "-SW"), values(git.words, "--source", "-s")
    if staged and not git.has("--worktree", "-W", "-SW"):
        return [Git("unstage", git.names)]
    if source not in ([], ["HEAD"]) or git.has("-p", "--ours", "--theirs"):
        return git.opaque(*git.names)
    return [Git("restore", git.names, thorough=staged or bool(source))]


def _reset(git: _Given) -> list[Effect]:
    if git.has("--hard", "--merge", "--keep"):
        return git.opaque() if git.names or not git.has("--hard") else [Git("restore", thorough=True)]
    return [Git("rewind") if any(map(_COMMIT.fullmatch, git.names)) or git.has("--soft") else Git("unstage", git.names)]


def _stash(git: _Given) -> list[Effect]:
    action = git.names[0] if git.names and git.words[1] != "--" else "push"
    entry = re.fullmatch(r"(?:stash@\{)?(\d{1,4})\}?", git.names[1] if len(git.names) > 1 else "0")
    if action in ("list", "show", "clear", "create", "store"):
        return []
    if entry and (action == "pop" or action == "apply" or action == "drop"):
        return [Git("pop" if action == "pop" else "drop" if action == "drop" else "apply", entry=int(entry[1]))]
    if git.has("-k", "--keep-index", "-p", "--patch", "--staged") or not (action in ("push", "save") or git.has("--")):
        return git.opaque()
    paths = () if action == "save" else tuple(name for name in git.names if name != "push")
    return [Git("stash", paths, thorough=git.has_letter("u") or git.has("--include-untracked", "-a", "--all"))]


def _add(git: _Given) -> list[Effect]:
    if git.has("-N", "--intent-to-add", "-n"):
        return []
    return [Git("rewind") if git.has("-p", "-i") else Git("add", git.names, thorough=not git.has("-u", "--update"))]


def _commit(git: _Given) -> list[Effect]:
    added = [Git("add", git.names)] if git.has_letter("a") or git.has("--all") or git.names else []
    return [*_hook(git), *added, Git("commit")]


def _hook(git: _Given) -> list[Effect]:
    return [] if git.has("--no-verify") or git.has_letter("n") else [Run("hook", f"git {git.verb}")]


def _apply(git: _Given) -> list[Effect]:
    if git.has("--check", "--stat", "--cached", "--numstat"):
        return []
    file = git.names[0] if git.names else git.command.stdin_file
    return [Patch(git.command.stdin, file, git.has("-R", "--reverse"))]


def _show(git: _Given) -> list[Effect]:
    of_head = git.into and git.names and git.names[0].startswith("HEAD:")
    return [Git("show", (git.names[0].removeprefix("HEAD:"),), into=git.into)] if of_head else []


def _diff(git: _Given) -> list[Effect]:
    if any(".." in name or _COMMIT.fullmatch(name) for name in git.names) or git.has("-R", "--stat", "--name-only"):
        return []
    return [Git("diff", git.names, thorough="HEAD" in git.words or git.has("--cached", "--staged"), into=git.into)]


def _worktree(git: _Given) -> list[Effect]:
    return [Clone(".", *git.names[1:3])] if git.names[:1] == ("add",) and len(git.names) > 1 else []


def _clone(git: _Given) -> list[Effect]:
    if not git.names:
        return []
    source, target = git.names[0], (*git.names[1:], name_of(git.names[0].rstrip("/")).removesuffix(".git"))[0]
    return [Clone(source.removeprefix("file://"), target, *values(git.words, "-b", "--branch")[:1])]


def _only_listing(git: _Given) -> list[Effect]:
    return [] if git.names[:1] in ((), ("status",), ("list",), ("log",), ("ls-files",)) else git.opaque()


_VERBS: dict[str, Callable[[_Given], list[Effect]]] = {
    **dict.fromkeys(("checkout", "switch"), _checkout),
    **dict.fromkeys(("submodule", "lfs", "bisect", "sparse-checkout"), _only_listing),
    "restore": _restore,
    "reset": _reset,
    "stash": _stash,
    "add": _add,
    "commit": _commit,
    "push": _hook,
    "apply": _apply,
    "show": _show,
    "diff": _diff,
    "worktree": _worktree,
    "clone": _clone,
    "clean": lambda git: [] if git.has_letter("n") or git.has_letter("X") else [Git("clean", git.names)],
    "rm": lambda git: [Git("rewind")] if git.has("--cached") else [Remove(path, tracked=True) for path in git.names],
    "mv": lambda git: [Copy(git.names[0], git.names[1], move=True)] if len(git.names) == 2 else git.opaque(),
    "update-ref": lambda git: [Git("rewind")],
    "update-index": lambda git: [Git("rewind")],
    "read-tree": lambda git: git.opaque() if git.has("-u") else [Git("rewind")],
}
