"""`trajstore scan`."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import click
from msgspec import Struct

from trajstore.base.errors import DamagedStoreError
from trajstore.cli.common import emit_json, json_option, progress, quoted, say, store_argument
from trajstore.cli.filters import LETS_FILTERS_THROUGH, filters_argument
from trajstore.query import plugins
from trajstore.query.reader import Reader
from trajstore.store.database import Database
from trajstore_replay.detectors.hint import MEANINGS, TAINTING, seriousness
from trajstore_replay.log.descent import REPLAY_OF
from trajstore_replay.model.trial import TrialView
from trajstore_replay.text.display import counted, one_line

_EPILOG = "\n".join(
    [
        "\b\nHints:",
        *(f"  {name:<22} {meaning}" for name, meaning in MEANINGS.items()),
        "\n\b\nExamples:\n  trajstore scan run.db outcome:pass\n  trajstore scan run.db --hint answer_obtained",
    ]
)


class FoundHint(Struct, frozen=True):
    trial: str
    task: str | None
    outcome: str | None
    hint: str
    step: int
    text: str


@click.command("scan", epilog=_EPILOG, context_settings=LETS_FILTERS_THROUGH)
@store_argument
@filters_argument
@click.option("--hint", "wanted", multiple=True, metavar="NAME", help="List only this hint. Repeatable.")
@json_option
def scan_command(db: Path, filters: tuple[str, ...], wanted: tuple[str, ...], as_json: bool) -> None:
    """List hints, each with its step and a quotation from the log.

    FILTER is as for `ls`.
    Exits with 1 if anything is listed.
    """
    names = _known([name for each in wanted for name in each.split(",")])
    findings: list[FoundHint] = []
    scanned, damage = 0, None
    with_replays = any(field in word for word in filters for field in ("origin:", "trial:", "id:"))
    with Reader(Database(db)) as reader, progress("Scanning") as update:
        # Each trial is dropped once it is read, so that memory does not grow with the store.
        waiting = list(reader.trials(*filters))[::-1]
        total = len(waiting)
        if any(filters) and (found := reader.catalog.damage()):
            damage = DamagedStoreError(f"{db}: {found[0]}")
        while waiting:
            trial = waiting.pop()
            try:
                # A replay repeats the steps of its original.
                if with_replays or REPLAY_OF not in trial.state.started.tags:
                    findings += _findings(trial, names)
                    scanned += 1
            except DamagedStoreError as error:
                damage = damage or DamagedStoreError(f"{db}: trial {trial.id[:8]} was not scanned: {error}")
            update(total - len(waiting), total)
    if as_json:
        emit_json(findings)
    else:
        _print(db, findings, scanned)
    if damage:
        raise damage
    if findings:
        raise SystemExit(1)


def _known(names: list[str]) -> list[str]:
    known = [*MEANINGS, *(plugin.name for plugin in plugins.installed())]
    for name in names:
        if name not in known:
            raise click.BadParameter(f"no hint {name!r}. The hints are: {', '.join(known)}", param_hint="--hint")
    return names


def _findings(trial: TrialView, names: Collection[str]) -> list[FoundHint]:
    hints = [hint for hint in trial.hint_details if not names or hint.kind in names]
    return [FoundHint(trial.id, trial.task, trial.outcome, hint.kind, hint.step, hint.text) for hint in hints]


def _print(db: Path, findings: list[FoundHint], trials: int) -> None:
    by_hint = defaultdict(list)
    for finding in findings:
        by_hint[finding.hint].append(finding)
    for name in sorted(by_hint, key=seriousness):
        found = by_hint[name]
        heading = f"{name} in {counted(len({finding.trial for finding in found}), 'trial')}"
        say(f"{heading}: {MEANINGS.get(name, '')}".removesuffix(": "), "red" if name in TAINTING else None, bold=True)
        for finding in found:
            place = [finding.trial[:8], one_line(finding.task or "", 48), finding.outcome, f"step {finding.step}"]
            say(f"  {'  '.join(filter(None, place))}: {finding.text}")
        say()
    found_in = len({finding.trial for finding in findings})
    say(f"{counted(len(findings), 'finding')} in {found_in:,} of {counted(trials, 'trial')}.")
    if findings:
        first = min(findings, key=lambda finding: seriousness(finding.hint))
        step = ("--step", first.step) if first.step else ()
        say(f"Next: {quoted('trajstore', 'show', db, first.trial[:8], *step)}", dim=True)
