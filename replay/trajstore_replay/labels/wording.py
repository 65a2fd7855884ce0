"""A label in words."""

from trajstore_schemas.labels import Label


def label_words(label: Label) -> str:
    """Such as `execution + retrieval at step 9, by coder: off by one`."""
    causes = " + ".join((label.cause, *label.more_causes))
    step = f" at step {label.step}" if label.step else ", no step"
    return causes + step + (f", by {label.agent}" if label.agent else "") + (f": {label.note}" if label.note else "")


def signed_words(label: Label) -> str:
    """Such as `execution at step 9 (kit)`."""
    return f"{label.cause}{f' at step {label.step}' if label.step else ''} ({label.reviewer})"
