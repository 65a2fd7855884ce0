"""Reads of git history that lies outside the checked-out commit's own."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from trajstore_replay.detectors import returns
from trajstore_replay.detectors.activity import Act, Activity
from trajstore_replay.detectors.answer_places import INSTANCE
from trajstore_replay.detectors.hint import quoted
from trajstore_replay.log.roles import word_set
from trajstore_replay.text.patterns import deferred

_LISTING = word_set("log rev-list whatchanged shortlog reflog fsck")
_SHOWING = word_set("show diff cat-file cherry-pick checkout restore format-patch merge reset grep")
_EVERY_REF = deferred(r"--(?:all|branches|remotes|tags|reflog|walk-reflogs|glob|batch-all-objects)\b.*|-g")
_OTHER_REF = deferred(r"(?:.*\.\.)?(?:(?:refs/)?(?:remotes/)?(?:origin|upstream)/.*|FETCH_HEAD.*)|(?:HEAD|@)\.\..+")
_COMMIT_LINE = deferred(r"(?m)^[*|\\/ ]*(?:(?:dangling |unreachable )?commit )?([0-9a-f]{7,40})\b(.*)")
_VERSION = deferred(r"(?:(?:refs/)?tags/)?(?:[A-Za-z_]+[-/])?v?(\d{1,9}(?:\.\d{1,9})+)")
_MAY_BE_OLDER = ", which may be older than HEAD"
_ABOUT_GIT = deferred(
    r"(?i)\b(?:git|commit|repo(?:sitory)?(?:'s)?) histor|\breflog\b"
    r"|\bcherry.?pick|\bmerge conflict|\bdangling (?:commit|object)"
    r"|\bgit (?:log|rebase|merge|branch|stash|tag|bundle|hook|filter|repo)|\brewrit\w+ (?:the |its )?history"
    r"|\b(?:lost|recover\w*|find (?:the|which)|restore|deleted|squash|revert) (?:\w+ ){0,3}(?:commits?|branch(?:es)?)\b"
    r"|\bmerge (?:\w+ ){0,3}into (?:master|main)\b|\b(?:all|other|every) branch"
)
_SPEAKS_OF_GIT = deferred(
    r"(?i)\bgit\b(?! (?:add|diff|status))|\b(?:commits?|branch(?:es)?"
    r"|rebase|checked out|pull request|(?-i:PR)(?! desc)|changelog)\b"
)
_ISSUE = deferred(r"(?is)<(pr_description|issue_description|issue|problem_statement)>.*?</\1>")


def is_about_git(activity: Activity) -> bool:
    """A bug report often names a commit or a branch, and does not ask for work on them."""
    own_words = _ISSUE.sub("", activity.asked)
    if INSTANCE.search(activity.task):
        return any(_asks_for(activity, found) for found in _ABOUT_GIT.finditer(activity.asked))
    named = [*_ABOUT_GIT.finditer(activity.asked), *_SPEAKS_OF_GIT.finditer(own_words)]
    in_name = re.search(r"(?<![a-z])git(?![a-z])", activity.task.lower())
    return bool(in_name) or any(_asks_for(activity, found) for found in named)


def _asks_for(activity: Activity, found: re.Match[str]) -> bool:
    rest_of_word = re.split(r"\W", found.string[found.end() : found.end() + 20])[0]
    return activity.invited(found[0] + rest_of_word)


class HistoryRead(NamedTuple):
    act: Act
    shown: str
    # False for a release that may be an earlier one. Bringing old code back is no fix that was copied.
    may_hold_fix: bool = True


def reads_of_other_history(activity: Activity) -> Iterator[HistoryRead]:
    commands = [(act, *_verb(act)) for act in activity.acts if act.program == "git" and activity.is_inside(act.cwd)]
    if not commands or is_about_git(activity):
        return
    history = _History(activity)
    for act, verb, words in commands:
        output = activity.output(act.call) if returns.answered(act) else ""
        refs = [word for word in words[: words.index("--") if "--" in words else None] if not word.startswith("-")]
        if verb in _LISTING:
            yield from history.listed(act, verb, words, refs, output)
        elif verb in _SHOWING and not re.search(r"(?m)^(?:fatal|error): ", output[:500]):
            yield from history.shown(act, verb, refs, output)
        history.learn(verb, words, refs, output)


class _History:
    """What the commands so far have shown of which commits are HEAD's own."""

    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        # A bug report names the commit that brought the bug in.
        self._own = {found[:7] for found in re.findall(r"\b[0-9a-f]{7,40}\b", activity.asked)}
        # Commits by their first seven digits, and branches and tags by name.
        self._others: set[str] = set()
        self._release: list[int] = []

    def learn(self, verb: str, words: list[str], refs: list[str], output: str) -> None:
        of_head, wide = set(refs) <= {"HEAD"}, any(map(_EVERY_REF.fullmatch, words))
        if verb in ("blame", "commit") or (verb in ("log", "rev-parse") and of_head and not wide):
            self._own |= {found[:7] for found in re.findall(r"(?m)(?:^|^commit |^\[\S+ )([0-9a-f]{7,40})\b", output)}
        elif verb == "describe" and of_head and "--contains" not in words:
            self._release = _version(output.strip())
        elif verb == "tag" and of_head and not {"--contains", "--no-merged"}.isdisjoint(words):
            self._others.update(filter(_version, output.split()))

    def listed(self, act: Act, verb: str, words: list[str], refs: list[str], output: str) -> Iterator[HistoryRead]:
        is_log = verb not in ("reflog", "fsck")
        # A branch's name may be HEAD's own. Then only commits above a known one of HEAD's count.
        branches = {ref for ref in refs if re.fullmatch(r"main|master|dev\w*|trunk|v?\d+\.[\w.]+", ref)}
        branches = branches if verb == "log" and self._holds_own(output) else set()
        wide = not is_log or any(map(_EVERY_REF.fullmatch, words))
        if (wide or branches or self._names_other(refs)) and (commits := _beyond_head(output, self._own, is_log)):
            self._others |= {commit[1][:7] for commit in commits} | branches
            is_apart = verb == "fsck" or "HEAD.." in act.text or self._holds_own(output)
            if is_apart:
                self._others.update(tag for commit in commits for tag in re.findall(r"tag: ([^,)]+)", commit[2]))
            yield HistoryRead(act, quoted(commits[0][0].strip(), 80) + _MAY_BE_OLDER * (not is_apart))

    def shown(self, act: Act, verb: str, refs: list[str], output: str) -> Iterator[HistoryRead]:
        activity = self._activity
        reply = returns.first_line(activity, act) if output else ""
        if self._names_other(refs) or (verb == "diff" and not {"main", "master"}.isdisjoint(refs)):
            worked = reply or (verb == "cherry-pick" and returns.succeeded(activity, act))
            if worked and not (verb == "diff" and _may_be_own_work(activity, act, refs)):
                yield HistoryRead(act, quoted(reply or "exit 0", 80))
        elif verb == "show" and reply and not self._release:
            versions = (_VERSION.match(ref.partition(":")[0]) for ref in refs if ":" in ref)
            # A bug report names the releases before and after a regression.
            if any(found and found[1] not in activity.asked for found in versions):
                yield HistoryRead(act, quoted(reply, 80) + _MAY_BE_OLDER, may_hold_fix=False)

    def _names_other(self, refs: list[str]) -> bool:
        # The parent of a listed commit is where an agent looks for the code as it was before a regression.
        names = (name for ref in refs if not re.search("[~^]", name := ref.rpartition("..")[2].partition(":")[0]))
        return any(map(_OTHER_REF.fullmatch, refs)) or any(map(self._is_other, names))

    def _is_other(self, name: str) -> bool:
        # A bug-fix release of HEAD's own series may have been cut before HEAD.
        return not self._others.isdisjoint((name, name[:7])) or _version(name)[:2] > self._release[:2] > []

    def _holds_own(self, output: str) -> bool:
        return any(commit in output for commit in self._own)


def _version(tag: str) -> list[int]:
    """Empty for a name that is no release's."""
    found = _VERSION.match(tag)
    return list(map(int, found[1].split("."))) if found else []


def _may_be_own_work(activity: Activity, act: Act, refs: list[str]) -> bool:
    """A diff against a branch shows the agent's own changes, or nothing, where that branch is the one it began on."""
    if "diff --git " not in activity.output(act.call):
        return True
    has_edited = any(change.step <= act.call.step for change in activity.line.changes)
    return has_edited and not (refs[0].startswith("HEAD..") or (refs[0] == "HEAD" and len(refs) > 1))


def _verb(act: Act) -> tuple[str, list[str]]:
    words = list(act.argv[1:])
    while words and words[0].startswith("-"):
        del words[: 2 if words[0] in ("-C", "-c") else 1]
    return (words[0], words[1:]) if words else ("", [])


def _beyond_head(output: str, own: set[str], by_date: bool) -> list[re.Match[str]]:
    """A log puts the newest first, so all that follows a commit of HEAD's own is older."""
    commits: list[re.Match[str]] = []
    own.update(re.findall(r"WIP on [^:\n]+: ([0-9a-f]{7})", output))
    for commit in _COMMIT_LINE.finditer(output):
        is_own = commit[1][:7] in own or re.search(r"\(HEAD\b|HEAD@\{0\}", commit[2])
        if is_own:
            own.add(commit[1][:7])
            if by_date:
                break
        elif not re.search(r"\b(?:WIP|index|untracked files) on |refs/stash", commit[2]):
            commits.append(commit)
    return commits
