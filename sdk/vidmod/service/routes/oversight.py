"""For admins: the audit trail, what is often dismissed, and webhooks."""

import time
from typing import Annotated, get_args

from fastapi import APIRouter, Query
from pydantic import Field

from vidmod.review.records import Dismissals
from vidmod.review.terms import DAY
from vidmod.review.webhooks import EventName, NewWebhook, Webhook
from vidmod.service.access import Admin, Running
from vidmod.service.routes.common import (
    USUAL_LIMIT,
    Body,
    Id,
    KeyInPath,
    Limit,
    Name,
    Number,
    Page,
    page_of,
)
from vidmod.storage import audit
from vidmod.storage.audit import AuditEntry, AuditFilter
from vidmod_core import QueryError

router = APIRouter(prefix="/v1")


class AuditQuery(Body):
    actor: Name | None = None
    action: Name | None = None
    """A whole action, as "item.added", or its first word."""
    case: Number | None = None
    bank: Name | None = None
    item: Name | None = None
    """With `bank`. It finds the entries of an item even after that has been erased."""
    after: Number | None = None
    limit: Limit = USUAL_LIMIT


class WebhookBody(Body):
    url: Name
    events: list[EventName] = Field(default=list(get_args(EventName)), min_length=1)
    submitter: Id | None = None
    """Tell it only of the checks that the token of this name has sent."""


@router.get("/audit", tags=["oversight"])
def list_audit(
    _: Admin, service: Running, query: Annotated[AuditQuery, Query()]
) -> Page[AuditEntry]:
    """Every change, decision and viewing, newest first."""
    if bool(query.bank) != bool(query.item):
        raise QueryError("give both `bank` and `item`, or neither.")
    item = (query.bank, query.item) if query.bank and query.item else None
    wanted = AuditFilter(query.actor, query.action, query.case, item, query.after)
    found = audit.entries(service.desk.database, wanted, query.limit + 1)
    return page_of(found, query.limit, lambda entry: entry.id)


@router.get("/dismissals", tags=["oversight"])
def list_dismissals(
    _: Admin,
    service: Running,
    days: Annotated[int, Query(ge=1, le=36_500)] = 30,
    limit: Limit = 20,
) -> Dismissals:
    """The items and policies whose cases were dismissed most often in the last days."""
    return service.desk.cases.dismissals(time.time() - days * DAY, limit)


@router.get("/webhooks", tags=["webhooks"])
def list_webhooks(
    _: Admin, service: Running, after: Number = 0, limit: Limit = USUAL_LIMIT
) -> Page[Webhook]:
    """The addresses that are told of events, and how their messages fare."""
    found = [webhook for webhook in service.desk.webhooks.all() if webhook.id > after]
    return page_of(found, limit, lambda webhook: webhook.id)


@router.post("/webhooks", status_code=201, tags=["webhooks"])
def add_webhook(_: Admin, service: Running, body: WebhookBody) -> NewWebhook:
    """Tell an address of events from now on. The reply holds the secret that signs them."""
    return service.desk.webhooks.add(body.url, body.events, body.submitter)


@router.delete("/webhooks/{webhook}", status_code=204, tags=["webhooks"])
def remove_webhook(_: Admin, service: Running, webhook: KeyInPath) -> None:
    """Stop telling an address, and drop its undelivered messages."""
    service.desk.webhooks.remove(webhook)


@router.post("/webhooks/{webhook}/retry", status_code=204, tags=["webhooks"])
def retry_webhook(_: Admin, service: Running, webhook: KeyInPath) -> None:
    """Enable an address, and send its undelivered messages now."""
    service.desk.webhooks.retry(webhook)
    service.courier.wake()
