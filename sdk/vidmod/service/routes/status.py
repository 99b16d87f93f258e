"""Health, metrics, and who the caller is."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from vidmod.review.desk import NOTHING_TO_CHECK
from vidmod.review.tokens import Caller, Session
from vidmod.service.access import Anyone, Reviewer, Running
from vidmod.service.gate import bearer_of

router = APIRouter(tags=["status"])


@router.get("/healthz")
async def health() -> dict[str, str]:
    """Whether the process is alive."""
    return {"status": "alive"}


@router.get("/readyz")
def readiness(service: Running) -> dict[str, str]:
    """Whether this host can take an upload and check it. If not, it answers 503."""
    for is_well, problem in (
        (not service.stopping.is_set(), "the service is stopping."),
        (service.desk.can_flag(), NOTHING_TO_CHECK),
        (service.checkers.are_ready, "no worker can check yet. If that lasts, the log says why."),
        (service.admission.has_room(), "the disk for uploads is full, or cannot be written."),
    ):
        if not is_well:
            raise HTTPException(503, problem)
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(_: Anyone, service: Running) -> Response:
    """Totals for Prometheus. They name no upload, item or caller."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/v1/me")
async def identify(caller: Anyone) -> Caller:
    """The name and role of your token."""
    return caller


@router.post("/v1/session", status_code=201)
def sign_in(_: Reviewer, service: Running, request: Request) -> Session:
    """Trade a token for a key that expires, so that a browser need not keep the token."""
    return service.desk.tokens.open_session(bearer_of(request), service.settings.session_seconds)


@router.delete("/v1/session", status_code=204)
def sign_out(caller: Reviewer, service: Running, request: Request) -> None:
    """End the session whose key you send."""
    service.desk.tokens.close_session(bearer_of(request), caller)
