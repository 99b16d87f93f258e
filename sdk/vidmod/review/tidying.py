"""Deleting the media and the checks whose time is over, and what a killed process left behind."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import sqlalchemy as sa

from vidmod.review.tokens import SERVICE
from vidmod.storage import audit
from vidmod.storage.database import Database
from vidmod.storage.media_folder import MediaFolder
from vidmod.storage.review_schema import cases, checks, deliveries

_AT_A_TIME = 500  # so that no other writer waits for long
_STRAY_SECONDS = 600  # A request that is under way touches its file more often than this.


def expire(database: Database, media: MediaFolder) -> None:
    """Delete what is due. A file goes after its row, so no row names a file that is gone."""
    while _expire_media(database, media) + _forget_checks(database):
        pass


def delete_strays(database: Database, media: MediaFolder) -> None:
    """Delete the files that nothing in the catalog names."""
    # The files are listed first: one that is old by now has had its row for a while, or never will.
    if old := {path.name for path in _older(media.uploads.iterdir(), _STRAY_SECONDS)}:
        named = database.rows(sa.select(checks.c.media).where(checks.c.media.is_not(None)))
        for name in old - {row.media for row in named}:
            media.delete(name)
    media.erase_unused(database)


def _expire_media(database: Database, media: MediaFolder) -> int:
    due = sa.select(checks.c.key, checks.c.media, cases.c.key.label("case")).join(cases)
    due = due.where(checks.c.media_until <= time.time()).limit(_AT_A_TIME)
    if not database.rows(due):
        return 0
    with database.recording() as sql:
        rows = sql.execute(due).all()
        chosen = checks.update().where(checks.c.key.in_([row.key for row in rows]))
        sql.execute(chosen.values(media=None, media_until=None))
        for row in rows:
            audit.record(database, "case.media_deleted", {"case": row.case}, {}, SERVICE)
    for row in rows:
        media.delete(row.media)
    return len(rows)


def _forget_checks(database: Database) -> int:
    """A check whose message has not been delivered stays, since the message holds its verdict."""
    is_told = ~sa.exists().where(deliveries.c.check_key == checks.c.key)
    due = sa.select(checks.c.key).where(checks.c.state == "done", checks.c.due <= time.time())
    if keys := [row.key for row in database.rows(due.where(is_told).limit(_AT_A_TIME))]:
        with database.recording() as sql:
            sql.execute(checks.delete().where(checks.c.key.in_(keys)))
    return len(keys)


def _older(paths: Iterable[Path], seconds: float) -> Iterator[Path]:
    for path in list(paths):
        try:
            is_old = time.time() - path.stat().st_mtime > seconds
        except FileNotFoundError:
            continue
        if is_old:
            yield path
