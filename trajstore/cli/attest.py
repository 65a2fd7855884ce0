"""`trajstore attest` and `trajstore attested`."""

from pathlib import Path

import click

from trajstore.base.userfiles import read_text
from trajstore.cli.common import PATH, emit_json, json_option, say, store_argument, warn
from trajstore.cli.demands import fail_on_option, require_option
from trajstore.reporting.markdown import as_markdown
from trajstore.verification.attestation import read_note, read_statement, statement_of, write_note
from trajstore.verification.attested import attested_page, check_statement
from trajstore.verification.commit_tree import CommitTree, find_commit
from trajstore.verification.commits import judge_commit
from trajstore.verification.demands import Demands
from trajstore.verification.judged_trials import judged_trials
from trajstore.verification.stores import require_intact

_commit_option = click.option("--commit", default="HEAD", show_default=True, metavar="REV", help="The commit.")


@click.command("attest", epilog="\b\nExample:\n  trajstore attest run.db --require 'pytest -q' > statement.json")
@store_argument
@_commit_option
@require_option
@fail_on_option
@click.option("--note", is_flag=True, help="Also keep it as a git note on the commit's tree.")
@json_option
def attest_command(
    db: Path, commit: str, required: tuple[tuple[str, ...], ...], fail_on: tuple[str, ...], note: bool, as_json: bool
) -> None:
    """Print what `verify --commit` finds as an in-toto statement, for your signing tool.

    Exits with 1 if a check failed on the commit's files. If none ran on them, it also prints no statement.
    """
    demands, found = Demands(required, fail_on), find_commit(Path(), commit)
    with judged_trials([db], require_intact(db)) as trials:
        findings = judge_commit(CommitTree(found), trials, demands)
        judgements = [each.judgement for each in findings]
        unfit = [each for each in judgements if each.verdict not in ("supported", "contradicted") or each.violations]
        if unfit or not judgements:
            causes = [", ".join(each.violations) or each.reason for each in unfit] or ["the store has no hashed trial"]
            warn(f"Nothing to attest for commit {found.id[:8]}: {'; '.join(causes)}.")
            raise SystemExit(1)
        statement = statement_of(found, findings)
    if note:
        write_note(found, statement)
    emit_json(statement)
    raise SystemExit(int(statement.predicate.result == "FAILED"))


@click.command(
    "attested", epilog='\b\nExample:\n  trajstore attested --fail-on tests_weakened >> "$GITHUB_STEP_SUMMARY"'
)
@click.argument("file", type=PATH, required=False)
@_commit_option
@require_option
@fail_on_option
@json_option
def attested_command(
    file: Path | None, commit: str, required: tuple[tuple[str, ...], ...], fail_on: tuple[str, ...], as_json: bool
) -> None:
    """Check that a commit's git note, or FILE, attests a pass on its files. Prints a Markdown summary."""
    demands, found = Demands(required, fail_on), find_commit(Path(), commit)
    statement = read_statement(read_text(file), str(file)) if file else read_note(found)
    result = check_statement(found, statement, demands.required, demands.fail_on)
    if as_json:
        emit_json(result)
    else:
        say(as_markdown(attested_page(result)).rstrip())
    raise SystemExit(int(not result.ok))
