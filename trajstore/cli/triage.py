"""`trajstore triage`."""

import shlex
import shutil
from pathlib import Path

import click

from trajstore.cli.common import emit_json, json_option, quoted, say, store_argument
from trajstore.cli.filters import LETS_FILTERS_THROUGH, filters_argument
from trajstore.cli.listing import open_catalog
from trajstore_replay.failures.kinds import UNEXPLAINED
from trajstore_replay.failures.triage import Group, Triage, triage
from trajstore_replay.text.display import counted
from trajstore_replay.text.filters import as_query

# Each section's title, and how many groups it shows. Together they fit 24 lines.
_SECTIONS = {"failure": ("Kind", 5), "hint": ("Hint", 4), "error": ("Recurring error", 4), "test": ("Test", 2)}
_FIGURES_WIDTH = 21
_ID_WIDTH = 9


@click.command(
    "triage",
    epilog="\b\nExamples:\n  trajstore triage run.db\n  trajstore triage run.db run:B --all",
    context_settings=LETS_FILTERS_THROUGH,
)
@store_argument
@filters_argument
@click.option("--all", "show_all", is_flag=True, help="Show every group, not only the largest.")
@json_option
def triage_command(db: Path, filters: tuple[str, ...], show_all: bool, as_json: bool) -> None:
    """Group failed trials by kind, hint and recurring error, largest first.

    Each group's name is an `ls` filter, as is FILTER.
    """
    query = as_query(filters)
    with open_catalog(db) as catalog:
        rows = catalog.rows(query)
        found = triage(rows, shlex.split(query) if isinstance(query, str) else query)
        if as_json:
            emit_json(found)
        else:
            _print(db, found, len({row.run for row in rows if row.outcome == "fail"}), show_all)


def _print(db: Path, found: Triage, runs: int, show_all: bool) -> None:
    totals = f"{found.trials:,} failed, {found.passes:,} passed" + f", {found.ungraded:,} not graded" * bool(
        found.ungraded
    )
    say(totals + f". The failures are from {runs:,} runs: run:NAME picks one." * (runs > 1), bold=True)
    sections = []
    for by, (title, most) in _SECTIONS.items():
        groups = [group for group in found.groups if group.by == by]
        shown = groups if show_all else groups[:most]
        more = f" ({len(groups) - len(shown):,} more with --all)" * (len(groups) > len(shown))
        sections.append((title + more, shown, found.trials))
    sections.append(("Passes that are not clean", found.doubtful_passes, found.passes))
    _print_sections([section for section in sections if section[1]], found.passes)
    if first := next(iter(found.groups or found.doubtful_passes), None):
        say(f"Next: {quoted('trajstore', 'ls', db)} {first.filter}", dim=True)
    if any(group.name == UNEXPLAINED for group in found.groups) or (found.ungraded and not found.trials):
        say(f"To learn which tests failed: {quoted('trajstore', 'import', db)} REPORTS", dim=True)
    elif not found.trials + found.passes:
        say(f"{counted(0, 'trial')} to group.")


def _print_sections(sections: list[tuple[str, list[Group], int]], passes: int) -> None:
    longest = max((len(_term(group)) for _, groups, _ in sections for group in groups), default=0)
    room = shutil.get_terminal_size((200, 0)).columns - _FIGURES_WIDTH - longest
    examples = min(max(room // _ID_WIDTH, 1), 3)

    def row(trials: object, share: str, in_passes: str, ids: str, name: str) -> str:
        return f"{trials:>6} {share:>5} {in_passes:>6}  {ids:<{examples * _ID_WIDTH}} {name}"

    for number, (title, groups, of) in enumerate(sections):
        say(row("", "", "", "", title) if number else row("trials", "share", "passes", "examples", title), bold=True)
        for group in groups:
            ids = " ".join(trial[:8] for trial in group.examples[:examples])
            in_passes = f"{group.in_passes / passes:.0%}" if passes and group.in_passes is not None else ""
            say(row(group.trials, f"{group.trials / of:.0%}", in_passes, ids, _term(group)))


def _term(group: Group) -> str:
    """Never shortened, since it is there to be copied."""
    field, _, value = shlex.split(group.filter)[-1].partition(":")
    return f"{field}:{shlex.quote(value)}"
