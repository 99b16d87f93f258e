"""Erasing an item from the records that outlive it: the audit trail, and the service's verdicts."""

from typing import Any

import sqlalchemy as sa

from vidmod.results import Verdict
from vidmod.storage import audit
from vidmod.storage.database import Database
from vidmod.storage.review_schema import checks, mentions
from vidmod.storage.schema import banks, items

ERASED = "(erased)"
_BLANK: dict[str, Any] = {"item": ERASED, "metadata": {}, "item_sha256": None}


def erase_traces(database: Database, bank: str, id: str | None = None) -> None:
    """Do it for one item, or for all of a bank's. Their matches keep their scores and times."""
    audit.forget_items(database, bank, id)
    chosen = [mentions.c.bank == bank, *([] if id is None else [mentions.c.item == id])]
    with database.recording() as sql:
        for key in sql.scalars(sa.select(mentions.c.check_key).where(*chosen).distinct()).all():
            if verdict := sql.scalar(sa.select(checks.c.verdict).where(checks.c.key == key)):
                for match in verdict["matches"]:
                    if match["bank"] == bank and id in (None, match["item"]):
                        match |= _blanks(match["suppressed"])
                sql.execute(checks.update().where(checks.c.key == key).values(verdict=verdict))
        sql.execute(mentions.update().where(*chosen).values(item=None))


def without_erased(database: Database, verdict: Verdict) -> Verdict:
    """A new verdict, less the items that were erased while it was being made."""
    held = sa.select(items.c.key).join(banks)
    matches = [
        match
        if database.rows(held.where(banks.c.name == match.bank, items.c.id == match.item))
        else match.model_copy(update=_blanks(match.suppressed))
        for match in verdict.matches
    ]
    return verdict.model_copy(update={"matches": matches})


def _blanks(suppressed: str | None) -> dict[str, Any]:
    return _BLANK | {"suppressed": suppressed and ERASED}
