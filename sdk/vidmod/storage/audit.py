"""The audit trail: who changed, decided or viewed what. The database refuses to edit it.

An entry can never be erased, so it holds no secret, no path, no metadata and no policy's words.
"""

import getpass
import hmac
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from vidmod.results import Metadata, Result
from vidmod.storage.database import Database
from vidmod.storage.review_schema import audit, audit_items

Via = Literal["service", "local"]


class AuditEntry(Result):
    """One change, decision or viewing."""

    id: int
    at: datetime
    actor: str
    """A token's name, or the user who ran the command or program."""
    via: Via
    """Only the service verifies its actors. A local one is whoever could write to the store."""
    action: str
    subject: Metadata
    """What was acted on. The id of an item that has been erased is null."""
    details: Metadata
    case: int | None


@dataclass(frozen=True)
class Actor:
    name: str
    via: Via = "local"
    case: int | None = None  # the case from which they act


@dataclass(frozen=True)
class AuditFilter:
    actor: str | None = None
    action: str | None = None  # a whole action, or its first word
    case: int | None = None
    item: tuple[str, str] | None = None  # a bank and an id, even of an erased item
    after: int | None = None  # the id of the last entry of the page before


_actor: ContextVar[Actor | None] = ContextVar("actor", default=None)


@contextmanager
def acting_as(actor: Actor | str) -> Iterator[None]:
    """Name who makes this thread's changes within the block, for the audit trail.

    Without it, the trail names $VIDMOD_ACTOR, or else the user who runs the process.
    """
    before = _actor.set(Actor(actor) if isinstance(actor, str) else actor)
    try:
        yield
    finally:
        _actor.reset(before)


def record(
    database: Database,
    action: str,
    subject: Mapping[str, Any],
    details: Mapping[str, Any] | None = None,
    actor: Actor | None = None,
) -> None:
    """Add an entry in the open transaction, so that it is saved if and only if the change is."""
    actor, subject, digest = actor or _actor.get() or _local_user(), dict(subject), None
    with database.transaction() as sql:
        if "item" in subject:
            name = {"bank": subject["bank"], "item": subject.pop("item")}
            digest = _digest(_secret(database), **name)
            sql.execute(audit_items.delete().where(audit_items.c.digest == digest))
            sql.execute(audit_items.insert(), name | {"digest": digest})
        entry = {
            "at": time.time(),
            "actor": actor.name.encode(errors="replace").decode().replace("\0", "")[:200],
            "via": actor.via,
            "action": action,
            "subject": subject,
            "details": dict(details or {}),
            "item_digest": digest,
            "case_key": subject.get("case", actor.case),
        }
        sql.execute(audit.insert(), entry)


def forget_items(database: Database, bank: str, id: str | None) -> None:
    """Erase the id of one item, or those of a whole bank. Their entries stay."""
    chosen = audit_items.c.bank == bank
    if id is not None:
        chosen = audit_items.c.digest == _digest(_secret(database), bank, id)
    with database.transaction() as sql:
        sql.execute(audit_items.delete().where(chosen))


def entries(database: Database, wanted: AuditFilter, limit: int) -> list[AuditEntry]:
    """The newest entries that pass the filter, newest first."""
    secret = _secret(database)
    names = audit.outerjoin(audit_items, audit_items.c.digest == audit.c.item_digest)
    query = sa.select(audit, audit_items.c.item).select_from(names)
    for column, value in (
        (audit.c.actor, wanted.actor),
        (audit.c.case_key, wanted.case),
        (audit.c.item_digest, wanted.item and _digest(secret, *wanted.item)),
    ):
        if value is not None:
            query = query.where(column == value)
    if wanted.action:
        kind = audit.c.action.startswith(f"{wanted.action}.", autoescape=True)
        query = query.where(audit.c.action == wanted.action if "." in wanted.action else kind)
    if wanted.after is not None:
        query = query.where(audit.c.key < wanted.after)
    rows = database.rows(query.order_by(audit.c.key.desc()).limit(limit))
    return [_entry(row, secret) for row in rows]


def _entry(row: Any, secret: str) -> AuditEntry:
    subject = row.subject
    if row.item_digest:
        # The table of ids can be written to, so an id counts only if it has the entry's digest.
        is_true = row.item and _digest(secret, subject["bank"], row.item) == row.item_digest
        subject = subject | {"item": row.item if is_true else None}
    own = {"id": row.key, "case": row.case_key, "subject": subject}
    return AuditEntry.model_validate(row._asdict() | own)


def _secret(database: Database) -> str:
    return str(database.settings()["store_id"])


def _digest(secret: str, bank: str, item: str) -> str:
    return hmac.digest(secret.encode(), json.dumps(["audit", bank, item]).encode(), "sha256").hex()


def _local_user() -> Actor:
    try:
        return Actor(os.environ.get("VIDMOD_ACTOR") or getpass.getuser())
    except (KeyError, OSError):  # A container's user may have no name.
        return Actor(f"user {os.getuid()}")
