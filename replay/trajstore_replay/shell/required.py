"""Which required check a command is. The recorder imports this, so it needs only the standard library."""

from collections.abc import Sequence

from trajstore_schemas.policy import Policy

_PYTHONS = ("python", "python3")


def required_check(policy: Policy, argv: Sequence[str], executable: str | None) -> tuple[str, ...] | None:
    """The policy's entry for this argv. `python` and `python3` stand for the recorded interpreter."""
    wanted = _canonical(argv, executable)
    return next((check for check in policy.checks if _canonical(check, executable) == wanted), None)


def _canonical(argv: Sequence[str], executable: str | None) -> tuple[str, ...]:
    if argv and (argv[0] in _PYTHONS or argv[0] == executable):
        return ("python", *argv[1:])
    return tuple(argv)
