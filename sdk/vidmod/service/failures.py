"""From errors to replies. A caller is told what it can put right; the rest goes to the log."""

import logging
import re
from collections.abc import Mapping

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException

from vidmod._support.errors import StoreChangedError
from vidmod.engine import Engine
from vidmod.results import Verdict
from vidmod.review.errors import BusyError, ConflictError, GoneError, NotFoundError
from vidmod_core import ItemError, MediaError, QueryError, StoreError, VidmodError

log = logging.getLogger(__name__)

_STATUSES = {
    NotFoundError: 404,
    ConflictError: 409,
    ItemError: 409,
    GoneError: 410,
    QueryError: 422,
    MediaError: 422,
    BusyError: 429,
}
LATER = {"Retry-After": "30"}
_UNAVAILABLE = "the service cannot do this now. Its log says why."
# A path or a URL, unless it is in double quotes, as the names that users chose are.
_PLACE = re.compile(r"""(?<![^\s'(])(?:\w+:/)?/[^\s'",;)]+/[^\s'",;)]*[^\s'",;).:]""")
_FLAG = re.compile(r"--[\w-]+ \((\w+)=True\)")  # as in "Pass --replace (replace=True)"
_MOST_PROBLEMS = 5


class Problem(BaseModel):
    """The body of every refusal."""

    detail: str


class Redactor:
    """Takes the server's paths and addresses out of messages."""

    def __init__(self, engine: Engine) -> None:
        places = engine.folder.path, engine.media.path.resolve(), engine.catalog.database.place
        known = sorted(map(str, places), key=len, reverse=True)
        self._known = re.compile(rf"""(?:{"|".join(map(re.escape, known))})(?:[^\s'",;)]*\w)?""")

    def names_the_store(self, message: str) -> bool:
        return bool(self._known.search(message))

    def text(self, message: str) -> str:
        return _PLACE.sub("(a path)", self._known.sub("(a path)", message))

    def verdict(self, verdict: Verdict) -> Verdict:
        return verdict.model_copy(update={"error": verdict.error and self.text(verdict.error)})


def refusal(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers)


async def reply_to(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        problems = [
            f"{'.'.join(map(str, problem['loc']))[:100]}: {problem['msg']}"
            for problem in error.errors()[:_MOST_PROBLEMS]
        ]
        return refusal(422, "; ".join(problems) + ".")
    redactor: Redactor = request.app.state.service.redactor
    if status := _status_of(error, redactor):
        detail = _FLAG.sub(r"\1=true", redactor.text(str(error)))
        log.info("a request was refused: %s", error)
        return refusal(status, detail, LATER if status == 429 else None)
    if isinstance(error, VidmodError | OSError):
        log.error("a request failed: %s", error)
        return refusal(503, _UNAVAILABLE, LATER)
    log.error("a request failed", exc_info=error)
    return refusal(500, "the service has met a fault of its own. Its log says where.")


def _status_of(error: Exception, redactor: Redactor) -> int | None:
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status
    if isinstance(error, StoreChangedError):  # The same request may well succeed next time.
        return None
    # The store refuses a request and reports its own failure with the same class. A failure has
    # another error as its cause, or names the store's files.
    if isinstance(error, StoreError) and not redactor.names_the_store(str(error)):
        if error.__cause__ is None:
            return 409
        if isinstance(error.__cause__, ValidationError):
            return 422
    return None
