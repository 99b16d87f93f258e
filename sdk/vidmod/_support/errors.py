"""Telling the failure of one file from a failure of everything."""

import logging

from vidmod_core import DeploymentError, ItemError, ModelError, StoreError, VidmodError

log = logging.getLogger(__name__)


class StoreChangedError(StoreError):
    """The store changed in a way that spoils this call, which can simply be made again."""


def explain(error: Exception) -> str:
    log.debug("where it failed", exc_info=error)
    if isinstance(error, VidmodError | OSError):
        return str(error)
    return f"unexpected {type(error).__name__}: {error}\n  Set VIDMOD_DEBUG=1 to see where."


def failure_of_one(error: Exception) -> str:
    """Explain what went wrong with one file or query; raise what would fail all the others too."""
    is_general = isinstance(error, StoreError | DeploymentError | ModelError)
    if is_general and not isinstance(error, ItemError):
        raise error
    return explain(error)
