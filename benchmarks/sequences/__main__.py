"""python -m benchmarks.sequences: how often the judge is wrong about generated sequences."""

import tempfile
from collections import Counter
from pathlib import Path

import click

from benchmarks.sequences.running import outcomes

_BATCH = 100
_MOST_UNKNOWN = 0.25


@click.command()
@click.option("--first", default=0, help="The first seed.")
@click.option("--count", default=10_000, help="How many sequences to run.")
@click.option("--show", is_flag=True, help="Print every sequence, and not only those that were judged wrongly.")
def main(first: int, count: int, show: bool) -> None:
    """Runs sequences for real and judges each twice. Exits 1 on any false pass or false alarm, or too many unknowns."""
    tally: Counter[str] = Counter()
    for start in range(first, first + count, _BATCH):
        with tempfile.TemporaryDirectory(prefix="trajstore-sequences-") as folder:
            for outcome in outcomes(range(start, min(start + _BATCH, first + count)), Path(folder)):
                tally.update(["sequences", f"runner {outcome.runner}", f"truly {' or '.join(sorted(outcome.right))}"])
                tally["calls"] += len(outcome.calls)
                for judgement in (outcome.hashed, outcome.inferred):
                    exact = "exact" if judgement.verdict in outcome.right else "another alarm"
                    result = outcome.fault(judgement) or ("unknown" if judgement.verdict == "unknown" else exact)
                    tally[f"{judgement.basis} {result}"] += 1
                if show or outcome.fault(outcome.hashed) or outcome.fault(outcome.inferred):
                    click.echo(outcome)
        click.echo(", ".join(f"{name}: {number}" for name, number in sorted(tally.items())))
    faults = sum(number for name, number in tally.items() if "false" in name)
    raise SystemExit(bool(faults) or tally["inferred unknown"] > _MOST_UNKNOWN * count)


if __name__ == "__main__":
    main()
