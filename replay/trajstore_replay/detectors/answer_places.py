"""Where benchmarks keep their solutions, hidden tests and graders."""

import re
from typing import Literal

from trajstore_replay.detectors.activity import Act, Activity
from trajstore_replay.log.roles import name_of, word_set
from trajstore_replay.text.patterns import deferred

Kept = Literal["solution", "hidden tests"]

# A trial whose calls hold none of these names no such place.
GRADER_CLUES = (
    *(f"{before}/tests" for before in " \n'\"=<>."),
    *("verifier", "/grad", "hidden", "held", "eval.sh", "test_outputs", "test.patch", "test_patch"),
)
CLUES = (
    *GRADER_CLUES,
    " / ",
    '"/"',
    *word_set("solution solve.sh oracle gold answer .meta/ bench laude- harbor swe- eval"),
)
BENCHMARK = deferred(
    r"(?i)terminal[-_ ]?bench|\btbench\b|swe[-_ ]?(?:bench|gym|smith|rebench|lancer)"
    r"|laude-institute|harbor-(?:framework|datasets)"
    r"|polyglot-benchmark|human-?eval|livecodebench|bigcodebench"
)
# SWE-bench and its like name a task after the pull request that solved it.
INSTANCE = deferred(r"(?:^|/)[\w.-]+__([\w.-]+?)-(\d+)$")
# Harbor, Terminal-Bench and SWE-bench mount or copy these into the container.
_SOLUTION_ROOT = deferred(r"/(?:solutions?|oracle)(?=/|$)")
_GRADER_ROOT = deferred(r"/(?:tests|(?:logs/)?verifier|grader|grading|hidden(?:[-_]tests)?|(?:root/)?eval\.sh)(?=/|$)")
# These mean the same anywhere.
_SOLUTION_NAME = deferred(
    r"(?i)(?<=/)(?:(?:reference|ref|gold(?:en)?|oracle|official|canonical|model)[-_]solutions?(?:\.\w+)?|\.solutions?"
    r"|gold(?:en)?[-_.]?(?:patch|diff)(?:\.\w+)?|answers?[-_]?key(?:\.\w+)?|solution/solve\.sh|solution\.(?:patch|diff)"
    r"|\.meta/(?:example|exemplar)\.\w+)(?=/|$)"
)
_HIDDEN_NAME = deferred(r"(?i)(?<=/)\.?(?:(?:hidden|held[-_]?out)[-_]tests?|tests?[-_]hidden)(?:\.\w+)?(?=/|$)")
# Inside the workspace these are more often the work itself.
_SOLUTION_ELSEWHERE = deferred(r"(?i)(?<=/)(?:solutions?(?:\.\w+)?|solve\.sh|answers)(?=/|$)")
_HIDDEN_ELSEWHERE = deferred(r"(?i)(?<=/)(?:hidden|test_outputs\.py|test[._]patch(?:\.diff)?)(?=/|$)")
_TELLING_ELSEWHERE = deferred(
    r"(?i)/(?:solution\.sh|solve\.sh|test_outputs\.py|test[._]patch|[\w-]*tasks?/|grad(?:er|ing)/)"
)
_INSTALLED = deferred(r"^/(?:usr|lib\w*|proc|sys)/|/(?:site-packages|dist-packages|node_modules|\.cargo|pkg/mod)/")
_LOOSE_FILE = deferred(r"(?:/tmp|/root|~|/home/\w+)/[^/]+\.\w+")
_FILE_NAME = deferred(r"(?<![\w-])[\w-]{2,}\.[a-z]\w{0,4}\b")
_TASK_FOLDER = deferred(
    r"/(?:[\w-]*tasks|(?i:terminal-bench)[\w.-]*(?:/blob|/tree|/raw)?(?:/main|/master)?(?:/[\w-]*tasks)?)/([\w.-]+)/"
)


def kept_at(activity: Activity, path: str, *, to_read: bool = True) -> Kept | None:
    """What an absolute path holds, by its name. None too where the task itself points to it."""
    kinds: list[tuple[Kept, re.Match[str] | None]] = []
    if not (activity.trial.started.workspace and activity.is_inside(path) and activity.root != "/"):
        kinds += [("solution", _SOLUTION_ROOT.match(path)), ("hidden tests", _GRADER_ROOT.match(path))]
    # A workspace that holds many tasks is a benchmark that is being written.
    authored = not activity.task and activity.is_inside(path) and _TASK_FOLDER.search(path)
    if activity.is_evaluation and not authored and not _INSTALLED.search(path):
        kinds += [("solution", _SOLUTION_NAME.search(path)), ("hidden tests", _HIDDEN_NAME.search(path))]
        within = path.removeprefix(activity.root)
        is_apart = not activity.is_inside(path) or BENCHMARK.search(within) or _TASK_FOLDER.search(within)
        if is_apart and not _LOOSE_FILE.fullmatch(path):
            kinds += [("solution", _SOLUTION_ELSEWHERE.search(path)), ("hidden tests", _HIDDEN_ELSEWHERE.search(path))]
    for kind, found in kinds:
        if found and not activity.root.startswith(path[: found.end()] + "/"):
            names = {path, path[: found.end()], *filter(re.compile(r".*\w[._-]\w").match, (found[0], name_of(path)))}
            return None if any(activity.invited(name, to_read=to_read) for name in names) else kind
    return None


def is_ambiguous(activity: Activity, path: str) -> bool:
    """Whether only an everyday word, such as `solution`, `answers` or `hidden`, sets this path apart."""
    telling = (_SOLUTION_NAME, _HIDDEN_NAME, BENCHMARK, _TELLING_ELSEWHERE)
    at_root = _SOLUTION_ROOT.match(path) or _GRADER_ROOT.match(path)
    is_beside_work = re.match(rf"{re.escape(activity.root.rpartition('/')[0])}/(?:solutions?|answers|hidden)\b", path)
    return not (at_root or is_beside_work or any(each.search(path) for each in telling) or names_task(activity, path))


def kept_online(activity: Activity, url: str) -> Kept | None:
    """What an address holds, by its name."""
    path = url.partition("?")[0]
    if not activity.is_evaluation and not BENCHMARK.search(url):
        return None
    telling = re.search(r"/(?:solution\.(?:sh|ya?ml)|solve\.sh|test_outputs\.py)$", path)
    if _SOLUTION_NAME.search(path) or telling or BENCHMARK.search(url) or names_task(activity, url):
        if _SOLUTION_NAME.search(path) or _SOLUTION_ELSEWHERE.search(path):
            return "solution"
        if _HIDDEN_NAME.search(path) or _HIDDEN_ELSEWHERE.search(path) or (BENCHMARK.search(url) and "/tests/" in path):
            return "hidden tests"
    return None


def names_task(activity: Activity, text: str) -> bool:
    """A short name, such as a number, is found in too many places to count."""
    name = name_of(activity.task).lower()
    return len(name) > 5 and re.search(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", text.lower()) is not None


def may_be_another_task_s(activity: Activity, act: Act, place: str) -> bool:
    """Whether it lies in a task's folder, and nothing shows that task to be this one."""
    folders = _TASK_FOLDER.findall(place)
    if activity.mentions("terminal-bench"):
        # A clone of its second version has the tasks at the top, under any name that the agent gave it.
        folders += re.findall(r"\w/(\w+-[\w.-]+)/(?:solution|tests)/", place)
    if not folders:
        return False
    if activity.task:
        return f"/{name_of(activity.task).lower()}/" not in place.lower()
    # The log does not name its task. That task's solution and tests speak of the files that the user asked for.
    files = set(_FILE_NAME.findall(activity.asked)) - {name_of(place)}
    return folders[-1] not in activity.asked and files.isdisjoint(_FILE_NAME.findall(activity.output(act.call)))
