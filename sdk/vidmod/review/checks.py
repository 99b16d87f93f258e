"""The checks that callers have submitted. `queue.py` hands them to workers."""

import time
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from vidmod.review.errors import BusyError, ConflictError, NotFoundError
from vidmod.review.records import Check, CheckState
from vidmod.storage.database import Database
from vidmod.storage.review_schema import cases, checks, decisions

_CASE_FIELDS = (cases.c.key, cases.c.state, cases.c.outcome, cases.c.appeal_until)
_CLOSING = (decisions.c.case_key == cases.c.key) & (decisions.c.version == cases.c.version - 1)
_CHECKS = (
    sa.select(checks, *(c.label(f"case_{c.name}") for c in _CASE_FIELDS), decisions.c.reason)
    .select_from(checks.outerjoin(cases))
    .outerjoin(decisions, _CLOSING & (cases.c.state == "closed"))
)
_ONE = _CHECKS.where(checks.c.submitter == sa.bindparam("by"), checks.c.id == sa.bindparam("of"))


@dataclass(frozen=True)
class Submission:
    submitter: str
    id: str
    uploader: str | None
    name: str
    sha256: str
    size: int
    media: str  # the name of its file among the uploads, which must be safely on disk


class Checks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def submit(self, new: Submission, most_queued: int) -> tuple[Check, bool]:
        """Returns the check, and whether it is new. One that is not has no need of the new file."""
        with self._database.recording() as sql:
            old = sql.execute(_ONE, {"by": new.submitter, "of": new.id}).first()
            if old and old.sha256 != new.sha256:
                raise ConflictError(
                    f'you have sent another file as "{new.id}". Give this one an id of its own.'
                )
            if old and old.uploader and new.uploader not in (None, old.uploader):
                raise ConflictError(f'you have sent "{new.id}" with another uploader.')
            if not old:
                self.require_room(new.submitter, most_queued)
                now = time.time()
                start = {"state": "queued", "submitted": now, "due": now, "setbacks": 0}
                sql.execute(checks.insert(), asdict(new) | start)
            return self.get(new.submitter, new.id), not old

    def require_room(self, submitter: str, most_queued: int) -> None:
        """Each submitter has the limit to itself, so that none can shut the others out."""
        if self.count("queued") < most_queued:  # This count needs only an index.
            return
        own = sa.select(sa.func.count()).select_from(checks)
        own = own.where(checks.c.state == "queued", checks.c.submitter == submitter)
        if self._database.rows(own)[0][0] >= most_queued:
            raise BusyError(f"{most_queued:,} of your checks are waiting, which is the limit.")

    def get(self, submitter: str, id: str) -> Check:
        if rows := self._database.rows(_ONE, {"by": submitter, "of": id}):
            return _check(rows[0])
        raise NotFoundError(f'you have no check with the id "{id}".')

    def page(
        self, submitter: str, state: CheckState | None, after: int | None, limit: int
    ) -> list[tuple[int, Check]]:
        """A submitter's checks, newest first, each with the number to pass as `after`."""
        query = _CHECKS.where(checks.c.submitter == submitter)
        if state:
            query = query.where(checks.c.state == state)
        if after is not None:
            query = query.where(checks.c.key < after)
        rows = self._database.rows(query.order_by(checks.c.key.desc()).limit(limit))
        return [(row.key, _check(row)) for row in rows]

    def count(self, state: CheckState) -> int:
        query = sa.select(sa.func.count()).where(checks.c.state == state)
        return int(self._database.rows(query)[0][0])

    def longest_wait_seconds(self) -> float:
        query = sa.select(sa.func.min(checks.c.due)).where(checks.c.state == "queued")
        due = self._database.rows(query)[0][0]
        return max(0.0, time.time() - due) if due else 0.0


def _check(row: Any) -> Check:
    case = row.case_key and {
        "id": row.case_key,
        "state": row.case_state,
        "outcome": row.case_outcome,
        "reason": row.reason,
        "appeal_until": row.case_appeal_until,
    }
    return Check.model_validate(row._asdict() | {"case": case})
