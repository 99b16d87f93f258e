"""The routes, put together."""

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from vidmod._support.version import version
from vidmod.service import pages
from vidmod.service.failures import Problem, reply_to
from vidmod.service.gate import Gate
from vidmod.service.routes import (
    actions,
    banks,
    cases,
    checks,
    oversight,
    policies,
    searching,
    status,
)
from vidmod.service.state import Service

_DESCRIPTION = """Checks uploads against banks and policies, and keeps the flagged ones for review.

A list comes in pages: pass its `next` as `after` for the following one. Names in a path are
percent-encoded, their slashes too."""


def make_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="vidmod",
        version=version(),
        description=_DESCRIPTION,
        docs_url=None,  # These pages would load scripts from elsewhere.
        redoc_url=None,
        redirect_slashes=False,
        lifespan=service.running,
        exception_handlers={HTTPException: reply_to, RequestValidationError: reply_to},
        responses={
            "4XX": {"model": Problem, "description": "The request is refused."},
            "5XX": {"model": Problem, "description": "The service cannot do it now."},
        },
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.add_middleware(Gate, service=service)
    for part in (checks, cases, actions, banks, policies, searching, oversight, status, pages):
        app.include_router(part.router)
    return app
