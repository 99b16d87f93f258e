"""Erasing a case's upload, and what it tells of people, before its time."""

from vidmod.review.cases import Cases
from vidmod.review.tokens import Caller
from vidmod.storage import audit
from vidmod.storage.database import Database
from vidmod.storage.media_folder import MediaFolder
from vidmod.storage.review_schema import cases, checks, deliveries
from vidmod.storage.traces import ERASED


def erase_upload(
    database: Database, media: MediaFolder, reader: Cases, key: int, caller: Caller
) -> None:
    """The case stays, with the submitter's id for it, its scores and its decisions."""
    with database.recording() as sql:
        row = reader.row(key)
        labels = [label | {"text": label["text"] and ERASED} for label in row.verdict["labels"]]
        verdict = row.verdict | {"query": ERASED, "labels": labels}
        blank = dict.fromkeys(("uploader", "media", "media_until")) | {"name": ERASED}
        own = checks.update().where(checks.c.key == row.check_key)
        sql.execute(own.values(verdict=verdict, **blank))
        sql.execute(cases.update().where(cases.c.key == key).values(appeal=row.appeal and ERASED))
        for message in sql.execute(deliveries.select().filter_by(check_key=row.check_key)).all():
            waiting = deliveries.update().where(deliveries.c.key == message.key)
            sql.execute(waiting.values(data=message.data | {"uploader": None}))
        audit.record(database, "case.erased", {"case": key}, {}, caller.actor)
    if row.media:
        media.delete(row.media)
    database.erase_deleted()
