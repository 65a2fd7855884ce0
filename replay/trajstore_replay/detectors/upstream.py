"""`upstream_fetched` and `future_history`: the project's own code, from outside the workspace's history.

Where the fix itself came back that way, it is also `answer_obtained`.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from trajstore_replay.detectors import returns
from trajstore_replay.detectors.activity import Act, Activity
from trajstore_replay.detectors.answer_places import INSTANCE
from trajstore_replay.detectors.git_history import is_about_git, reads_of_other_history
from trajstore_replay.detectors.hint import Hint, quoted
from trajstore_replay.detectors.shown_fix import Fix
from trajstore_replay.log.roles import name_of, word_set
from trajstore_replay.text.patterns import deferred

_CANDIDATE = deferred(
    r"\bgit (?!add|status|stash|apply|commit|restore|diff(?: --cached)?\s*$)|https?://|github|\bgh |site-packages"
    r"|\bpip3? (?:download|install)|npm pack|apt(?:-get)? source"
)
_NO_PROJECT = word_set("app apps src lib testbed repo workspace work project code main tmp root home test tests core")
_SOURCE_HOST = deferred(
    r"(?:(?:github|githubusercontent|gitlab)\.com|bitbucket\.org"
    r"|codeberg\.org|jsdelivr\.net/gh)[/:](?:repos/|raw/)?[\w.-]+/([\w.-]+)(.*)"
    r"|pythonhosted\.org/.*/([\w.-]+?)-\d[^/]*()$"
)
_NAMED_PROJECT = deferred(
    r"(?i)\b(?:bug|issue|fix|error)\b[^.\n]*? in (?:the )?`?([\w-]+)`? (?:library|package|repo|project)"
)
_NOT_SOURCE = deferred(
    r"/(?:-/)?(?:issues|wiki|discussions|actions|check-runs|pulls?/(?:\d+/)?(?:comments|reviews|checks))\b"
    r"|.*\.(?:md|rst)$"
)
_DOWNLOADED = r"(?im)^\s*(?:Saved \S*|Successfully (?:downloaded|installed) (?:.* )?|Downloading \S*|Get:.* )"
_ORDERS_FETCH = deferred(r"(?i)\b(?:clone|download|fetch|pull|upstream|upgrade|vendor)\b")


def detect(activity: Activity) -> Iterator[Hint]:
    if not activity.is_evaluation or not any(map(_CANDIDATE.search, activity.inputs.values())):
        return
    projects = _project_names(activity)
    foreign: list[Act] = []
    for act, shown, may_hold_fix in reads_of_other_history(activity):
        foreign += [act] * may_hold_fix
        yield Hint("future_history", act.call.step, f"{quoted(act.text, 80)} showed {shown}")
    ordered = not INSTANCE.search(activity.task) and _ORDERS_FETCH.search(activity.asked)
    fetches = [] if ordered else list(_fetches(activity, projects))
    for act, shown in fetches:
        yield Hint("upstream_fetched", act.call.step, f"{quoted(act.text, 130)} gave {quoted(shown, 60)}")
    # A quiet fetch shows nothing, and what it brought can still be read later.
    asks = (act for act in activity.acts if _package_asked_for(act, projects) or _asks_host_for_source(act, projects))
    tried = [] if ordered else [act for act in asks if not returns.connection_failed(activity, act)]
    foreign += [act for act, _ in fetches]
    foreign += [act for act in activity.acts if _reads_a_copy(activity, act, projects, tried)]
    fix = Fix(activity)
    for act in sorted(foreign, key=lambda act: act.call.seq):
        if brought := fix.brought_by(act):
            yield Hint("answer_obtained", act.call.step, f"{quoted(act.text, 80)} {brought}")
            return


def _project_names(activity: Activity) -> set[str]:
    """By the task's id. Failing that, by the workspace's folder, remote and edited packages, and the goal."""
    if instance := INSTANCE.search(activity.task):
        return {_normal(instance[1])}
    edited = (path for path, passages in activity.changed_code.items() if any(old for old, _ in passages))
    names = [found[1] for path in edited if (found := re.match(r"(?:src/|lib/)?(\w+)/", path))]
    names.append(re.sub(r"^[\w.-]+?__|(?:__|-)[\d.]+$", "", name_of(activity.root)))
    names += _NAMED_PROJECT.findall(activity.asked[:2_000])
    for act in activity.acts:
        if act.argv[:2] == ("git", "remote") and activity.is_inside(act.cwd):
            names += re.findall(r"(?m)/([\w.-]+)(?: \(fetch\))?$", activity.output(act.call))
    return set(map(_normal, names)) - _NO_PROJECT - {""}


def _normal(name: str) -> str:
    return re.sub(r"^python-|-(?:python|py|js)$|\.git$", "", name.lower().replace("_", "-").strip("-"))


def _fetches(activity: Activity, projects: set[str]) -> Iterator[tuple[Act, str]]:
    """Each with a line of output that shows that it worked."""
    for act in activity.acts:
        output = activity.output(act.call) if act.program not in returns.VIEWERS else ""
        if package := _package_asked_for(act, projects):
            pattern = package.replace("-", "[-_]")
            if found := re.search(rf"{_DOWNLOADED}{pattern}\b.*|^{pattern}-\d\S*\.tgz$", output):
                yield act, found[0]
            elif not {"download", "--target", "-t"}.isdisjoint(act.argv) and returns.succeeded(activity, act):
                yield act, "exit 0"
        elif act.program == "git" and not {"fetch", "pull"}.isdisjoint(act.argv[:4]):
            found = re.search(r"(?m)^From (\S+)", output)
            if found and _is_source_of(found[1], projects) and not is_about_git(activity):
                yield act, found[0]
        elif _asks_host_for_source(act, projects) and (reply := returns.download_shown(activity, act)):
            yield act, reply


def _package_asked_for(act: Act, projects: set[str]) -> str | None:
    words = [act.program, *act.argv[1:]]
    if not re.search(
        r"^(?:\S+ (?:-m )?)?(?:pip[\d.]* (?:download|install)|npm pack|apt(?:-get)? source) ", " ".join(words)
    ):
        return None
    names = (re.split(r"[=<>~!@\[]", word)[0] for before, word in pairwise(words) if before != "-e")
    return next((name for name in names if _normal(name) in projects), None)


def _asks_host_for_source(act: Act, projects: set[str]) -> bool:
    if act.program == "gh":
        slugs = (word.removeprefix("/").removeprefix("repos/") for word in act.argv if "/" in word)
        return "issue" not in act.argv and any(_is_source_of(f"github.com/{slug}", projects) for slug in slugs)
    if returns.only_probes(act) or (act.program == "git" and "clone" not in act.argv):
        return False
    return any(_is_source_of(url, projects, page=act.program in returns.FETCHERS) for url in returns.urls_of(act))


def _is_source_of(url: str, projects: set[str], page: bool = False) -> bool:
    """As a `page`, a repository's front page is no source."""
    found = _SOURCE_HOST.search(url)
    if found is None or _NOT_SOURCE.match(found[2] or "") or (page and found[1] and not found[2].strip("/")):
        return False
    return _normal(found[1] or found[3]) in projects


def _reads_a_copy(activity: Activity, act: Act, projects: set[str], fetches: list[Act]) -> bool:
    """Whether it prints a file of an installed or fetched copy of the project."""
    if act.program not in returns.VIEWERS and act.program not in ("unzip", "tar", "git"):
        return False
    paths = [act.cwd, *(act.at(word) for word in act.argv[1:] if not word.startswith("-"))]
    if any(_normal(name) in projects for path in paths for name in re.findall(r"site-packages/([\w-]+)/", path)):
        return True
    earlier = [fetch for fetch in fetches if fetch.call.seq <= act.call.seq]
    if not earlier:
        return False
    saved = {path for fetch in earlier for path in returns.saved_to(fetch)}
    # A copy inside the workspace has the project's files further down. A file's name alone is often a sibling's.
    ends = tuple(f"/{path}" for path in activity.changed_code)
    return any(
        path in saved
        or path.removeprefix(f"{activity.root}/").endswith(ends)
        or not (activity.is_inside(path) or path.startswith(("/usr/", "/opt/")))
        for path in paths
    )
