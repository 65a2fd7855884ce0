"""What sets one run apart from another."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from hashlib import sha256
from itertools import islice

import msgspec

from trajstore_replay.log.attachments import Attachments
from trajstore_schemas.base import Text
from trajstore_schemas.events import Started
from trajstore_schemas.report import Difference
from trajstore_schemas.trial_row import TrialRow

# From a trial's id to its first event.
StartLoader = Callable[[str], Started]

AGENT_VERSION = "agent version"
BUDGETS = ("policy.max_decisions", "policy.max_seconds", "policy.max_cost_usd")
# Settings that hold a trial's own path or id make every trial distinct, so the trials loaded are bounded.
_MOST_PAIRINGS = 200
_MOST_PER_TASK = 10
_LONGEST_SETTING = 120


def configuration_digest(started: Started) -> str:
    parts = (started.agent, started.model, started.config, started.policy, started.environment)
    return sha256(msgspec.json.encode((parts, started.tags.get("fault")), order="sorted")).hexdigest()[:12]


def versions(started: Started, attached: Attachments) -> dict[str, str]:
    """Only what is the same for a whole run, or for a whole task. A log's other settings can be a trial's own."""
    tags, config, grade = started.tags, started.config, attached.grade
    found = {
        "agent": started.agent,
        "model": started.model if started.source in ("run", "api") else None,
        AGENT_VERSION: config.get("agent_version") or config.get("version"),
        "task": tags.get("task_version"),
        "problem": grade and grade.problem_version,
        "grader": grade and grade.grader_version,
        "regraded": ("yes" if attached.regraded else "no") if grade and "task_version" in tags else None,
    }
    if started.source == "run":
        # The runner gives every trial of a run the same settings.
        settings = dict(_flattened("config", config))
        found |= {
            name: value if len(value) <= _LONGEST_SETTING else _short_digest(value) for name, value in settings.items()
        }
        found["settings"] = _short_digest(repr(sorted(settings.items())))
        limits = (
            (name.removeprefix("policy."), getattr(started.policy, name.removeprefix("policy."))) for name in BUDGETS
        )
        found["budget"] = " ".join(f"{name}={limit:g}" for name, limit in limits if limit is not None)
    return {name: str(value) for name, value in found.items() if value not in (None, "", "unknown")}


def differences(pairs: Iterable[tuple[Sequence[TrialRow], Sequence[TrialRow]]], load: StartLoader) -> list[Difference]:
    """Takes each task's trials on both sides, since budgets and checks rightly differ from task to task."""
    examples: dict[tuple[str, str | None], TrialRow] = {}

    def kinds(rows: Sequence[TrialRow]) -> tuple[tuple[str, str | None], ...]:
        found = {(row.configuration, row.model): row for row in rows}
        examples.update(found)
        return tuple(sorted(found, key=str)[:_MOST_PER_TASK])

    @cache
    def settings(kind: tuple[str, str | None]) -> dict[str, str]:
        row = examples[kind]
        return dict(_settings(load(row.trial), row.model))

    pairings = dict.fromkeys((kinds(a), kinds(b)) for a, b in pairs)
    values: dict[str, tuple[set[str | None], set[str | None]]] = defaultdict(lambda: (set(), set()))
    for kinds_a, kinds_b in islice(((a, b) for a, b in pairings if a != b), _MOST_PAIRINGS):
        for name in dict.fromkeys(name for kind in kinds_a + kinds_b for name in settings(kind)):
            a, b = ({settings(kind).get(name) for kind in side} for side in (kinds_a, kinds_b))
            if a != b:
                values[name][0].update(a)
                values[name][1].update(b)
    return [Difference(name, sorted(a, key=str), sorted(b, key=str)) for name, (a, b) in values.items()]


def distinct_changes(found: Sequence[Difference]) -> list[str]:
    """The settings' names, without echoes such as `config.model` beside `model`."""
    first: dict[object, str] = {}
    for difference in found:
        last_word = difference.setting.rpartition(".")[2].removesuffix("_name")
        first.setdefault((last_word, *difference.a, "", *difference.b), difference.setting)
    return list(first.values())


def _settings(started: Started, model: str | None) -> Iterator[tuple[str, str]]:
    fault = started.tags.get("fault")
    settings = {
        "agent": started.agent,
        "model": model,
        "config": started.config,
        "policy": msgspec.to_builtins(started.policy),
        "fault": None if fault == "none" else fault,
    }
    if environment := started.environment:
        settings["environment"] = f"{environment.interpreter} on {environment.platform}"
        settings["dependencies"] = _short_digest(environment.dependencies)
    for name, value in settings.items():
        yield from _flattened(name, value)


def _short_digest(text: Text) -> str:
    return (sha256(text.encode()).hexdigest() if isinstance(text, str) else text.blob)[:12]


def _flattened(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened(f"{name}.{key}", inner)
    elif isinstance(value, float):
        yield name, repr(value).removesuffix(".0")
    elif value is not None:
        yield name, value if isinstance(value, str) else msgspec.json.encode(value, order="sorted").decode()
