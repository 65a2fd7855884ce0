"""Errors meant for people. The command line prints the message as one line and exits with `exit_status`."""


class TrajstoreError(Exception):
    """A wrong call or an unusable file. The message names the cause and what to do next."""

    exit_status = 2


class DamagedStoreError(TrajstoreError):
    exit_status = 3
