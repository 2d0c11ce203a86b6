"""The ways in which a command can fail, and its exit statuses."""

from __future__ import annotations


class UsageError(Exception):
    """The run cannot start as asked. The message names the cause, then the remedy."""


class EngineError(Exception):
    """covsearch itself failed. The message is a worker's traceback."""


class ModelSetupError(Exception):
    """The model options cannot be used. The message names the cause and the remedy."""


OUR_ERROR = "This is covsearch's error, not your code's."
MISSED, UNLOADABLE, BAD_USAGE, UNPROVEN, INTERRUPTED = 1, 2, 2, 3, 130  # exit statuses


def failure_text(what: str, error: Exception) -> str:
    """For an error whose message is a traceback."""
    blame = f"{OUR_ERROR} " * isinstance(error, EngineError)
    cause = str(error).strip().splitlines()[-1]
    return f"{what} could be made and verified: {cause}.\n{blame}COVSEARCH_DEBUG=1 shows more."
