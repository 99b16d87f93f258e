"""What every request passes through: its token, the limits on its body, headers, and the log.

Nothing of a body is read before the token is known to be good. No cookie is ever accepted, so
another site cannot make a browser act for whoever is signed in.
"""

import asyncio
import logging
import time
from urllib.parse import unquote

from anyio import to_thread
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vidmod.service.failures import refusal, reply_to
from vidmod.service.state import Service
from vidmod.storage.audit import acting_as

log = logging.getLogger(__name__)

MOST_JSON_BYTES = 1 << 20
_HEALTH = ("/healthz", "/readyz")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "media-src 'self' blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_CLIENT_LEFT = 499


class Gate:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        scope["path"] = _path_of(scope["raw_path"])
        request, began, status = Request(scope), time.monotonic(), 0
        request.state.caller, request.state.most_bytes = None, MOST_JSON_BYTES

        async def send_safely(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            await self._pass(request, self._limited(request, receive), send_safely)
        except ClientDisconnect:
            pass
        except Exception as error:
            reply = await reply_to(request, error)
            if not status:
                await reply(scope, receive, send_safely)
        finally:
            self._note(request, status or _CLIENT_LEFT, time.monotonic() - began)
        return None

    async def _pass(self, request: Request, receive: Receive, send: Send) -> None:
        path, scope = request.scope["path"], request.scope
        is_reading = request.method in ("GET", "HEAD")
        if is_reading and (path in (*_HEALTH, "/") or path.startswith("/static/")):
            await self._app(scope, receive, send)
        elif caller := await to_thread.run_sync(
            self._service.desk.tokens.holder_of, bearer_of(request)
        ):
            request.state.caller = caller
            with acting_as(caller.actor):
                await self._app(scope, receive, send)
        else:
            detail = "send a valid token, as `Authorization: Bearer TOKEN`."
            await refusal(401, detail, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

    def _limited(self, request: Request, receive: Receive) -> Receive:
        """A route that takes a file raises `state.most_bytes` before it reads."""
        received, has_more = 0, True
        stall_seconds = self._service.settings.stall_seconds

        async def limited() -> Message:
            nonlocal received, has_more
            if not has_more:
                return await receive()
            _check_length(request, received)
            try:
                async with asyncio.timeout(stall_seconds):
                    message = await receive()
            except TimeoutError:
                detail = f"nothing of the request has come for {stall_seconds:g} s."
                raise HTTPException(408, detail, {"Connection": "close"}) from None
            received, has_more = (
                received + len(message.get("body", b"")),
                bool(message.get("more_body")),
            )
            _check_length(request, received)
            return message

        return limited

    def _note(self, request: Request, status: int, seconds: float) -> None:
        route, caller = request.scope.get("route"), request.state.caller
        # Only what a route declares can be a label, or else callers could make any number of them.
        is_known = request.method in (getattr(route, "methods", None) or ())
        name = f"{request.method} {route.path}" if route and is_known else "other"
        self._service.metrics.answered(name, status, seconds)
        if request.scope["path"] not in _HEALTH:
            facts = {"method": request.method, "path": request.scope["path"], "status": status}
            facts |= {"seconds": round(seconds, 4), "caller": caller and caller.name}
            log.info("request", extra={"facts": facts})


def bearer_of(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def _check_length(request: Request, received: int) -> None:
    if max(received, int(request.headers.get("content-length", 0))) > request.state.most_bytes:
        raise HTTPException(413, f"the request is over {request.state.most_bytes:,} bytes.")


def _path_of(raw: bytes) -> str:
    """The path decoded, but for its slashes and percent signs, since names may hold those."""
    parts = (unquote(part) for part in raw.decode(errors="replace").split("/"))
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)
