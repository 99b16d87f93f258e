"""For reviewers: the queue, claims and decisions."""

from typing import Annotated, Any, Literal, get_args

from fastapi import APIRouter, Query, Response
from pydantic import Field

from vidmod.review.cases import CaseFilter
from vidmod.review.deciding import FEWEST_CHARACTERS, MOST_REASON_CHARACTERS
from vidmod.review.erasing import erase_upload
from vidmod.review.records import Case, CaseKind, CaseState, CaseSummary, Choice, Outcome
from vidmod.review.statements import Grounds, statement_of
from vidmod.service.access import Admin, Reviewer, Running
from vidmod.service.routes.common import (
    USUAL_LIMIT,
    Body,
    KeyInPath,
    Limit,
    Name,
    Number,
    Page,
    page_of,
)

router = APIRouter(prefix="/v1/cases", tags=["cases"])


class CaseQuery(Body):
    state: list[CaseState] = Field(default_factory=list)
    """It may be repeated. Without it, every state counts."""
    kind: CaseKind | None = None
    bank: Name | None = None
    """Only cases that an item of this bank flagged."""
    item: Name | None = None
    policy: Name | None = None
    uploader: Name | None = None
    check: Name | None = None
    """A submitter's id for an upload."""
    after: Number | None = None

    def filter(self, **more: Any) -> CaseFilter:
        same = self.model_dump(include=set(CaseQuery.model_fields) - {"state"})
        return CaseFilter(tuple(self.state) or get_args(CaseState), **same, **more)


class QueueQuery(CaseQuery):
    outcome: Outcome | None = None
    claim: Literal["mine", "free"] | None = None
    order: Literal["oldest", "newest"] = "oldest"
    limit: Limit = USUAL_LIMIT


class ReasonBody(Body):
    reason: str = Field(min_length=FEWEST_CHARACTERS, max_length=MOST_REASON_CHARACTERS)
    """The platform is told it, and it can never be erased. Leave personal data out."""
    version: int = Field(ge=1, le=2**31 - 1)
    """The case's version when you looked at it."""


class DecisionBody(ReasonBody):
    decision: Choice
    """On an appeal, "confirm" rejects the appeal and "dismiss" upholds it."""


@router.get("")
def list_cases(
    caller: Reviewer, service: Running, query: Annotated[QueueQuery, Query()]
) -> Page[CaseSummary]:
    """The queue."""
    newest_first = query.order == "newest"
    wanted = query.filter(outcome=query.outcome, claim=query.claim, newest_first=newest_first)
    found = service.desk.cases.page(wanted, caller, query.limit + 1)
    return page_of(found, query.limit, lambda case: case.id)


@router.get("/counts")
def count_cases(_: Reviewer, service: Running) -> dict[CaseState, int]:
    """The number of cases in each state."""
    return service.desk.cases.counts()


@router.post("/next", response_model=Case, responses={204: {"description": "There is none."}})
def claim_next_case(
    caller: Reviewer, service: Running, query: Annotated[CaseQuery, Query()]
) -> Case | Response:
    """Claim the oldest case that you may decide. One that you hold already comes first."""
    if key := service.desk.deciding.claim_next(query.filter(), caller):
        return service.desk.cases.get(key, caller)
    return Response(status_code=204)


@router.get("/{case}")
def get_case(caller: Reviewer, service: Running, case: KeyInPath) -> Case:
    """A case, with its verdict and history. The audit trail records that you viewed it."""
    return service.desk.cases.get(case, caller)


@router.post("/{case}/claim")
def claim_case(caller: Reviewer, service: Running, case: KeyInPath) -> Case:
    """Keep others from deciding it for ten minutes. Claim it again to renew that."""
    service.desk.deciding.claim(case, caller)
    return service.desk.cases.get(case, caller)


@router.delete("/{case}/claim", status_code=204)
def release_case(caller: Reviewer, service: Running, case: KeyInPath, force: bool = False) -> None:
    """Give up your claim. With `force`, an admin ends anyone's."""
    service.desk.deciding.release(case, caller, force=force)


@router.post("/{case}/decisions", status_code=201)
def decide_case(caller: Reviewer, service: Running, case: KeyInPath, body: DecisionBody) -> Case:
    """Decide a case that nobody else has claimed. Sending the same again repeats nothing."""
    service.desk.deciding.decide(case, caller, body.decision, body.reason, body.version)
    service.courier.wake()
    return service.desk.cases.get(case, caller)


@router.post("/{case}/reopen")
def reopen_case(caller: Admin, service: Running, case: KeyInPath, body: ReasonBody) -> Case:
    """Withdraw a closed case's outcome, and put it back in the queue."""
    service.desk.deciding.reopen(case, caller, body.reason, body.version)
    service.courier.wake()
    return service.desk.cases.get(case, caller)


@router.delete("/{case}/upload", status_code=204)
def erase_case_upload(caller: Admin, service: Running, case: KeyInPath) -> None:
    """Erase the upload now, with its name, its uploader, its words and the appeal's statement."""
    erase_upload(service.desk.database, service.desk.media, service.desk.cases, case, caller)


@router.get("/{case}/statement")
def export_statement(
    caller: Reviewer, service: Running, case: KeyInPath, grounds: Annotated[Grounds, Query()]
) -> dict[str, Any]:
    """A confirmed case as a statement of reasons, for the EU's DSA Transparency Database."""
    return statement_of(service.desk.database, service.desk.cases, case, caller, grounds)
