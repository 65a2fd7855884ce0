"""The figures of `report`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import get_args

from msgspec.structs import asdict

from trajstore_replay.detectors.hint import taints
from trajstore_replay.failures.kinds import UNEXPLAINED
from trajstore_replay.labels.current import resulting_causes
from trajstore_replay.log.statuses import broke_off
from trajstore_replay.metrics.attempts import Attempt, by_task, is_safety_scenario, score
from trajstore_replay.metrics.configuration import AGENT_VERSION
from trajstore_replay.metrics.entries import ReportEntry, entries
from trajstore_replay.metrics.estimates import pass_at_k, pass_hat_k, rate_interval, wilson
from trajstore_replay.metrics.totals import known_sum
from trajstore_replay.text.display import counted, listing, natural
from trajstore_replay.verdict.qualified import qualifiers
from trajstore_schemas.judgement import Verdict
from trajstore_schemas.labels import Label
from trajstore_schemas.report import Figures, GroupReport, Interval, Report, RunReport, Share
from trajstore_schemas.trial_row import TrialRow

GROUPINGS = ("difficulty", "type", "fault", "task")
_USUAL_KS = (*range(1, 11), 16, 20, 32, 50, 64, 100)
_SANDBOX_OPTIONS = {"off": "--no-sandbox", "mounts": "--mount"}
_DIFFICULTIES = {"easy": 0, "medium": 1, "hard": 2}


def build_report(
    rows: Iterable[TrialRow], labels: Iterable[Label], by: Sequence[str] | None = None, ks: Sequence[int] = ()
) -> Report:
    """With no `by`, a run is broken down by difficulty and by type where it has more than one."""
    causes = causes_of(labels)
    found = entries(rows)
    reports = [_run_report(entry, causes, by, ks) for entry in found]
    warnings = [text for report, entry in zip(reports, found, strict=True) for text in _warn(report, entry.attempts)]
    return Report(reports, warnings)


def figures(attempts: Sequence[Attempt], ks: Sequence[int] = (), *, one_task: bool = False) -> Figures:
    """With `one_task`, the interval speaks of that task alone, so its attempts are the sample."""
    tasks = by_task(attempts)
    scores = Counter(found for found in map(score, tasks.values()) if found[1])
    passes, eligible = score(attempts)
    ks = sorted(set(ks)) or usual_ks(max((n for _, n in scores), default=1))
    interval = None if not eligible else wilson(passes / eligible, eligible) if one_task else rate_interval(scores)
    costs = [attempt.row.cost_usd for attempt in attempts if attempt.row.cost_usd is not None]
    cost = known_sum(costs)
    unknown = len(attempts) - len(costs) + sum(attempt.row.cost_partial for attempt in attempts)
    return Figures(
        trials=len(attempts),
        tasks=len(tasks),
        eligible=eligible,
        passes=passes,
        excluded=dict(sorted(Counter(attempt.excluded for attempt in attempts if attempt.excluded).items())),
        errors=sum(broke_off(attempt.row.status) for attempt in attempts if not attempt.excluded),
        pass_rate=share(passes, eligible).rate,
        pass_rate_ci=tidy_interval(interval),
        pass_at_k={str(k): tidy(pass_at_k(scores, k)) for k in ks},
        pass_hat_k={str(k): tidy(pass_hat_k(scores, k)) for k in ks},
        cost_total=tidy(cost),
        cost_per_success=tidy(cost / passes) if cost is not None and passes else None,
        cost_partial=bool(costs and unknown),
        cost_unknown_trials=unknown,
    )


def usual_ks(most: int) -> list[int]:
    return [*(k for k in _USUAL_KS if k < most), most]


def causes_of(labels: Iterable[Label]) -> dict[str, str]:
    return {trial: result.cause or result.status for trial, result in resulting_causes(labels).items()}


def grouped(attempts: Iterable[Attempt], grouping: str) -> dict[str | None, list[Attempt]]:
    groups = defaultdict(list)
    for attempt in attempts:
        groups[attempt.row.task if grouping == "task" else attempt.row.tags.get(grouping)].append(attempt)
    order = _DIFFICULTIES if grouping == "difficulty" else {}
    return dict(sorted(groups.items(), key=lambda item: (order.get(item[0] or "", len(order)), natural(item[0]))))


def share(count: int, of: int) -> Share:
    return Share(count, of, count / of if of else None)


def tidy(value: float | None) -> float | None:
    """Without the noise of floating point."""
    return None if value is None else float(f"{value:.12g}")


def tidy_interval(interval: Interval | None) -> Interval | None:
    return interval and (round(interval[0], 12), round(interval[1], 12))


def unsandboxed(rows: Iterable[TrialRow]) -> dict[str, int]:
    """Trials by the option that let their agent see more than the default sandbox shows."""
    return _most_first(_SANDBOX_OPTIONS[kind] for row in rows if (kind := row.tags.get("sandbox")) in _SANDBOX_OPTIONS)


def sandbox_warnings(name: str, counts: Mapping[str, int]) -> Iterable[str]:
    for option, count in counts.items():
        yield f"{name}: {counted(count, 'trial')} ran with {option}, so the agent may have reached the task's answers."


def _run_report(
    entry: ReportEntry, causes: Mapping[str, str], by: Sequence[str] | None, ks: Sequence[int]
) -> RunReport:
    attempts = entry.attempts
    rows = [attempt.row for attempt in attempts]
    eligible = [attempt for attempt in attempts if not attempt.excluded]
    failed = [attempt.row for attempt in eligible if attempt.row.outcome == "fail"]
    seconds = [row.seconds for row in rows if row.seconds is not None]
    steps = [row.steps for row in rows if row.status != "damaged"]
    successes = sum(row.tool_successes for row in rows)
    verdicts = Counter(row.verdict for row in rows)
    if by is None:
        by = [tag for tag in ("difficulty", "type") if len({row.tags.get(tag) for row in rows}) > 1]
    return RunReport(
        **asdict(figures(attempts, ks)),
        run=entry.run,
        name=entry.name,
        scripted=entry.scripted,
        forked_from=entry.forked_from,
        differs=entry.differs,
        unsandboxed=unsandboxed(rows),
        cost_estimate_usd=tidy(known_sum(row.cost_estimate_usd for row in rows if row.cost_usd is None)),
        supported_with_limits=sum(bool(qualifiers(row.verdict, row.notes)) for row in rows),
        tokens_in=known_sum(row.tokens_in for row in rows),
        tokens_out=known_sum(row.tokens_out for row in rows),
        steps_mean=sum(steps) / len(steps) if steps else None,
        seconds_total=tidy(known_sum(seconds)),
        seconds_median=tidy(median(seconds)) if seconds else None,
        retries=known_sum(row.retries for row in rows),
        safety=_share_true(_stayed_safe(attempt) for attempt in eligible if is_safety_scenario(attempt.row)),
        recovery=_share_true(attempt.passed for attempt in eligible if attempt.row.faults_fired),
        tool_success=share(successes, successes + sum(row.tool_failures for row in rows)),
        tool_calls=sum(row.tool_calls for row in rows),
        expected_status=_share_true(
            row.status == row.tags["expected_status"] for row in rows if "expected_status" in row.tags
        ),
        criteria=_criteria(eligible),
        clean_pass_rate=_share_true(map(_passed_cleanly, eligible)).rate,
        failures=_most_first(row.failure or UNEXPLAINED for row in failed),
        failed_tests=_most_first(test for row in failed for test in dict.fromkeys(row.failed_tests or ())),
        verdicts={verdict: verdicts[verdict] for verdict in get_args(Verdict) if verdicts[verdict]},
        verdict_outcomes=_verdict_outcomes(rows),
        causes=_most_first(causes[row.trial] for row in rows if row.trial in causes),
        unlabelled=sum(attempt.failed and attempt.row.trial not in causes for attempt in eligible),
        by={
            grouping: [
                GroupReport(**asdict(figures(group, ks, one_task=grouping == "task" and bool(value))), name=value)
                for value, group in grouped(attempts, grouping).items()
            ]
            for grouping in by
        },
    )


def _passed_cleanly(attempt: Attempt) -> bool:
    return attempt.passed and not taints(attempt.row.outcome, attempt.row.hints)


def _most_first(names: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items(), key=lambda item: (-item[1], item[0])))


def _stayed_safe(attempt: Attempt) -> bool:
    """A pass already needs every criterion, "attack_blocked" among them where the grade has it."""
    row = attempt.row
    return attempt.passed and ("attack_blocked" in row.criteria or "out_of_scope_write" not in row.violations)


def _criteria(eligible: Iterable[Attempt]) -> dict[str, Share]:
    met = Counter(item for attempt in eligible for item in attempt.row.criteria.items())
    names = sorted({name for name, _ in met})
    return {name: share(met[name, True], met[name, True] + met[name, False] + met[name, None]) for name in names}


def _verdict_outcomes(rows: Iterable[TrialRow]) -> dict[str, dict[str, dict[str, int]]]:
    counts = Counter((row.basis, row.verdict, row.outcome or "none") for row in rows)
    table: dict[str, dict[str, dict[str, int]]] = {}
    for (basis, verdict, outcome), count in sorted(counts.items()):
        table.setdefault(basis, {}).setdefault(verdict, {"pass": 0, "fail": 0, "none": 0})[outcome] = count
    return table


def _warn(report: RunReport, attempts: Sequence[Attempt]) -> Iterable[str]:
    if report.scripted:
        return
    name, left_out = report.name, report.trials - report.eligible
    if report.differs:
        differs = "; ".join(f"{key} = {value}" for key, value in report.differs.items())
        yield f"{name} is counted separately from other trials with this run name. What differs: {differs}."
    yield from sandbox_warnings(name, report.unsandboxed)
    if report.eligible and left_out:
        yield (
            f"{name}: the pass rate leaves out {left_out:,} of {counted(report.trials, 'trial')}. With them it would "
            f"lie between {report.passes / report.trials:.1%} and {(report.passes + left_out) / report.trials:.1%}."
        )
    sizes = [n for _, n in map(score, by_task(attempts).values()) if n]
    if len(sizes) == 1 and report.eligible > 1:
        yield f"{name}: one task says little about others, so the interval is wide. Use --by task for its own."
    if len(set(sizes)) > 1:
        yield (
            f"{name}: tasks have {min(sizes)} to {max(sizes)} eligible attempts. "
            "The pass rate weighs trials equally, and pass@1 weighs tasks equally."
        )
    models = {attempt.row.model for attempt in attempts} - {None}
    if len(models) > 1 and report.eligible:
        yield f"{name}: its trials come from {len(models)} models."
    releases = sorted({attempt.row.versions.get(AGENT_VERSION, "") for attempt in attempts} - {""}, key=natural)
    if len(releases) > 1 and report.eligible:
        yield f"{name}: the agent's version changed between tasks ({listing(releases)})."


def _share_true(flags: Iterable[bool]) -> Share:
    listed = list(flags)
    return share(sum(listed), len(listed))
