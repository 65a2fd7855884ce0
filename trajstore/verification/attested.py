"""Checks a statement against a commit, with no store at hand, and sums it up for a reviewer."""

import shlex
from contextlib import suppress

from msgspec import Struct

from trajstore.verification.attestation import Statement
from trajstore.verification.commit_tree import Commit
from trajstore_replay.present.page import Page, Table, page, row
from trajstore_replay.shell.declared import as_check, satisfies

_HOW = "Run the checks under trajstore, then push again with its pre-push hook."


class AttestedCheck(Struct, frozen=True):
    command: str
    result: str
    notes: tuple[str, ...]


class Attested(Struct, frozen=True):
    ok: bool
    commit: str
    tree: str
    problems: list[str]
    checks: list[AttestedCheck]


def check_statement(
    commit: Commit, statement: Statement | None, required: tuple[tuple[str, ...], ...], fail_on: tuple[str, ...]
) -> Attested:
    if statement is None:
        return Attested(False, commit.id, commit.tree, [f"No evidence was found for this commit's files. {_HOW}"], [])
    if not any(subject.digest.get("gitTree") == commit.tree for subject in statement.subject):
        return Attested(False, commit.id, commit.tree, ["The evidence is for different files than this commit's."], [])
    predicate = statement.predicate
    results = {
        "passed": predicate.passed_tests,
        "passed with limits": predicate.warned_tests,
        "failed": predicate.failed_tests,
    }
    checks = [
        AttestedCheck(name, result, _listed(statement, name, "notes", "hints"))
        for result, names in results.items()
        for name in names
    ]
    passed = {check.command for check in checks if check.result != "failed"}
    problems = [f"{name} failed on these files." for name in predicate.failed_tests]
    met = [check for name in passed for check in _listed(statement, name, "meets")]
    unmet = (check for check in required if not any(_satisfies(each, check) for each in met))
    problems += [f"The evidence has no pass of the required check {shlex.join(check)}." for check in unmet]
    problems += [f"The evidence has {name}." for name in fail_on if any(name in check.notes for check in checks)]
    if not problems and (predicate.result == "FAILED" or not passed):
        problems.append("The statement lists no passing check.")
    return Attested(not problems, commit.id, commit.tree, problems, checks)


def attested_page(found: Attested) -> Page:
    limited = any(check.result != "passed" for check in found.checks)
    passed = "The checks passed on these files" + ", with limits" * limited + "."
    rows = [row(check.command, check.result, ", ".join(check.notes)) for check in found.checks]
    note = "As recorded on the author's machine. Nothing was run again here."
    table = Table("Checks", ("Command", "Result", "Notes and hints"), rows, names=3, note=note)
    return page(f"Evidence for {found.commit[:8]}", [passed if found.ok else "Not verified."], found.problems, [table])


def _satisfies(passed: str, required: tuple[str, ...]) -> bool:
    with suppress(ValueError):
        return satisfies(as_check(passed), required)
    return False


def _listed(statement: Statement, command: str, *keys: str) -> tuple[str, ...]:
    facts = (each.annotations for each in statement.predicate.configuration if each.name == command)
    lists = (names for each in facts for key in keys if isinstance(names := each.get(key), list))
    return tuple(dict.fromkeys(str(name) for names in lists for name in names))
