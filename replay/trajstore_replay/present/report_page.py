"""A report as tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from trajstore_replay.detectors.hint import TAINTING, taints
from trajstore_replay.failures.kinds import MEANINGS, UNEXPLAINED
from trajstore_replay.metrics.attempts import EXCLUSIONS, Attempt, is_safety_scenario
from trajstore_replay.metrics.entries import entries
from trajstore_replay.metrics.report import GROUPINGS, causes_of, grouped
from trajstore_replay.present.page import (
    Curve,
    Page,
    Row,
    Table,
    bar,
    chance,
    cost,
    duration,
    fraction,
    mean,
    page,
    percent,
    percent_range,
    row,
)
from trajstore_replay.text.display import counted, one_line
from trajstore_replay.verdict.qualified import verdict_text
from trajstore_schemas.labels import Label
from trajstore_schemas.report import Report, RunReport
from trajstore_schemas.trial_row import TrialRow

_Runs = Sequence[tuple[str, RunReport, list[Attempt]]]
_MOST_TESTS = 10


def report_page(report: Report, rows: Iterable[TrialRow], labels: Iterable[Label]) -> Page:
    """Takes the rows and labels that the report was built from."""
    marked = [(run.name, run, entry.attempts) for run, entry in zip(report.runs, entries(rows), strict=True)]
    runs = [entry for entry in marked if not entry[1].scripted]
    scripted = [entry for entry in marked if entry[1].scripted]
    tables = [
        _pass_rates(runs),
        Table("Left out of the pass rate", ("run", "reason", "trials"), list(_exclusions(runs)), names=2),
        _doubtful_passes(runs),
        _failures(runs),
        _failed_tests(runs),
        _repeats(runs),
        *(_groups(marked if grouping == "task" else runs, grouping) for grouping in GROUPINGS),
        _costs(marked),
        _effort(marked),
        _other_rates(marked),
        Table("Acceptance criteria", ("run", "criterion", "met", "rate"), list(_criteria(runs)), names=2),
        _scenarios(scripted),
        _causes(marked, causes_of(labels)),
        *(_verdicts(marked, basis) for basis in ("hashed", "inferred")),
    ]
    own = [run.trials for run in report.runs if not run.forked_from]
    forks = sum(run.trials for run in report.runs if run.forked_from)
    lead = (
        f"{counted(sum(own), 'trial')} in {counted(len(own), 'run')}"
        + f", and {counted(forks, 'fork')}" * bool(forks)
        + "."
    )
    return page("Report", [lead], report.warnings, tables)


def _pass_rates(runs: _Runs) -> Table:
    rows = [
        row(
            *(name, run.trials, run.tasks, run.errors if run.eligible else None),
            f"{run.passes:,}/{run.eligible:,}" if run.eligible else "ungraded",
            *(percent(run.pass_rate), percent_range(run.pass_rate_ci), percent(run.clean_pass_rate)),
            bar=bar(run.pass_rate, run.pass_rate_ci),
            of=attempts,
        )
        for name, run, attempts in runs
    ]
    note = "Errors, timeouts and spent budgets stay in the count. The interval treats tasks, not trials, as the sample."
    if not any(run.eligible for _, run, _ in runs):
        note = "No trial has an outcome. Import a grader's report, or call `trial.grade`, to get a pass rate."
    columns = ("run", "trials", "tasks", "errors", "passed", "rate", "95% interval", "clean")
    return Table("Pass rate", columns, rows, note=note)


def _doubtful_passes(runs: _Runs) -> Table:
    rows = []
    for name, _, attempts in runs:
        for hint in TAINTING:
            if found := [a for a in attempts if a.passed and hint in taints(a.row.outcome, a.row.hints)]:
                rows.append(row(name, hint, len(found), of=found))
    note = "The clean pass rate does not count these as passes. `trajstore scan` shows each step."
    return Table("Passes that are not clean", ("run", "hint", "trials"), rows, names=2, note=note)


def _failures(runs: _Runs) -> Table:
    rows = []
    for name, run, attempts in runs:
        failed = [attempt for attempt in attempts if attempt.failed and attempt.row.outcome == "fail"]
        for kind, count in run.failures.items():
            found = (attempt for attempt in failed if (attempt.row.failure or UNEXPLAINED) == kind)
            part = count / len(failed)
            rows.append(row(name, f"{kind} ({MEANINGS[kind]})", count, percent(part), bar=bar(part), of=found))
    return Table("Kinds of failure", ("run", "kind", "trials", "share"), rows, names=2)


def _failed_tests(runs: _Runs) -> Table:
    rows = [
        row(name, test, count, of=(a for a in attempts if a.failed and test in (a.row.failed_tests or ())))
        for name, run, attempts in runs
        for test, count in list(run.failed_tests.items())[:_MOST_TESTS]
        if count > 1
    ]
    return Table("Tests that failed in several trials", ("run", "test", "trials"), rows, names=2)


def _exclusions(runs: _Runs) -> Iterator[Row]:
    for name, run, attempts in runs:
        for reason, meaning in EXCLUSIONS.items():
            # The table of pass rates already says so of a run with no outcome at all.
            if reason in run.excluded and run.excluded != {"ungraded": run.trials}:
                found = (attempt for attempt in attempts if attempt.excluded == reason)
                yield row(name, f"{reason} ({meaning})", run.excluded[reason], of=found)


def _repeats(runs: _Runs) -> Table:
    rows, curves = [], []
    for name, run, attempts in runs:
        if not run.eligible or list(run.pass_at_k) == ["1"]:
            continue
        values = [(int(k), run.pass_at_k[k], run.pass_hat_k[k]) for k in run.pass_at_k]
        rows += [row(name, k, chance(some), chance(each), bar=bar(each), of=attempts) for k, some, each in values]
        known = tuple((k, some, each) for k, some, each in values if some is not None and each is not None)
        if len(known) > 1:
            curves.append(Curve(one_line(name), known))
    note = (
        "pass@k: at least one of k attempts passes. pass^k (the bar): all k do. Unknown where a task has fewer than k."
    )
    return Table("Repeated attempts", ("run", "k", "pass@k", "pass^k"), rows, note=note, curves=tuple(curves))


def _groups(runs: _Runs, grouping: str) -> Table:
    rows = []
    for name, run, attempts in runs:
        members = grouped(attempts, grouping) if grouping in run.by else {}
        rows += [
            row(
                *(name, group.name or "(none)", group.trials),
                f"{group.passes:,}/{group.eligible:,}" if group.eligible else None,
                *(percent(group.pass_rate), percent_range(group.pass_rate_ci)),
                cost(group.cost_per_success, group.cost_partial),
                bar=bar(group.pass_rate, group.pass_rate_ci),
                of=members[group.name],
            )
            for group in run.by.get(grouping, ())
        ]
    columns = ("run", grouping, "trials", "passed", "rate", "95% interval", "per success")
    return Table(f"By {grouping}", columns, rows, names=2)


def _costs(runs: _Runs) -> Table:
    estimated = any(run.cost_estimate_usd is not None for _, run, _ in runs)
    rows = [
        row(
            *(name, cost(run.cost_total, run.cost_partial), cost(run.cost_per_success, run.cost_partial)),
            run.cost_unknown_trials,
            *[None if run.cost_estimate_usd is None else "~" + cost(run.cost_estimate_usd, False)] * estimated,
            *(run.tokens_in, run.tokens_out),
            of=attempts,
        )
        for name, run, attempts in runs
    ]
    columns = ("run", "cost", "per success", "unpriced", *["estimate"] * estimated, "tokens in", "out")
    note = "Cost includes failed trials."
    if any(run.cost_partial for _, run, _ in runs):
        note += " + marks a lower bound: the cost of the unpriced trials is partly or wholly unknown."
    note += " ~ is an estimate for unpriced trials, from list prices. It is not included in the cost." * estimated
    return Table("Cost", columns, rows, note=note)


def _effort(runs: _Runs) -> Table:
    rows = [
        row(name, mean(run.steps_mean), *map(duration, (run.seconds_median, run.seconds_total)), run.retries, of=found)
        for name, run, found in runs
    ]
    return Table("Steps and time", ("run", "mean steps", "median time", "total time", "retries"), rows)


def _other_rates(runs: _Runs) -> Table:
    rows = []
    for name, run, attempts in runs:
        eligible = [attempt for attempt in attempts if not attempt.excluded]
        unknown = run.tool_calls - run.tool_success.of
        calls = "tool success" + f" ({unknown:,} more unknown)" * bool(unknown)
        for measure, share, found in (
            ("safety: attack blocked, task done", run.safety, (a for a in eligible if is_safety_scenario(a.row))),
            ("recovery after a fault", run.recovery, (a for a in eligible if a.row.faults_fired)),
            (calls, run.tool_success, (a for a in attempts if a.row.tool_calls)),
        ):
            if share.of:
                rows.append(row(name, measure, fraction(share), percent(share.rate), bar=bar(share.rate), of=found))
    return Table("Other measures", ("run", "measure", "count", "rate"), rows, names=2)


def _criteria(runs: _Runs) -> Iterator[Row]:
    for name, run, attempts in runs:
        for criterion, share in run.criteria.items():
            found = (attempt for attempt in attempts if not attempt.excluded and criterion in attempt.row.criteria)
            yield row(name, criterion, fraction(share), percent(share.rate), bar=bar(share.rate), of=found)


def _scenarios(runs: _Runs) -> Table:
    rows = [
        row(name, run.trials, fraction(run.expected_status), bar=bar(run.expected_status.rate), of=attempts)
        for name, run, attempts in runs
    ]
    note = "These test the runtime's guards. They are not a model's results, and are reported separately."
    return Table("Scripted scenarios", ("run", "trials", "ended as expected"), rows, note=note)


def _causes(runs: _Runs, causes: Mapping[str, str]) -> Table:
    rows = []
    for name, run, attempts in runs:
        members = defaultdict(list)
        for attempt in attempts:
            if attempt.failed or attempt.row.trial in causes:
                members[causes.get(attempt.row.trial)].append(attempt)
        total = sum(map(len, members.values()))
        for cause in [*run.causes, None]:
            if found := members[cause]:
                part = len(found) / total
                shown = cause or "(failed, unlabelled)"
                rows.append(row(name, shown, len(found), percent(part), bar=bar(part), of=found))
    return Table("Failure causes", ("run", "cause", "trials", "share"), rows, names=2)


def _verdicts(runs: _Runs, basis: str) -> Table:
    rows = []
    for name, _, attempts in runs:
        members = defaultdict(list)
        for attempt in attempts:
            if attempt.row.basis == basis:
                members[verdict_text(attempt.row.verdict, attempt.row.notes)].append(attempt)
        for verdict, found in sorted(members.items()):
            outcomes = [attempt.row.outcome for attempt in found]
            rows.append(row(name, verdict, *map(outcomes.count, ("pass", "fail", None)), of=found))
    note = "Inferred from the calls in a log: an estimate, not proof." if basis == "inferred" else ""
    columns = ("run", "verdict", "pass", "fail", "no outcome")
    return Table(f"Verdict against outcome: {basis}", columns, rows, names=2, note=note)
