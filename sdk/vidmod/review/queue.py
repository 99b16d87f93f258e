"""Handing checks to workers, so that each finishes exactly once whatever dies.

A worker holds a lease on its checks, and renews it as it works. When a lease runs out, its checks
go back to the queue. A verdict is saved only under the lease that the check has now.
"""

import math
import time
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from vidmod.results import Verdict
from vidmod.review.terms import DAY, Terms
from vidmod.review.tokens import SERVICE
from vidmod.review.webhooks import Webhooks
from vidmod.storage import audit
from vidmod.storage.database import Database
from vidmod.storage.media_folder import MediaFolder
from vidmod.storage.review_schema import cases, checks, mentions
from vidmod.storage.traces import ERASED, without_erased

_MOST_TOGETHER, _MOST_BYTES_TOGETHER = 32, 8 << 20


@dataclass(frozen=True)
class Job:
    key: int
    submitter: str
    id: str
    name: str
    sha256: str
    path: Path
    submitted: float
    setbacks: int


@dataclass(frozen=True)
class Lease:
    name: str
    jobs: list[Job]


class Queue:
    def __init__(
        self, database: Database, media: MediaFolder, webhooks: Webhooks, terms: Terms
    ) -> None:
        self._database, self._media, self._webhooks, self._terms = database, media, webhooks, terms

    def lease(self, share: int = 1, *, takes_suspects: bool = True) -> Lease | None:
        """Take the next check, or several small ones, but no more than one part in `share`.

        A suspect is a check that has had a setback. It runs alone, and only one worker of a host
        should take suspects, so that a file which brings the host down blames no other for long.
        """
        query = sa.select(checks).where(checks.c.state == "queued", checks.c.due <= time.time())
        if not takes_suspects:
            query = query.where(checks.c.setbacks == 0)
        query = query.order_by(checks.c.due)
        if not self._database.rows(query.limit(1)):  # An idle worker takes no lock.
            return None
        with self._database.recording() as sql:
            waiting = sql.execute(query.limit(_MOST_TOGETHER * share)).all()
            if not (rows := _first_group(waiting[: math.ceil(len(waiting) / share)])):
                return None
            lease = Lease(uuid.uuid4().hex, list(map(self._job, rows)))
            taken = checks.update().where(checks.c.key.in_([row.key for row in rows]))
            sql.execute(taken.values(state="running", lease=lease.name, due=self._lease_end()))
        return lease

    def renew(self, leases: Collection[str]) -> None:
        """Renew these leases, and put the checks of those that have run out back in the queue."""
        running = checks.c.state == "running"
        has_lapsed = running & (checks.c.due < time.time())
        if leases or self._database.rows(sa.select(checks.c.key).where(has_lapsed).limit(1)):
            with self._database.recording() as sql:
                held = checks.update().where(running, checks.c.lease.in_(leases))
                sql.execute(held.values(due=self._lease_end()))
                sql.execute(_requeued(has_lapsed, is_setback=True, wait_seconds=0))

    def put_back(self, lease: Lease, *, is_setback: bool, wait_seconds: float = 0) -> None:
        """Return the unfinished checks of a lease to the end of the queue."""
        held = (checks.c.state == "running") & (checks.c.lease == lease.name)
        with self._database.recording() as sql:
            sql.execute(_requeued(held, is_setback, wait_seconds))

    def finish(self, lease: Lease, verdicts: Mapping[Job, Verdict]) -> list[Job]:
        """Save the verdicts, with their cases and their messages, in one commit.

        Returns the jobs that it finished, which leaves out those whose lease was lost.
        """
        with self._database.recording() as sql:
            done = [job for job in verdicts if self._finish(sql, lease, job, verdicts[job])]
        for job in (job for job in done if verdicts[job].status == "clear"):
            self._media.delete(job.path.name)
        return done

    def _finish(self, sql: sa.Connection, lease: Lease, job: Job, verdict: Verdict) -> bool:
        verdict = without_erased(self._database, verdict)
        verdict = verdict.model_copy(update={"id": job.id, "sha256": job.sha256})
        values = {"state": "done", "lease": None, "verdict": verdict.model_dump(mode="json")}
        is_clear, now = verdict.status == "clear", time.time()
        after = {"due": now + self._terms.keep_days * DAY, "media": None}
        held = checks.update().where(checks.c.key == job.key, checks.c.lease == lease.name)
        if not sql.execute(held.values(values | (after if is_clear else {"due": None}))).rowcount:
            return False
        if named := _mentions(job.key, verdict):
            sql.execute(mentions.insert(), named)
        case = None if is_clear else self._open_case(sql, job, verdict, now)
        self._webhooks.announce("check.done", job.key, {"case": case})
        return True

    def _open_case(self, sql: sa.Connection, job: Job, verdict: Verdict, now: float) -> int:
        is_copy = any(match.flagged for match in verdict.matches)
        kind = "error" if verdict.status == "error" else "match" if is_copy else "label"
        row = {"check_key": job.key, "kind": kind, "state": "open", "version": 1, "opened": now}
        key: Any = sql.execute(cases.insert(), row).inserted_primary_key
        audit.record(self._database, "case.opened", {"case": key[0]}, {"kind": kind}, SERVICE)
        return int(key[0])

    def _job(self, row: Any) -> Job:
        names = row.submitter, row.id, row.name, row.sha256
        return Job(row.key, *names, self._media.uploads / row.media, row.submitted, row.setbacks)

    def _lease_end(self) -> float:
        return time.time() + self._terms.lease_seconds


def _first_group(rows: Any) -> list[Any]:
    """The first check, and the small ones after it that can share its batches."""
    group, total = list[Any](), 0
    for row in rows:
        total += row.size
        if group and (group[0].setbacks or row.setbacks or total >= _MOST_BYTES_TOGETHER):
            break
        group.append(row)
    return group


def _requeued(chosen: sa.ColumnElement[bool], is_setback: bool, wait_seconds: float) -> sa.Update:
    setbacks, due = checks.c.setbacks + int(is_setback), time.time() + wait_seconds
    return (
        checks.update().where(chosen).values(state="queued", lease=None, setbacks=setbacks, due=due)
    )


def _mentions(check_key: int, verdict: Verdict) -> list[dict[str, Any]]:
    flagged: dict[tuple[str | None, ...], bool] = {}
    for name, flags in (
        *(
            ((match.bank, None if match.item == ERASED else match.item, None), match.flagged)
            for match in verdict.matches
        ),
        *(((None, None, label.policy), label.flagged) for label in verdict.labels),
    ):
        flagged[name] = flagged.get(name, False) or flags
    return [
        {"check_key": check_key, "bank": bank, "item": item, "policy": policy, "flagged": flags}
        for (bank, item, policy), flags in flagged.items()
    ]
