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
from trajstore_replay.text.display import brief
from trajstore_schemas.judgement import Judgement

_commit_option = click.option("--commit", default="HEAD", show_default=True, metavar="REV", help="The commit.")


@click.command("attest", epilog="\b\nExample:\n  trajstore attest run.db --require 'pytest -q' > statement.json")
@store_argument
@_commit_option
@require_option
@fail_on_option
@click.option("--note", is_flag=True, help="Also save it as a git note on the commit's tree.")
@json_option
def attest_command(
    db: Path, commit: str, required: tuple[tuple[str, ...], ...], fail_on: tuple[str, ...], note: bool, as_json: bool
) -> None:
    """Print what `verify --commit` finds as an in-toto statement, for your signing tool.

    Exits with 1 if a check failed on the commit's files, or none ran on them.
    """
    demands, found = Demands(required, fail_on), find_commit(Path(), commit)
    with judged_trials([db], require_intact(db)) as trials:
        tree = CommitTree(found)
        findings = judge_commit(tree, trials, demands)
        judgements = [each.judgement for each in findings]
        unfit = [each for each in judgements if each.verdict not in ("supported", "contradicted") or each.violations]
        if unfit or not judgements:
            causes = [_refusal(tree, each) for each in unfit] or ["the store has no hashed trial."]
            warn(f"Nothing to attest for commit {found.id[:8]}: {' '.join(dict.fromkeys(causes))}")
            raise SystemExit(1)
        statement = statement_of(found, findings)
    if note:
        write_note(found, statement)
    emit_json(statement)
    for each in (each for each in judgements if each.verdict == "contradicted"):
        warn(f"The result is FAILED: {each.reason}.")
    raise SystemExit(int(statement.predicate.result == "FAILED"))


def _refusal(tree: CommitTree, judgement: Judgement) -> str:
    """The cause, and what to do. A pre-push hook shows this to the person or the agent that pushes."""
    if judgement.violations:
        return " ".join(f"{name}: {judgement.details.get(name, '').rstrip('.')}." for name in judgement.violations)
    check = f"`{brief(judgement.check)}`" if judgement.check else "the checks"
    run = f"run {check} on the commit's files under trajstore, in a command of its own."
    if any(path not in tree.files for path in judgement.changed_paths):
        return f"{judgement.reason}. Commit what is missing, or remove it and {run}"
    if judgement.verdict == "unknown":
        return f"{judgement.reason}. Stop any command in the background, and {run}"
    return f"{judgement.reason}. First {run}"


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
