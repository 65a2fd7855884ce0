"""A commit's evidence as an in-toto statement with the test-result predicate. It holds no prompt and no output."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from trajstore.base.errors import TrajstoreError
from trajstore.base.version import __version__
from trajstore.verification.commit_tree import Commit
from trajstore.verification.commits import CommitFinding
from trajstore.workspace.git import GitError, git_output
from trajstore_replay.text.secrets import Masker
from trajstore_replay.verdict.qualified import qualifiers

_EXCUSED_FAILURES = ("preexisting_failure", "scratch_failure")


class Resource(Struct, omit_defaults=True):
    digest: dict[str, str]
    name: str = ""
    annotations: dict[str, Any] = {}


class TestResult(Struct, rename="camel"):
    result: Literal["PASSED", "WARNED", "FAILED"]
    configuration: list[Resource]
    # Each name is a check's command.
    passed_tests: list[str] = []
    warned_tests: list[str] = []
    failed_tests: list[str] = []


class Statement(Struct, kw_only=True, rename="camel"):
    type: Literal["https://in-toto.io/Statement/v1"] = field(name="_type")
    subject: list[Resource]
    predicate_type: Literal["https://in-toto.io/attestation/test-result/v0.1"]
    predicate: TestResult


def statement_of(commit: Commit, findings: Sequence[CommitFinding]) -> Statement:
    """Each finding is supported or contradicted."""
    masker, predicate = Masker(), TestResult("PASSED", [])
    for trial, each, passed in findings:
        limited = qualifiers(each.verdict, each.notes) or set(each.notes) & set(_EXCUSED_FAILURES)
        names = predicate.warned_tests if limited else predicate.passed_tests
        names = names if each.verdict == "supported" else predicate.failed_tests
        checks = (each.verdict == "supported" and passed()) or {each.check or "": []}
        for unmasked, met in checks.items():
            command = masker.text(unmasked)[0]
            names += [command] * (command not in names)
            facts = {
                "trial": each.trial,
                "revision": each.evidence_revision,
                "meets": [masker.text(check)[0] for check in dict.fromkeys(met)],
                "notes": each.notes,
                "hints": trial.hints,
                "trajstore": __version__,
            }
            predicate.configuration.append(Resource({"sha256": sha256(command.encode()).hexdigest()}, command, facts))
    predicate.result = "FAILED" if predicate.failed_tests else "WARNED" if predicate.warned_tests else "PASSED"
    return Statement(
        type="https://in-toto.io/Statement/v1",
        subject=[Resource({"gitCommit": commit.id, "gitTree": commit.tree}, "source")],
        predicate_type="https://in-toto.io/attestation/test-result/v0.1",
        predicate=predicate,
    )


def read_statement(text: str | bytes, source: str) -> Statement:
    try:
        return msgspec.json.decode(text, type=Statement)
    except (ValueError, RecursionError) as error:
        raise TrajstoreError(f"{source}: not a statement that `trajstore attest` wrote: {error}.") from None


def notes_ref(commit: Commit) -> str:
    """One for each tree: the note outlives an amend or a rebase, and colleagues never have to merge notes."""
    return f"refs/notes/trajstore/{commit.tree}"


def write_note(commit: Commit, statement: Statement) -> None:
    text = msgspec.json.encode(statement)
    git_output(commit.root, "notes", f"--ref={notes_ref(commit)}", "add", "-f", "-F", "-", commit.tree, given=text)


def read_note(commit: Commit) -> Statement | None:
    try:
        text = git_output(commit.root, "notes", f"--ref={notes_ref(commit)}", "show", commit.tree)
    except GitError:
        return None
    return read_statement(text, notes_ref(commit))
