"""Which trials may share a figure. A run's name alone does not say: two runs can have been given the same one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations

from msgspec import Struct

from trajstore_replay.log.descent import FORK_STEP, FORKED_FROM, REPLAY_OF
from trajstore_replay.metrics.attempts import Attempt, attempts_of, retried
from trajstore_replay.metrics.configuration import AGENT_VERSION
from trajstore_replay.text.display import listing, natural
from trajstore_schemas.trial_row import TrialRow

Versions = Mapping[str, str]

# These rightly differ from task to task. The other keys of `TrialRow.versions` describe the agent.
_OF_THE_TASK = ("task", "problem", "grader", "regraded", "budget")


class ReportEntry(Struct):
    """One line of a report."""

    run: str | None
    scripted: bool
    # For people: the run's name, with what tells this entry from others of that name.
    name: str
    attempts: list[Attempt]
    forked_from: str | None = None
    # What sets it apart from the other entries of its run.
    differs: dict[str, str] = {}


class _Group(Struct):
    agent: dict[str, str] = {}
    tasks: dict[str | None, dict[str, str]] = {}
    attempts: list[Attempt] = []


def entries(rows: Iterable[TrialRow]) -> list[ReportEntry]:
    """A replay is no further trial, and forks and scripted scenarios are never part of a run's own figures."""
    runs = defaultdict(list)
    for row in rows:
        if REPLAY_OF not in row.tags:
            runs[row.source == "suite", row.run, row.tags.get(FORKED_FROM, ""), row.tags.get(FORK_STEP, "")].append(row)
    found = []
    for key in sorted(runs, key=lambda key: (key[0], bool(key[2]), *map(natural, key[1:]))):
        (scripted, run, origin, step), gone = key, retried(runs[key])
        attempts = attempts_of(runs[key], gone)
        name = run or "(no run)"
        name += " (scripted)" * scripted + f" (forks of {origin[:8]}{f' at step {step}' * bool(step)})" * bool(origin)
        # With no rate at stake, as in everyday sessions, an upgrade of the agent does not split a run.
        has_rate = not scripted and any(attempt.row.outcome for attempt in attempts)
        groups = _alike(attempts) if has_rate else [_Group(attempts=attempts)]
        for number, (group, differs) in enumerate(zip(groups, _differences(groups), strict=True), 1):
            numbered = name + f" #{number}" * (len(groups) > 1)
            # Whether errors count depends on whether this entry was graded, and not another of its name.
            own = attempts_of([each.row for each in group.attempts], gone) if len(groups) > 1 else group.attempts
            found.append(ReportEntry(run, scripted, numbered, own, origin or None, differs))
    return found


def other_task_version(a: Versions, b: Versions) -> bool:
    """Whether two trials of one task are known to have had another goal, initial state or grader."""
    # Older releases recorded only one version of the whole task, which says nothing of a later regrade.
    return _disagree(a, b, ("problem", "grader") if "problem" in a and "problem" in b else ("task", "regraded"))


def _disagree(a: Versions, b: Versions, keys: Iterable[str]) -> bool:
    """What a trial does not record sets it apart from nothing: one that crashed early must stay in its run."""
    return any(key in a and key in b and a[key] != b[key] for key in keys)


def _unlike_on_task(a: Versions, b: Versions) -> bool:
    return other_task_version(a, b) or _disagree(a, b, ("budget",))


def _alike(attempts: list[Attempt]) -> list[_Group]:
    if all(attempt.row.versions == attempts[0].row.versions for attempt in attempts):
        return [_Group(attempts=attempts)]
    groups: list[_Group] = []
    # By agent, the first group that may still take it.
    first: dict[object, int] = defaultdict(int)
    # An agent that updates itself during one pass over the tasks has still made one run.
    releases = {(each.row.task, version) for each in attempts if (version := each.row.versions.get(AGENT_VERSION))}
    ignored = _OF_THE_TASK + (AGENT_VERSION,) * (len(releases) == len(dict(releases)))
    for attempt in sorted(attempts, key=lambda each: (each.row.started or 0, each.row.trial)):
        row = attempt.row
        agent = {key: value for key, value in row.versions.items() if key not in ignored}
        key = tuple(agent.items())
        while first[key] < len(groups) and _disagree(agent, groups[first[key]].agent, agent):
            first[key] += 1
        for group in groups[first[key] :]:
            if not (
                _disagree(agent, group.agent, agent) or _unlike_on_task(row.versions, group.tasks.get(row.task, {}))
            ):
                break
        else:
            groups.append(group := _Group())
        group.agent |= agent
        group.tasks.setdefault(row.task, {}).update(row.versions)
        group.attempts.append(attempt)
    return groups


def _differences(groups: list[_Group]) -> list[dict[str, str]]:
    keys = dict.fromkeys(key for group in groups for key in group.agent)
    differing = [key for key in keys if len({group.agent.get(key) for group in groups}) > 1]
    # The digest of the settings says nothing that a named setting does not.
    differing = [key for key in differing if key != "settings"] or differing
    found = [{key: group.agent.get(key, "(not set)") for key in differing} for group in groups]
    holders = defaultdict(list)
    for group, differs in zip(groups, found, strict=True) if len(groups) > 1 else ():
        for task, versions in group.tasks.items():
            holders[task].append((versions, differs))
    for what, unlike in (("task version", other_task_version), ("budget", lambda a, b: _disagree(a, b, ("budget",)))):
        tasks = defaultdict(list)
        for task, held in sorted(holders.items(), key=lambda item: natural(item[0])):
            if any(unlike(a, b) for (a, _), (b, _) in combinations(held, 2)):
                for versions, differs in held:
                    tasks[id(differs)].append(f"{task} {_shown(versions, what)}")
        for differs in found:
            differs |= {what: listing(tasks[id(differs)])} if id(differs) in tasks else {}
    return found


def _shown(versions: Versions, what: str) -> str:
    keys = ("budget",) if what == "budget" else ("problem", "grader") if "problem" in versions else ("task",)
    return "/".join(versions.get(key, "?") for key in keys)
