"""Runs the benchmarks and prints their ratios."""

import os
import platform
import sqlite3
import tarfile
import tempfile
from importlib import import_module
from pathlib import Path

import click

from benchmarks.generated_logs import write_logs
from benchmarks.measure import Figure
from trajstore.cli.common import print_table

NAMES = ("core", "hooks", "turns", "growth", "ui", "report", "scale", "replay")


@click.command()
@click.option("--logs", type=click.Path(exists=True, path_type=Path), help="A folder of logs, or a tar archive of one.")
@click.option("--only", type=click.Choice(NAMES), multiple=True)
@click.option("--quick", is_flag=True, help="Fewer repeats and smaller stores. Not for figures that are published.")
def main(logs: Path | None, only: tuple[str, ...], quick: bool) -> None:
    """Prints ratios of CPU time (medians) taken side by side in this run."""
    versions = f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {versions}")
    figures: list[Figure] = []
    for name in only or NAMES:
        click.echo(f"Running {name}...", err=True)
        with tempfile.TemporaryDirectory(prefix="trajstore-bench-") as scratch:
            os.environ["XDG_CACHE_HOME"] = os.path.join(scratch, "cache")
            inputs = [_folder_of(logs, Path(scratch, "logs"))] if name == "core" else []
            figures += import_module(f"benchmarks.{name}").run(Path(scratch), quick, *inputs)
    print_table(("work", "against", "ratio", "target", "met", "detail"), map(_row, figures))


def _folder_of(logs: Path | None, folder: Path) -> Path:
    if logs is None:
        print("No logs were given (make bench LOGS=FOLDER), so the input is generated.")
        write_logs(folder)
    elif logs.is_dir():
        return logs
    else:
        with tarfile.open(logs) as archive:
            archive.extractall(folder, filter="data")
    return folder


def _row(figure: Figure) -> tuple[object, ...]:
    ratio = f"{figure.ratio:.2f}{' times faster' * figure.faster}"
    if figure.target is None:
        return figure.work, figure.against, ratio, None, None, figure.detail
    target = f"at {'least' if figure.faster else 'most'} {figure.target:g}"
    return figure.work, figure.against, ratio, target, "yes" if figure.met else "MISSED", figure.detail


if __name__ == "__main__":
    main()
