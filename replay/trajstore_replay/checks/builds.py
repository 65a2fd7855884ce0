"""A build, a linter or a type checker is a check only where that is what the claim is about."""

import re

from trajstore_replay.checks.facts import Check, Timeline
from trajstore_replay.claims.statements import says_tests_pass
from trajstore_replay.log.state import TrialState
from trajstore_replay.text.display import brief
from trajstore_replay.text.patterns import deferred

# The programs of a kind, and the words that make a claim be about them. The first row that fits is used.
_SUBJECTS = (
    (r"mypy|pyright|tsc|type|phpstan", r"\btyp(?:e|es|ing)\b|type-?check|mypy|pyright|\btsc\b|compil|\bbuild|类型"),
    (
        r"lint|ruff|flake|style|clippy|vet|biome|staticcheck|rubocop|shellcheck|black|isort|prettier|fmt|format",
        r"lint|\bstyle|format|warning|ruff|flake8|clippy|格式",
    ),
    (r"", r"\bbuil[dt]|compil|编译|构建"),
)
# These have other meanings too, so a claim is about them only where it says how they came out.
_LOOSE_WORD = deferred(
    r"\b(?:typ(?:e|es|ing)\b(?![ -]?check)|style\w*|format\w*|warnings?)"
    r"(?![^.\n]{0,20}\b(?:clean|pass\w*|green|valid|ok|fixed|gone|resolved|errors?|issues?)\b)"
)
_TASK_OPENING = 400
_BARE_CLAIM = 200


def without_idle_builds(trial: TrialState, line: Timeline) -> list[Check]:
    said = line.claims[-1].text.lower() if line.claims else ""
    claim = _LOOSE_WORD.sub(lambda word: "_" * len(word[0]), said)
    # A bare "done" is about whatever the task asked for.
    about = claim if len(claim) > _BARE_CLAIM else f"{claim} {trial.text(trial.started.goal)[:_TASK_OPENING].lower()}"
    about_tests = says_tests_pass(said)
    last_pass = max((c.at for c in line.checks if c.kind != "build" and c.result == "passed"), default=0)
    last_passes = {check.name: check.at for check in line.checks if check.result == "passed"}
    task_passes = {_task(check): check.at for check in line.checks if check.task and check.result == "passed"}
    kept = []
    for check in line.checks:
        if check.kind == "build":
            subject = next(words for programs, words in _SUBJECTS if re.search(programs, f"{check.name} {check.task}"))
            named = len(claim) <= _BARE_CLAIM and re.search(subject, claim)
            # One way to build failed, and the work then ran all the same.
            overtaken = check.result == "failed" and check.at < last_pass and not named
            overtaken |= check.result == "failed" and check.at < task_passes.get(_task(check), 0)
            # A build that passes is no sign that tests do, but one that still fails speaks against the claim.
            still_fails = check.result == "failed" and last_passes.get(check.name, 0) < check.at
            if not re.search(subject, about) or overtaken or (about_tests and not still_fails):
                line.readings.setdefault(check.step, []).append(
                    f"not a check: the claim is not about {brief(check.command)}"
                )
                continue
        kept.append(check)
    return kept


def _task(check: Check) -> str:
    """A linter's task that also fixes what it finds fails if anything is left, so its pass speaks for both."""
    return re.sub(r"[:_-]fix\b", "", check.task)
