"""The routes that give previews. Each viewing goes into the audit trail before anything is read."""

import asyncio
import json
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from vidmod.review.errors import GoneError, NotFoundError
from vidmod.service.access import Reviewer, Running
from vidmod.service.pages.footage import Stretch
from vidmod.service.pages.previews import Preview, Previews
from vidmod.service.routes.common import KeyInPath

MOST_AT_ONCE = 2  # A case has two sides.
MOST_WAITING = 16
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.1, 16.0
_LATEST_START_SECONDS = 1e7

router = APIRouter(prefix="/media/cases/{case}")


class Studio:
    """Makes a few previews at a time, so that reviewers cannot starve the checks."""

    def __init__(self, previews: Previews) -> None:
        self.previews = previews
        self._turns = asyncio.Semaphore(MOST_AT_ONCE)
        self._admitted = 0

    async def answer(self, request: Request, make: Callable[[], Preview]) -> Response:
        """Requests wait here, where they hold none of the threads that the other routes need."""
        if self._admitted >= MOST_AT_ONCE + MOST_WAITING:
            busy = "The service is making too many previews. Try again in a moment."
            raise HTTPException(503, busy, {"Retry-After": "2"})
        self._admitted += 1
        try:
            async with self._turns:
                if await request.is_disconnected():  # The reviewer has moved on.
                    return Response(status_code=204)
                preview = await run_in_threadpool(make)
        finally:
            self._admitted -= 1
        redacted = request.app.state.service.redactor.text
        told = {name: redacted(v) if isinstance(v, str) else v for name, v in preview.facts}
        facts = json.dumps(told, separators=(",", ":"))  # which is ASCII
        headers = {"Vidmod-Preview": facts, "Cache-Control": "no-store"}
        return Response(preview.mp4, headers=headers, media_type="video/mp4")


async def _studio(request: Request, service: Running) -> Studio:
    state = request.app.state
    if not hasattr(state, "studio"):
        state.studio = Studio(Previews(service.engine))
    studio: Studio = state.studio
    return studio


async def _stretch(
    start: Annotated[float, Query(ge=0, le=_LATEST_START_SECONDS)] = 0.0,
    seconds: Annotated[float, Query(ge=_SHORTEST_SECONDS, le=_LONGEST_SECONDS)] = 8.0,
    track: Annotated[int, Query(ge=0, le=999)] = 0,
    sound_track: Annotated[int | None, Query(ge=0, le=999)] = None,
) -> Stretch:
    return Stretch(start, seconds, track, sound_track)


Wanted = Annotated[Stretch, Depends(_stretch)]
Making = Annotated[Studio, Depends(_studio)]


@router.get("/upload/preview")
async def preview_of_upload(
    case: KeyInPath,
    caller: Reviewer,
    stretch: Wanted,
    studio: Making,
    service: Running,
    request: Request,
) -> Response:
    def make() -> Preview:
        upload = service.desk.cases.evidence(case, caller, "upload").upload
        if upload is None:
            raise GoneError("Its file has been deleted, since media is kept only for a set time.")
        return studio.previews.of_upload(upload, stretch)

    return await studio.answer(request, make)


@router.get("/matches/{number}/preview")
async def preview_of_item(
    case: KeyInPath,
    number: Annotated[int, Path(ge=0, lt=2**31)],
    caller: Reviewer,
    stretch: Wanted,
    studio: Making,
    service: Running,
    request: Request,
    backwards: bool = False,
) -> Response:
    """An item is reached only through a match, so a reviewer cannot browse the banks' files."""

    def make() -> Preview:
        verdict = service.desk.cases.evidence(case, caller, f"item of match {number}").verdict
        if number >= len(verdict.matches):
            raise NotFoundError(f"Case {case} has no match {number}.")
        return studio.previews.of_item(verdict.matches[number], stretch, backwards=backwards)

    return await studio.answer(request, make)
