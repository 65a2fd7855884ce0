"""Harbor's job and trial folders. A trial's `result.json` is the way in, and the agent's own log gives the steps."""

import glob
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from msgspec.structs import replace

from trajstore.formats.builder.contract import Format, Log, LogError, Outcome, ParsedTrial
from trajstore.formats.builder.values import (
    as_dict,
    as_float,
    as_name,
    dig,
    objects,
    text_of,
    time_of,
    total_usage,
    usage_from,
)
from trajstore.formats.grader_files import with_verifier_files
from trajstore.formats.registry import detect_format
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Decision, Ended, Gap, Message, Started, TrialEvent

_NAME = "harbor"
# Best first. Conversion to `trajectory.json` can lose or reorder calls, so native logs come before it.
_AGENT_LOGS = (
    "claude-code.txt*",
    "sessions/projects/*/*.jsonl*",
    "sessions/**/rollout-*.jsonl*",
    "*.trajectory.json*",
    "*.traj*",
    "trajectory.json*",
    "*.txt",
)
_TRIAL_FILES = (
    "config.json*",
    "lock.json",
    "trial.log",
    "exception.txt",
    *(f"{folder}/**/*" for folder in ("agent", "user-agent", "verifier", "artifacts", "steps")),
)
_JOB_FILES = ("result.json", "config.json", "lock.json", "job.log")


def detect(log: Log) -> bool:
    record = log.document
    if not isinstance(record, dict):
        return False
    if "trial_name" in record and "trials_dir" in record:
        # A trial that was killed has only its configuration.
        return not log.glob("result.json*")
    return _is_job(record) or ("trial_name" in record and "task_name" in record and "agent_info" in record)


def _is_job(record: dict[str, Any]) -> bool:
    return ("n_total_trials" in record and "stats" in record) or ("job_name" in record and "jobs_dir" in record)


def read(log: Log) -> Iterator[ParsedTrial]:
    record = as_dict(log.document)
    if _is_job(record):
        # Each trial repeats what these say of it.
        for name in (*_JOB_FILES, log.path.name):
            log.follow(name)
        return
    config = as_dict(record.get("config")) or record
    steps = objects(record.get("step_results"))
    places = [f"steps/{step.get('step_name')}/agent" for step in steps] or ["agent"]
    parts = [events for place in places for events in _agent_trials(log, place)]
    # The rest of the folder tells the same run again.
    for pattern in _TRIAL_FILES:
        for name in log.glob(pattern):
            log.follow(name)

    first, last = (parts[0][0], parts[-1][-1]) if parts else (Started(), Ended("unknown"))
    assert isinstance(first, Started) and isinstance(last, Ended)
    started = _started(first, record, config, first.goal or _goal(log, places[0]))
    middle = _joined(parts) or [Gap("the trial's folder holds no agent log")]
    usage = _usage(record) or total_usage(map(_usage, steps))
    ended = replace(last, usage=usage or last.usage, time=time_of(record.get("finished_at")) or last.time)
    # A step's failure is not repeated on its trial.
    exception = next(filter(None, (as_dict(part.get("exception_info")) for part in (record, *steps[-1:]))), {})
    if failure := as_name(exception.get("exception_type")):
        detail = f"{failure}: {text_of(exception.get('exception_message'))}"
        ended = replace(ended, status="budget_exhausted" if failure == "AgentTimeoutError" else "error", detail=detail)
    verifiers = [place.removesuffix("agent") + "verifier" for place in places]
    yield ParsedTrial([started, *middle, ended], with_verifier_files(_outcome(record), log, verifiers))


def _joined(parts: list[list[TrialEvent]]) -> list[TrialEvent]:
    """The steps of a task, one after another. A step that resumes the session may tell it again from its start."""
    joined: list[TrialEvent] = []
    previous: list[TrialEvent] = []
    for started, *events, _ in parts:
        assert isinstance(started, Started)
        if started.session and previous and _begins_with(events, previous):
            del joined[-len(previous) :]
        elif joined and started.goal:
            joined.append(Message("user", started.goal, time=started.time))
        joined += events
        previous = events
    return joined


def _begins_with(events: list[TrialEvent], start: list[TrialEvent]) -> bool:
    replies, earlier = ([event for event in part if isinstance(event, Decision)] for part in (events, start))
    return len(replies) > len(earlier) and replies[: len(earlier)] == earlier


def _agent_trials(log: Log, place: str) -> list[list[TrialEvent]]:
    """From the first log that holds any step."""
    if ".." in PurePosixPath(place).parts or "\0" in place or len(place) > 250:
        return []
    for pattern in _AGENT_LOGS:
        paths = [path for path in log.glob(f"{glob.escape(place)}/{pattern}") if "/agent-" not in path]
        for path in paths:
            file = log.follow(path)
            try:
                found = detect_format(file) if file else None
                if file is None or found is None or found.name == _NAME:
                    continue
                trials = [item.events for item in found.read(file) if isinstance(item, ParsedTrial)]
            except LogError as error:
                if file and not path.endswith(".txt"):
                    file.warn(str(error))
                continue
            if any(isinstance(event, Decision) for events in trials for event in events):
                if pattern.startswith("sessions/") and len(paths) > 1:
                    trials[-1].insert(-1, Gap("the trial's folder holds several session files, and only one was read"))
                return trials
    return []


def _goal(log: Log, place: str) -> str:
    """A stream does not hold the prompt."""
    converted = log.follow(f"{place}/trajectory.json")
    try:
        steps = objects(dig(converted.document, "steps")) if converted else []
    except LogError:
        return ""
    return next((text_of(step.get("message")) for step in steps if step.get("source") == "user"), "")


def _started(native: Started, record: dict[str, Any], config: dict[str, Any], goal: Any) -> Started:
    job = text_of(config.get("trials_dir")).replace("\\", "/").rstrip("/").rpartition("/")[2]
    task = as_name(record.get("task_name")) or text_of(dig(config, "task", "path")).rpartition("/")[2]
    facts = {
        "agent_version": dig(record, "agent_info", "version"),
        "timeout_multiplier": as_float(config.get("timeout_multiplier")),
    }
    tags = {"dataset": as_name(record.get("source")), "task_version": as_name(record.get("task_checksum"))}
    return replace(
        native,
        source=_NAME,
        task=task or None,
        run=job if job not in ("", "trials") else None,
        attempt=None,
        session=as_name(record.get("trial_name")),
        goal=goal,
        agent=as_name(dig(record, "agent_info", "name") or dig(config, "agent", "name")) or native.agent,
        model=as_name(dig(config, "agent", "model_name") or dig(record, "agent_info", "model_info", "name"))
        or native.model,
        config=native.config | {key: value for key, value in facts.items() if value is not None},
        tags=native.tags | {key: value for key, value in tags.items() if value},
        time=time_of(record.get("started_at")) or native.time,
    )


def _usage(result: dict[str, Any]) -> Usage | None:
    figures = as_dict(result.get("agent_result"))
    return usage_from(*map(figures.get, ("n_input_tokens", "n_output_tokens", "n_cache_tokens", "cost_usd")))


def _outcome(record: dict[str, Any]) -> Outcome | None:
    """`reward.txt` is not trusted: a verifier that timed out can leave one."""
    rewards = as_dict(dig(record, "verifier_result", "rewards"))
    given = [rewards["reward"]] if "reward" in rewards else rewards.values()
    scores = [score for score in map(as_float, given) if score is not None]
    if record.get("reward_valid", dig(record, "exception_info", "policy", "has_valid_reward")) is False:
        # Harbor leaves such a trial out of its own statistics.
        return Outcome(None, _NAME)
    if not scores:
        return None
    on_scale = all(0 <= score <= 1 for score in scores)
    return Outcome(min(scores) == 1 if on_scale else None, _NAME, sum(scores) / len(scores))


FORMAT = Format(_NAME, detect, read)
