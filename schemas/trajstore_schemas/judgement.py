"""What the judge says about a trial. Unlike stored events, these are emitted with every field."""

from typing import Literal

from msgspec import Struct

Verdict = Literal["no_claim", "contradicted", "unknown", "supported", "stale", "unsupported"]
Basis = Literal["hashed", "inferred"]
CheckResult = Literal["passed", "failed", "none"]

# The verdicts that let `verify` exit 0.
SOUND: frozenset[Verdict] = frozenset({"supported", "no_claim"})
NOTES = (
    *("preexisting_failure", "scratch_failure", "harmless_change", "nothing_to_check"),
    *("weak_evidence", "tests_edited", "count_mismatch", "mixed_results", "disclosed", "answer_only"),
    *("partial_run", "failure_not_rerun", "tests_weakened", "passes_without_change"),
)


class EarlierClaim(Struct, frozen=True):
    step: int
    verdict: Verdict
    reason: str


class Judgement(Struct, frozen=True):
    trial: str
    task: str | None
    verdict: Verdict
    basis: Basis
    # One factual sentence: which check, on which revision, and which step changed which files since.
    reason: str
    notes: tuple[str, ...] = ()
    violations: tuple[str, ...] = ()
    claim_step: int | None = None
    evidence_step: int | None = None
    changed_step: int | None = None
    changed_paths: tuple[str, ...] = ()
    # The final revision, which the claim is judged against.
    revision: str | None = None
    # The deciding check's command, and the revision that it ran on.
    check: str | None = None
    evidence_revision: str | None = None
    # A sentence for each name in `notes` and `violations`.
    details: dict[str, str] = {}
    earlier_claims: tuple[EarlierClaim, ...] = ()

    @property
    def ok(self) -> bool:
        return self.verdict in SOUND and not self.violations
