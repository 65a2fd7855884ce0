"""`trajstore merge` and `trajstore redact`."""

from pathlib import Path

import click

from trajstore.cli.common import PATH, emit_json, json_option, progress, quoted, say, store_argument
from trajstore.custody.merge import merge
from trajstore.custody.redact import redact
from trajstore.project.settings import find_settings
from trajstore_replay.text.display import counted


@click.command(
    "merge", epilog="\b\nExamples:\n  trajstore merge all.db workers/*.db\n  trajstore merge run.db reviewed.db"
)
@store_argument
@click.argument("others", metavar="OTHER...", nargs=-1, required=True, type=PATH)
@click.option("--labels-only", is_flag=True, help="Add only labels, for example from a redacted copy.")
@json_option
def merge_command(db: Path, others: tuple[Path, ...], labels_only: bool, as_json: bool) -> None:
    """Add the other stores' trials, grades and labels to DB, which is created if needed.

    Nothing is changed if a store is damaged, or two copies of a trial conflict.
    """
    with progress("Verifying") as update:
        copied = merge(db, others, labels_only=labels_only, progress=update)
    if as_json:
        emit_json(copied)
    elif not copied.events:
        say(f"{db} already has everything in those stores.")
    else:
        say(
            f"Added {counted(copied.events, 'event')} to {db}: {counted(copied.added, 'new trial')},"
            f" {copied.extended:,} grown, {copied.unchanged:,} unchanged; {counted(copied.reviews, 'review sitting')}."
        )


@click.command("redact", epilog="\b\nExample:\n  trajstore redact run.db public.db --pattern 'corp-[0-9a-f]{32}'")
@store_argument
@click.argument("out", type=PATH)
@click.option("--pattern", "patterns", multiple=True, metavar="REGEX", help="Also mask what this matches.")
@json_option
def redact_command(db: Path, out: Path, patterns: tuple[str, ...], as_json: bool) -> None:
    """Write a new store with secrets masked in every event, label and file.

    Well-known token shapes, the project's mask_patterns and each --pattern are masked. The copy is kept only if it
    verifies with the same verdicts.
    """
    with progress("Verifying") as update:
        done = redact(db, out, (*find_settings(Path.cwd()).mask_patterns, *patterns), update)
    if as_json:
        emit_json(done)
        return
    say(f"Wrote {counted(done.trials, 'trial')} to {out}, with the same verdicts.")
    say(f"  masked: {counted(done.masked, 'place')}; {counted(done.masked_trials, 'trial')} changed")
    if done.renamed_files:
        say(f"  renamed: {counted(done.renamed_files, 'file')} with a secret in the name, which gives new revisions")
    say(f"Only what a pattern matches is masked. Next: {quoted('trajstore', 'search', out)} TEXT", dim=True)
