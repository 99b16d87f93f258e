"""For a platform: sending uploads, reading their verdicts, and passing on appeals."""

import time
import uuid
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from pydantic import BeforeValidator, Field, WithJsonSchema

from vidmod.review.checks import Submission
from vidmod.review.deciding import FEWEST_CHARACTERS, MOST_APPEAL_CHARACTERS
from vidmod.review.errors import BusyError, ConflictError
from vidmod.review.records import Check, CheckState
from vidmod.review.statements import Grounds, statement_of
from vidmod.review.tokens import Caller
from vidmod.service.access import Running, Submitter
from vidmod.service.routes.common import (
    USUAL_LIMIT,
    Body,
    Id,
    Limit,
    NameInPath,
    Number,
    Page,
    page_of,
)
from vidmod.service.state import Service
from vidmod.service.uploads import form_of, receiving
from vidmod.service.waiting import wait_for

router = APIRouter(prefix="/v1/checks", tags=["checks"])

_MOST_WAIT_SECONDS = 300
_POLL_SECONDS = 1.0  # Another host may finish the check, and cannot say so.
_WORDS = dict.fromkeys(("true", "yes", "1"), _MOST_WAIT_SECONDS) | {"false": 0, "no": 0}
_WAIT = f"Seconds to wait for the verdict. `true` and `1` mean the most, {_MOST_WAIT_SECONDS}."
Wait = Annotated[
    float,
    Field(ge=0, le=_MOST_WAIT_SECONDS, description=_WAIT),
    BeforeValidator(lambda value: _WORDS.get(str(value).lower(), value)),
    WithJsonSchema({"anyOf": [{"type": "boolean"}, {"type": "number", "minimum": 0}]}),
]


class CheckForm(Body):
    id: Id | None = None
    """Your own id for the upload. Sending the same file under it again repeats nothing."""
    uploader: Id | None = None
    """Your id for whoever uploaded it. Reviewers can filter by it."""
    wait: Wait = 0


class AppealBody(Body):
    statement: str = Field(min_length=FEWEST_CHARACTERS, max_length=MOST_APPEAL_CHARACTERS)
    """What the uploader says."""


@router.post(
    "",
    status_code=202,
    openapi_extra=form_of(CheckForm),
    responses={200: {"model": Check, "description": "The check is done."}},
)
async def submit_check(
    caller: Submitter, service: Running, request: Request, response: Response
) -> Check:
    """Queue an upload. Once this has answered, the check will finish, whatever happens."""
    async with receiving(request, service, CheckForm, is_check=True) as upload:
        form, facts = upload.fields, (upload.name, upload.sha256, upload.size, upload.path.name)
        new = Submission(caller.name, form.id or uuid.uuid4().hex, form.uploader, *facts)

        def submit() -> Check:
            # A commit may go through and yet be reported as failed. Its file must then be there.
            upload.is_kept = True
            try:
                check, upload.is_kept = service.desk.checks.submit(new, service.settings.max_queue)
            except (BusyError, ConflictError):
                upload.is_kept = False
                raise
            return check

        check = await to_thread.run_sync(submit)
    service.checkers.wake()
    if form.wait:
        check = await _awaited(service, caller, check.id, form.wait)
    response.status_code = 200 if check.state == "done" else 202
    return check


@router.get("")
def list_checks(
    caller: Submitter,
    service: Running,
    state: CheckState | None = None,
    after: Number | None = None,
    limit: Limit = USUAL_LIMIT,
) -> Page[Check]:
    """Your own checks, newest first."""
    found = service.desk.checks.page(caller.name, state, after, limit + 1)
    page = page_of(found, limit, lambda pair: pair[0])
    return Page(results=[check for _, check in page.results], next=page.next)


@router.get("/{id}")
async def get_check(caller: Submitter, service: Running, id: NameInPath, wait: Wait = 0) -> Check:
    """One of your own checks."""
    return await _awaited(service, caller, id, wait)


@router.post("/{id}/appeal", status_code=201)
def appeal(caller: Submitter, service: Running, id: NameInPath, body: AppealBody) -> Check:
    """Reopen a confirmed case for another reviewer. The outcome is sent as `appeal.decided`."""
    service.desk.deciding.appeal(id, caller, body.statement)
    return service.desk.checks.get(caller.name, id)


@router.get("/{id}/statement")
def export_own_statement(
    caller: Submitter, service: Running, id: NameInPath, grounds: Annotated[Grounds, Query()]
) -> dict[str, Any]:
    """The statement of reasons of one of your own checks, whose case is confirmed."""
    if not (case := service.desk.checks.get(caller.name, id).case):
        raise ConflictError("this check has no case, so it has no statement of reasons.")
    return statement_of(service.desk.database, service.desk.cases, case.id, caller, grounds)


async def _awaited(service: Service, caller: Caller, id: str, seconds: float) -> Check:
    give_up = time.monotonic() + seconds
    with service.waiters.listening((caller.name, id)) as is_done:
        while True:
            check = await to_thread.run_sync(service.desk.checks.get, caller.name, id)
            left = give_up - time.monotonic()
            if check.state == "done" or left <= 0 or service.stopping.is_set():
                return check
            await wait_for(is_done, min(left, _POLL_SECONDS))
