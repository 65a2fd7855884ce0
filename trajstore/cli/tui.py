"""`trajstore tui`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from trajstore.base.errors import DamagedStoreError, TrajstoreError, bad_input
from trajstore.cli.common import reviewer_option, store_argument
from trajstore.store.database import Database
from trajstore_replay.text.filters import parse_query, parse_sort

_EPILOG = """\b
w groups the failures, Enter opens a trial, 1 to 9 save a cause at the
cursor's step, Space opens the next unlabelled trial, and ? lists every key.

\b
Examples:
  trajstore tui run.db
  trajstore tui run.db --where 'outcome:fail unlabelled'
  trajstore tui run.db --where outcome:fail --sample 50 --blind --reviewer second
"""


@click.command("tui", epilog=_EPILOG)
@store_argument
@reviewer_option
@click.option(
    "--where",
    multiple=True,
    metavar="FILTER",
    callback=lambda context, parameter, given: " ".join(given) if given else None,
    help="Start with this `ls` filter.  [default: the last one used]",
)
@click.option("--sort", metavar="FIELDS", help="Start in this order, such as task or -cost.")
@click.option("--trial", metavar="TRIAL", help="Start in this trial.")
@click.option(
    "--taxonomy",
    metavar="NAME|FILE",
    help="The causes: default, mast, a stored taxonomy or a file.  [default: the last one used]",
)
@click.option("--blind", is_flag=True, help="Hide hints, suggestions and others' labels until you save yours.")
@click.option(
    "--sample", type=click.IntRange(min=1), metavar="N", help="Review a random N of the trials that match --where."
)
@click.option(
    "--seed", type=int, default=0, show_default=True, metavar="N", help="The same seed draws the same sample."
)
def tui_command(db: Path, reviewer: str | None, **options: Any) -> None:
    """Review trials in the terminal, and label why they failed."""
    with bad_input():
        parse_query(options["where"] or "")
        parse_sort(options["sort"] or "")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        Database(db).close()
        raise TrajstoreError("tui needs a terminal (over SSH, use ssh -t). `ls`, `show` and `label` work without one.")

    from trajstore.cli.tui_source import ReviewOptions, StoreSource
    from trajstore.review.sitting import default_reviewer
    from trajstore_tui.app import ReviewApp

    asked = ReviewOptions(db, default_reviewer() if reviewer is None else reviewer, **options)
    with ExitStack() as closing:
        app = ReviewApp(lambda progress: StoreSource(asked, closing, progress))
        app.run()
    if failure := app.opening.failure:
        damaged = isinstance(failure.__cause__, DamagedStoreError)
        raise (DamagedStoreError if damaged else TrajstoreError)(str(failure))
    if app.return_code:
        sys.exit(2)
