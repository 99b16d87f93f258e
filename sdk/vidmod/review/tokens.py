"""Who may call the service. Only digests of secrets are stored."""

import hashlib
import re
import secrets
import time
from datetime import UTC, datetime
from typing import Literal, get_args

import sqlalchemy as sa

from vidmod.results import Result
from vidmod.review.errors import ConflictError, NotFoundError
from vidmod.storage import audit
from vidmod.storage.audit import Actor
from vidmod.storage.database import Database
from vidmod.storage.review_schema import sessions, tokens
from vidmod_core import QueryError
from vidmod_core.errors import suggest

Role = Literal["submit", "review", "admin"]
SERVICE = Actor("vidmod", "service")  # who does what nobody asked for, such as opening a case
_SESSION_PREFIX = "vidmod-session_"


class Token(Result):
    name: str
    role: Role
    added: datetime


class Caller(Result):
    name: str
    role: Role

    @property
    def actor(self) -> Actor:
        return Actor(self.name, "service")


class Session(Caller):
    """A browser's sign-in."""

    key: str
    """It stands in for the token until it expires."""
    expires: datetime


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str, role: Role) -> str:
        """Returns the secret, which cannot be read again.

        Checks and decisions belong to a name, so a new token of a revoked name takes them over.
        """
        if not re.fullmatch(r"\w[\w.@+-]{0,99}", name) or name == SERVICE.name:
            raise QueryError(
                "a token's name has up to 100 letters, digits and the signs _ . @ + -, "
                f'and is not "{SERVICE.name}".'
            )
        if role not in get_args(Role):
            raise QueryError(f'there is no role "{role}" ({suggest(role, get_args(Role))}).')
        secret = _new_secret("vidmod_")
        with self._database.recording() as sql:
            if sql.scalar(sa.select(tokens.c.name).where(tokens.c.name == name)):
                raise ConflictError(f'there is a token named "{name}". Revoke it to replace it.')
            row = {"name": name, "role": role, "digest": _digest(secret), "added": time.time()}
            sql.execute(tokens.insert(), row)
            audit.record(self._database, "token.added", {"token": name}, {"role": role})
        return secret

    def all(self) -> list[Token]:
        rows = self._database.rows(sa.select(tokens).order_by(tokens.c.name))
        return [Token.model_validate(row._asdict()) for row in rows]

    def revoke(self, name: str) -> None:
        """The token and its sessions stop working at once, on every host."""
        with self._database.recording() as sql:
            if name not in (known := [token.name for token in self.all()]):
                raise NotFoundError(f'no token named "{name}" ({suggest(name, known)}).')
            sql.execute(tokens.delete().where(tokens.c.name == name))
            audit.record(self._database, "token.revoked", {"token": name})

    def holder_of(self, secret: str) -> Caller | None:
        """Whose token or session key this is."""
        if not secret.startswith(_SESSION_PREFIX):
            return self._holder(tokens.c.digest == _digest(secret))
        is_live = sessions.c.digest == _digest(secret), sessions.c.expires > time.time()
        return self._holder(tokens.c.name.in_(sa.select(sessions.c.token).where(*is_live)))

    def open_session(self, secret: str, seconds: float) -> Session:
        """Only a token opens one, or else a stolen session could be renewed for ever."""
        key, expires = _new_secret(_SESSION_PREFIX), time.time() + seconds
        with self._database.recording() as sql:
            if not (caller := self._holder(tokens.c.digest == _digest(secret))):
                raise ConflictError("sign in with a token, not with the key of a session.")
            sql.execute(sessions.delete().where(sessions.c.expires < time.time()))
            row = {"digest": _digest(key), "token": caller.name, "expires": expires}
            sql.execute(sessions.insert(), row)
            audit.record(self._database, "session.opened", {"token": caller.name}, {}, caller.actor)
        return Session(**dict(caller), key=key, expires=datetime.fromtimestamp(expires, UTC))

    def close_session(self, key: str, caller: Caller) -> None:
        with self._database.recording() as sql:
            if sql.execute(sessions.delete().where(sessions.c.digest == _digest(key))).rowcount:
                subject = {"token": caller.name}
                audit.record(self._database, "session.closed", subject, {}, caller.actor)

    def _holder(self, condition: sa.ColumnElement[bool]) -> Caller | None:
        rows = self._database.rows(sa.select(tokens.c.name, tokens.c.role).where(condition))
        return Caller(name=rows[0].name, role=rows[0].role) if rows else None


def _new_secret(prefix: str) -> str:
    return prefix + secrets.token_urlsafe(32)


def _digest(secret: str) -> str:
    """A secret has 256 random bits, so it needs no salt and no slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
