"""Erasing an item from the records that outlive it: the audit trail, and the service's verdicts."""

from typing import Any

import sqlalchemy as sa

from vidmod.storage import audit
from vidmod.storage.database import Database
from vidmod.storage.review_schema import checks, mentions

ERASED = "(erased)"


def erase_traces(database: Database, bank: str, id: str | None = None) -> None:
    """Do it for one item, or for all of a bank's. Their matches keep their scores and times."""

    def cleaned(match: dict[str, Any]) -> dict[str, Any]:
        if match["bank"] != bank or id not in (None, match["item"]):
            return match
        blank = {"item": ERASED, "metadata": {}, "item_sha256": None}
        return match | blank | {"suppressed": match["suppressed"] and ERASED}

    audit.forget_items(database, bank, id)
    chosen = [mentions.c.bank == bank, *([] if id is None else [mentions.c.item == id])]
    with database.transaction() as sql:
        for key in sql.scalars(sa.select(mentions.c.check_key).where(*chosen).distinct()).all():
            if verdict := sql.scalar(sa.select(checks.c.verdict).where(checks.c.key == key)):
                verdict["matches"] = list(map(cleaned, verdict["matches"]))
                sql.execute(checks.update().where(checks.c.key == key).values(verdict=verdict))
        sql.execute(mentions.update().where(*chosen).values(item=None))
