"""Why a request about a check, a case, a token or a webhook is refused."""

from vidmod_core import VidmodError


class NotFoundError(VidmodError):
    """There is no such thing, or it is somebody else's."""


class ConflictError(VidmodError):
    """It cannot be done as things stand now."""


class GoneError(VidmodError):
    """The file that it needs has been deleted."""


class BusyError(VidmodError):
    """It can be done later, when the queue is shorter."""
