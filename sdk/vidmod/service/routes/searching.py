"""Search and rescans. Each answers when its work is done."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from pydantic import AwareDatetime, BaseModel, Field

from vidmod.matching.searching import MOST_HITS
from vidmod.results import Hit, Verdict
from vidmod.service.access import Admin, Reviewer, Running
from vidmod.service.routes.common import Body, Name
from vidmod.service.state import Service
from vidmod.service.uploads import form_of, receiving
from vidmod_core import DeploymentError, QueryError, Question

router = APIRouter(prefix="/v1", tags=["search and rescans"])


class SearchOptions(Body):
    bank: Name | None = None
    """Only this bank."""
    top: int = Field(default=10, ge=1, le=MOST_HITS)
    lane: Name | None = None


class TextQuery(SearchOptions):
    text: Name


class SearchForm(SearchOptions):
    kind: Literal["image", "video"] = "video"


class Found(BaseModel):
    results: list[Hit]


class RescanBody(Body):
    """With no ids, bank or policies, it takes the bank "default" and every policy."""

    ids: list[Name] | None = None
    bank: Name | None = None
    policies: list[Name] | None = None
    since: AwareDatetime | None = None
    """Leave out the items that were added, and the policies that were set, before then."""
    libraries: list[Name] | None = None


class Rescanned(BaseModel):
    results: list[Verdict]


@router.get("/search")
async def search_by_text(
    _: Reviewer, service: Running, query: Annotated[TextQuery, Query()]
) -> Found:
    """The items that best fit a sentence."""
    return await service.slowly(lambda: _search(service, "text", query.text, query))


@router.post("/search", openapi_extra=form_of(SearchForm))
async def search_by_file(_: Reviewer, service: Running, request: Request) -> Found:
    """The items that best fit a picture or a video."""
    async with receiving(request, service, SearchForm) as upload:
        form = upload.fields
        return await service.slowly(lambda: _search(service, form.kind, upload.path, form))


@router.post("/rescans")
async def rescan(_: Admin, service: Running, body: RescanBody) -> Rescanned:
    """Find a bank's items, or what breaks policies, among the videos of the libraries."""
    verdicts = await service.rescanning(lambda: service.store.rescan(**dict(body)))
    return Rescanned(results=list(map(service.redactor.verdict, verdicts)))


def _search(service: Service, question: Question, query: Any, options: SearchOptions) -> Found:
    plan = service.store.plan
    try:
        plan.lanes_for(question, options.lane)
    except DeploymentError as error:  # The deployment is sound, but cannot answer this.
        raise QueryError(str(error)) from error
    how = {question: query, "banks": options.bank, "top": options.top, "lane": options.lane}
    return Found(results=service.store.search(**how))
