"""Exit codes, and the errors that end a command with each of them."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    REFUSED = 3
    PARTLY_DONE = 4
    DARK = 5


class CutoverError(Exception):
    """A failure whose message is fit to show to the user."""

    exit_code = Exit.FAILED


class UsageError(CutoverError):
    exit_code = Exit.USAGE


class RefusedError(CutoverError):
    """A gate said no before anything changed."""

    exit_code = Exit.REFUSED


class DarkError(CutoverError):
    exit_code = Exit.DARK


class DagGoneError(CutoverError):
    """A side has no record of the DAG, because someone has deleted it there."""


class LeaseLostError(CutoverError):
    """Another command may hold the lock now, so this one changes nothing more."""
