"""Checks a statement against a commit, with no store at hand, and sums it up for a reviewer."""

import shlex

from msgspec import Struct

from trajstore.verification.attestation import Statement
from trajstore.verification.commit_tree import Commit
from trajstore_replay.present.page import Page, Table, page, row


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
        return Attested(False, commit.id, commit.tree, ["No evidence came with this commit's files."], [])
    if not any(subject.digest.get("gitTree") == commit.tree for subject in statement.subject):
        return Attested(False, commit.id, commit.tree, ["The evidence is about other files than this commit's."], [])
    predicate = statement.predicate
    results = {
        "passed": predicate.passed_tests,
        "passed with limits": predicate.warned_tests,
        "failed": predicate.failed_tests,
    }
    checks = [
        AttestedCheck(name, result, _notes(statement, name)) for result, names in results.items() for name in names
    ]
    passed = {check.command for check in checks if check.result != "failed"}
    problems = [f"{name} failed on these files." for name in predicate.failed_tests]
    problems += [f"The required check {name} did not pass." for name in map(shlex.join, required) if name not in passed]
    problems += [f"The evidence has {name}." for name in fail_on if any(name in check.notes for check in checks)]
    if not problems and (predicate.result == "FAILED" or not passed):
        problems.append("The statement names no pass.")
    return Attested(not problems, commit.id, commit.tree, problems, checks)


def attested_page(found: Attested) -> Page:
    limited = any(check.result != "passed" for check in found.checks)
    passed = "The checks passed on these files" + ", with limits" * limited + "."
    rows = [row(check.command, check.result, ", ".join(check.notes)) for check in found.checks]
    note = "As recorded on the author's machine. Nothing was run again here."
    table = Table("Checks", ("Command", "Result", "Notes and hints"), rows, names=3, note=note)
    return page(f"Evidence for {found.commit[:8]}", [passed if found.ok else "Not verified."], found.problems, [table])


def _notes(statement: Statement, command: str) -> tuple[str, ...]:
    facts = (each.annotations for each in statement.predicate.configuration if each.name == command)
    lists = (names for each in facts for key in ("notes", "hints") if isinstance(names := each.get(key), list))
    return tuple(dict.fromkeys(str(name) for names in lists for name in names))
