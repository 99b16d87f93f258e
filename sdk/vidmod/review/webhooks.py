"""The addresses that are told of events, and the messages that have yet to reach them."""

import base64
import secrets
import time
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal
from urllib.parse import urlsplit

import sqlalchemy as sa

from vidmod.results import Result
from vidmod.review.errors import ConflictError, NotFoundError
from vidmod.review.terms import DAY, Terms
from vidmod.review.tokens import SERVICE, Tokens
from vidmod.storage import audit
from vidmod.storage.database import Database
from vidmod.storage.review_schema import checks, deliveries, webhooks
from vidmod_core import QueryError

EventName = Literal["check.done", "case.decided", "appeal.decided", "case.reopened"]
_MOST_WEBHOOKS = 100


class Webhook(Result):
    """An address that is told of events."""

    id: int
    url: str
    events: list[EventName]
    submitter: str | None
    """It is told only of this submitter's checks. Null means everyone's."""
    enabled: bool
    """False once it has answered 410. Its messages then wait for a retry."""
    waiting: int = 0
    """The messages that will be tried, or tried again."""
    failed: int = 0
    """The messages that wait for a retry. They are dropped after `--keep-days`."""
    problem: str | None = None
    """Why the newest of those messages that has been tried was not delivered."""


class NewWebhook(Webhook):
    secret: str
    """It verifies the signatures, and is shown only this once."""


@dataclass(frozen=True)
class Delivery:
    key: int
    webhook: int
    url: str
    secret: str
    id: str
    failures: int
    body: dict[str, Any]


class Webhooks:
    def __init__(self, database: Database, terms: Terms) -> None:
        self._database, self._terms = database, terms

    def add(self, url: str, events: Collection[EventName], submitter: str | None) -> NewWebhook:
        host, secret = _host_of(url), "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
        row: dict[str, Any] = {"url": url, "secret": secret, "submitter": submitter}
        row |= {"events": sorted(set(events)), "enabled": True}
        with self._database.recording() as sql:
            if submitter not in (None, *(token.name for token in Tokens(self._database).all())):
                raise QueryError(f'there is no token named "{submitter}".')
            if len(sql.execute(sa.select(webhooks.c.key)).all()) >= _MOST_WEBHOOKS:
                raise ConflictError(f"there are {_MOST_WEBHOOKS} webhooks, which is the limit.")
            key: Any = sql.execute(webhooks.insert(), row).inserted_primary_key
            # The rest of an address often holds a secret.
            audit.record(self._database, "webhook.added", {"webhook": key[0]}, {"host": host})
        return NewWebhook(id=key[0], **row)

    def all(self) -> list[Webhook]:
        own = deliveries.c.webhook_key == webhooks.c.key
        count = sa.select(sa.func.count()).where(own)
        tried = sa.select(deliveries.c.problem).where(own, deliveries.c.problem.is_not(None))
        query = sa.select(
            webhooks,
            webhooks.c.key.label("id"),
            count.where(deliveries.c.due.is_not(None)).label("waiting"),
            count.where(deliveries.c.due.is_(None)).label("failed"),
            tried.order_by(deliveries.c.key.desc()).limit(1).label("problem"),
        )
        rows = self._database.rows(query.order_by(webhooks.c.key))
        return [Webhook.model_validate(row._asdict()) for row in rows]

    def remove(self, key: int) -> None:
        """Its undelivered messages go with it."""
        with self._database.recording() as sql:
            if not sql.execute(webhooks.delete().where(webhooks.c.key == key)).rowcount:
                raise NotFoundError(f"there is no webhook {key}.")
            audit.record(self._database, "webhook.removed", {"webhook": key})

    def retry(self, key: int) -> None:
        """Enable a webhook, and give each of its undelivered messages all its tries again."""
        with self._database.recording() as sql:
            enable = webhooks.update().where(webhooks.c.key == key).values(enabled=True)
            if not sql.execute(enable).rowcount:
                raise NotFoundError(f"there is no webhook {key}.")
            own = deliveries.update().where(deliveries.c.webhook_key == key)
            sql.execute(own.values(failures=0, due=time.time()))
            audit.record(self._database, "webhook.retried", {"webhook": key})

    def drop_failed(self) -> None:
        """Drop the old messages that no admin has retried, which keep their checks in being."""
        is_old = deliveries.c.at < time.time() - self._terms.keep_days * DAY
        given_up = deliveries.c.due.is_(None) & is_old
        if self._database.rows(sa.select(deliveries.c.key).where(given_up).limit(1)):
            with self._database.recording() as sql:
                sql.execute(deliveries.delete().where(given_up))

    def announce(self, event: EventName, check_key: int, data: Mapping[str, Any]) -> None:
        """Queue a message for each address that wants it, in the commit of the event itself."""
        with self._database.transaction() as sql:
            if not (addresses := sql.execute(sa.select(webhooks)).all()):
                return
            names = sa.select(checks.c.id, checks.c.submitter, checks.c.uploader)
            check, now = sql.execute(names.where(checks.c.key == check_key)).one(), time.time()
            row = {"check_key": check_key, "event": event, "at": now, "failures": 0}
            told = {"data": check._asdict() | dict(data)}
            for webhook in addresses:
                if event in webhook.events and webhook.submitter in (None, check.submitter):
                    own = {"webhook_key": webhook.key, "id": f"msg_{uuid.uuid4().hex}"}
                    own["due"] = now if webhook.enabled else None
                    sql.execute(deliveries.insert(), row | told | own)

    def lease(self, seconds: float, most: int, busy: Mapping[int, int]) -> list[Delivery]:
        """Take the messages that are due. They are due again if `settle` does not follow in time.

        Each webhook gets up to `most`, less those that `busy` says it is being sent already.
        """
        is_due = deliveries.c.due <= time.time()
        has_due = sa.exists().where(deliveries.c.webhook_key == webhooks.c.key, is_due)
        found = self._database.rows(sa.select(webhooks).where(has_due))
        if not (with_room := [webhook for webhook in found if busy.get(webhook.key, 0) < most]):
            return []
        taken = []
        with self._database.recording() as sql:
            for webhook in with_room:
                query = sa.select(deliveries, checks.c.verdict).join(checks)
                query = query.where(deliveries.c.webhook_key == webhook.key, is_due)
                query = query.order_by(deliveries.c.due).limit(most - busy.get(webhook.key, 0))
                taken += [_delivery(webhook, row) for row in sql.execute(query).all()]
            chosen = deliveries.update().where(deliveries.c.key.in_([one.key for one in taken]))
            sql.execute(chosen.values(due=time.time() + seconds))
        return taken

    def settle(self, delivery: Delivery, problem: str | None, *, is_gone: bool = False) -> None:
        """Record how a try ended. `is_gone` says that the address wants no more messages."""
        own, waits = deliveries.c.key == delivery.key, self._terms.retry_seconds
        with self._database.recording() as sql:
            if problem is None:
                sql.execute(deliveries.delete().where(own))
                return
            tries_left = waits[delivery.failures :]
            due = time.time() + tries_left[0] if tries_left else None
            failure = {"failures": delivery.failures + 1, "problem": problem}
            sql.execute(deliveries.update().where(own).values(failure))
            # If its webhook was disabled meanwhile, it has no time due, and must not get one.
            sql.execute(deliveries.update().where(own, deliveries.c.due > 0).values(due=due))
            live = webhooks.update().where(webhooks.c.key == delivery.webhook, webhooks.c.enabled)
            if is_gone and sql.execute(live.values(enabled=False)).rowcount:
                its = deliveries.update().where(deliveries.c.webhook_key == delivery.webhook)
                sql.execute(its.values(due=None))
                subject = {"webhook": delivery.webhook}
                audit.record(self._database, "webhook.disabled", subject, {}, SERVICE)


def _delivery(webhook: Any, row: Any) -> Delivery:
    # The verdict is not copied into the message, so that an erased item leaves no trace there.
    data = row.data | ({"verdict": row.verdict} if row.event == "check.done" else {})
    at = datetime.fromtimestamp(row.at, UTC).isoformat()
    body = {"type": row.event, "timestamp": at, "data": data}
    return Delivery(row.key, webhook.key, webhook.url, webhook.secret, row.id, row.failures, body)


def _host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_plain = url.isascii() and url.isprintable() and " " not in url
        if is_plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError:
        pass
    raise QueryError("a webhook's address is an http or https URL, in ASCII and without spaces.")
