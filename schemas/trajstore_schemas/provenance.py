"""Side events that say where imported trials and grades came from."""

from trajstore_schemas.afterwards import GraderTests
from trajstore_schemas.base import Record, Tagged, Usage


class Imported(Tagged, frozen=True, tag="imported"):
    """All that depends on where a log lay and when it was read. The latest one that gives a name sets it."""

    trial: str
    # With `~` for the user's home folder.
    path: str
    sha256: str
    time: float
    # These override the trial's own: they come from `--run`, or from the names of files and folders.
    run: str | None = None
    task: str | None = None
    attempt: int | None = None
    # Earlier imports of the same log, from before it grew.
    supersedes: tuple[str, ...] = ()
    # The part of this trial's usage that another trial already counts.
    counted_elsewhere: Usage | None = None
    # Which of the file's trials this is, from 0.
    position: int = 0
    # The first 16 digits of the SHA-256 of each other file that belongs to the trial.
    parts: tuple[str, ...] = ()
    # Fingerprints of the conversation's start and of all its steps, by which a grown log is recognised.
    lineage: tuple[str, str] | None = None
    # How many other files were read for the trial.
    files: int = 0


class Outcome(Record, frozen=True):
    """`passed` is None when the grader could not tell."""

    passed: bool | None
    grader: str
    score: float | None = None
    tests: GraderTests | None = None
    # What the grader printed, or its explanation.
    output: str = ""
    # A fingerprint of the patch that was graded, which tells one run's trial from another's.
    patch: str | None = None


class Reported(Tagged, frozen=True, tag="reported"):
    """A grader's report, kept in a store-level stream so that trials imported later get their outcomes."""

    path: str
    sha256: str
    time: float
    # By task.
    outcomes: dict[str, Outcome]
    # The runs that were named or imported with it. With none, it applies to a task's only trial.
    runs: tuple[str, ...] = ()
    # False where release 0.1 applied it, without checking that it is not another run's.
    vetted: bool = False


ProvenanceEvent = Imported | Reported
