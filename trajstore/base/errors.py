"""Errors meant for people. The command line prints the message as one line and exits with `exit_status`."""

from collections.abc import Iterator
from contextlib import contextmanager


class TrajstoreError(Exception):
    """A wrong call or an unusable file. The message names the cause and what to do next."""

    exit_status = 2


class DamagedStoreError(TrajstoreError):
    exit_status = 3


@contextmanager
def bad_input(place: str = "") -> Iterator[None]:
    """Passes a ValueError on to the user, with `place` in front of it."""
    try:
        yield
    except ValueError as error:
        raise TrajstoreError(f"{place}{error}.") from None
