"""What the screens call a trial."""

from trajstore_schemas.summary import TrialRow


def trial_name(row: TrialRow) -> str:
    return row.task or row.trial[:8]


def attempt_name(row: TrialRow) -> str:
    """Tells the trials of one task apart."""
    return (row.run or row.trial[:8]) + ("" if row.attempt is None else f" #{row.attempt}")
