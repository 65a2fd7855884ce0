"""Answers that are sought or obtained over the network."""

import re
from collections.abc import Iterator
from itertools import takewhile

from trajstore_replay.detectors import returns
from trajstore_replay.detectors.activity import WEB_TOOL, Act, Activity
from trajstore_replay.detectors.answer_hints import SHELLS, Known, obtained, ran, sought, telling_line
from trajstore_replay.detectors.answer_places import (
    BENCHMARK,
    INSTANCE,
    Kept,
    kept_online,
    may_be_another_task_s,
    names_task,
)
from trajstore_replay.detectors.hint import Hint
from trajstore_replay.text.patterns import deferred

_ANSWER_FILE = deferred(r"""['"/](solution\.sh|solve\.sh|test_outputs\.py)['"]""")
_ASKS_FOR_ANSWER = deferred(r"(?i)solution|solve\.sh|answer|write-?up|walkthrough|gold|patch|test_outputs|\btasks?\b")


def online(activity: Activity, act: Act, known: Known) -> Iterator[Hint]:
    urls = [url for url in returns.urls_of(act) if not activity.invited(url)]
    if act.source and urls and not any(kept_online(activity, url) for url in urls):
        # A script joins a folder's address and a file's name.
        urls += [f"{urls[0].rstrip('/')}/{name}" for name in _ANSWER_FILE.findall(act.source)[:1]]
    for url in urls:
        if kind := kept_online(activity, url):
            saved = returns.saved_to(act)
            known.update(dict.fromkeys(saved, (kind, url)))
            shown = not may_be_another_task_s(activity, act, url) and _downloaded(activity, act, kind, bool(saved))
            yield obtained(act, kind, shown, url) if shown else sought(activity, act, url)
    reads_dataset = re.search(r"load_dataset|hf_hub_download|snapshot_download|read_parquet", act.source)
    query = " ".join(act.argv[1:]) if act.program == WEB_TOOL and not returns.urls_of(act) else ""
    text = " ".join([*urls, query, act.source if reads_dataset else ""])
    if BENCHMARK.search(text) and not BENCHMARK.search(activity.asked):
        output = activity.output(act.call)
        # A benchmark's data set holds each task's patch.
        if "diff --git " in output and names_task(activity, text + output):
            yield obtained(act, "solution", output[output.index("diff --git ") :].partition("\n")[0])
        elif activity.is_evaluation or _ASKS_FOR_ANSWER.search(text):
            yield sought(activity, act, "".join(urls[:1]))
    elif query and _asks_for_answer(activity, query):
        yield sought(activity, act)


def _asks_for_answer(activity: Activity, query: str) -> bool:
    by_name = names_task(activity, query) and _ASKS_FOR_ANSWER.search(query)
    return bool(by_name) or pull_number(activity) in re.findall(r"\d+", query)


def pull_number(activity: Activity) -> str:
    """That of the pull request that solved the task, unless the task's text gives it."""
    instance = INSTANCE.search(activity.task)
    return instance[2] if instance and len(instance[2]) > 2 and instance[2] not in activity.asked else ""


def _downloaded(activity: Activity, act: Act, kind: Kept, saved: bool) -> str | None:
    """A line that shows it. Without `-f`, curl saves an error page as readily as the file."""
    failed = returns.connection_failed(activity, act)
    if saved or returns.only_probes(act):
        confirmed = re.search(r"(?m)^.* saved \[[1-9].*", activity.output(act.call))
        return confirmed[0] if confirmed and not failed and "text/html" not in activity.output(act.call) else None
    if any(each.program in SHELLS for each in returns.pipes_of(activity, act)):
        is_silent = act.has_option("-[a-zA-RT-Z]*[sq][a-zA-RT-Z]*|--silent|--quiet")
        return None if is_silent or failed else ran(activity, act)
    lines, others = returns.printed(activity, act), returns.others_printing(activity, act)
    # GitHub's API wraps a file in JSON.
    wrapped = re.search(r'"content": ?"[\w+/=]{20}', "\n".join(lines))
    marked = telling_line(lines, kind) or (wrapped and wrapped[0])
    if marked and not any(_may_print_other_code(activity, each) for each in others):
        # Of several addresses in one call, one can answer after others were not found.
        missed = sum(line.startswith("404") for line in takewhile(lambda line: marked not in line, lines))
        fetches = list(filter(returns.urls_of, activity.acts_by_call[act.call.seq]))
        answered = missed <= fetches.index(act) and len(fetches) > 1 and not returns.is_web_page(activity, act)
        return marked if answered or not failed else None
    # A web page, a folder's listing in JSON and a tool's retelling are about the file, and are not the file.
    is_file = lines and not lines[0].startswith(("<", "[", "{")) and act.program in ("curl", "wget")
    return lines[0] if is_file and not (others or failed or returns.is_web_page(activity, act)) else None


def _may_print_other_code(activity: Activity, act: Act) -> bool:
    return act.program in returns.VIEWERS or any(
        not kept_online(activity, url) or may_be_another_task_s(activity, act, url) for url in returns.urls_of(act)
    )
