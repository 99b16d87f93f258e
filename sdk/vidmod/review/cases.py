"""Reading cases: the queue, one case and its evidence. `deciding.py` changes them.

Opening a case or its evidence is recorded in the audit trail.
"""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import sqlalchemy as sa

from vidmod.results import Verdict
from vidmod.review.errors import NotFoundError
from vidmod.review.lessons import actions_for
from vidmod.review.records import (
    ActionName,
    Case,
    CaseKind,
    CaseState,
    CaseSummary,
    Dismissals,
    Outcome,
)
from vidmod.review.terms import Terms
from vidmod.review.tokens import Caller
from vidmod.storage import audit
from vidmod.storage.audit import AuditFilter
from vidmod.storage.database import Database
from vidmod.storage.media_folder import MediaFolder
from vidmod.storage.review_schema import cases, checks, decisions, mentions
from vidmod_core import QueryError

_VIEWING_SECONDS = 600  # A player asks for a file many times, which is all one viewing.
_MOST_NAMED, _MOST_HISTORY = 5, 200
_OF_CHECK = ("submitter", "uploader", "name", "submitted", "media", "media_until", "verdict")
_CASES = sa.select(cases, checks.c.id.label("check"), *checks.c[_OF_CHECK]).join(checks)


@dataclass(frozen=True)
class CaseFilter:
    states: tuple[CaseState, ...] = get_args(CaseState)
    kind: CaseKind | None = None
    outcome: Outcome | None = None
    bank: str | None = None
    item: str | None = None
    policy: str | None = None
    uploader: str | None = None
    check: str | None = None
    claim: Literal["mine", "free"] | None = None
    newest_first: bool = False
    after: int | None = None  # the last case of the page before


@dataclass(frozen=True)
class Evidence:
    verdict: Verdict
    upload: Path | None  # None once it has been deleted


class Cases:
    def __init__(self, database: Database, media: MediaFolder, terms: Terms) -> None:
        self._database, self._media, self._terms = database, media, terms

    def page(self, wanted: CaseFilter, caller: Caller, limit: int) -> list[CaseSummary]:
        with self._database.snapshot():
            keys = self.keys(wanted, caller, limit)
            rows = {
                row.key: row for row in self._database.rows(_CASES.where(cases.c.key.in_(keys)))
            }
        return [CaseSummary.model_validate(_summary(rows[key])) for key in keys]

    def keys(
        self, wanted: CaseFilter, caller: Caller, limit: int, *more: sa.ColumnElement[bool]
    ) -> list[int]:
        """Each state is read by itself, in its index's order, so that nothing need be sorted."""
        order = cases.c.key.desc() if wanted.newest_first else cases.c.key.asc()
        query = sa.select(cases.c.key).where(*_conditions(wanted, caller), *more).order_by(order)
        found = {
            row.key
            for state in set(wanted.states)
            for row in self._database.rows(query.where(cases.c.state == state).limit(limit))
        }
        return sorted(found, reverse=wanted.newest_first)[:limit]

    def counts(self) -> dict[CaseState, int]:
        query = sa.select(cases.c.state, sa.func.count()).group_by(cases.c.state)
        return dict.fromkeys(get_args(CaseState), 0) | dict(self._database.rows(query))

    def row(self, key: int) -> Any:
        """A case's columns, with those of its check."""
        if rows := self._database.rows(_CASES.where(cases.c.key == key)):
            return rows[0]
        raise NotFoundError(f"there is no case {key}.")

    def get(self, key: int, caller: Caller) -> Case:
        """A case, as this caller finds it. That is recorded as a viewing."""
        self._note_viewing(self.row(key).key, caller, "case")
        with self._database.snapshot():
            row, decided = self.row(key), self.decisions(key)
            history = audit.entries(self._database, AuditFilter(case=key), _MOST_HISTORY)
        rest = {
            "decisions": [decision._asdict() for decision in decided],
            "appeal": row.appealed and {"statement": row.appeal, "at": row.appealed},
            "has_media": self.upload_of(row) is not None,
            "barred": bar_to(row, caller),
            "actions": self.actions(row, caller),
            "history": history[::-1],
        }
        return Case.model_validate(_summary(row) | rest)

    def decisions(self, key: int) -> list[Any]:
        """A case's rows in that table, oldest first."""
        made = sa.select(decisions).where(decisions.c.case_key == key)
        return self._database.rows(made.order_by(decisions.c.version))

    def actions(self, row: Any, caller: Caller) -> list[ActionName]:
        return actions_for(row, caller, holder_of(row), self._terms.grace_seconds)

    def evidence(self, key: int, caller: Caller, what: str) -> Evidence:
        """What is needed to show a case. It records that the caller has viewed `what`."""
        row = self.row(key)
        if (upload := self.upload_of(row)) or what != "upload":
            self._note_viewing(key, caller, what)
        return Evidence(Verdict.model_validate(row.verdict), upload)

    def upload_of(self, row: Any) -> Path | None:
        return path if row.media and (path := self._media.uploads / row.media).is_file() else None

    def dismissals(self, since: float, limit: int) -> Dismissals:
        """Of the cases that were closed since then. An appeal's outcome counts, if there is one."""
        dismissed = sa.func.sum(sa.case((cases.c.outcome == "dismissed", 1), else_=0))
        counts = dismissed.label("dismissed"), sa.func.count().label("decided")
        joined = mentions.join(cases, cases.c.check_key == mentions.c.check_key)

        def most(*names: sa.ColumnElement[str]) -> list[Any]:
            query = sa.select(*names, *counts).select_from(joined).group_by(*names)
            query = query.where(mentions.c.flagged, names[-1].is_not(None), cases.c.closed >= since)
            query = query.having(dismissed > 0).order_by(dismissed.desc(), *names).limit(limit)
            return [row._asdict() for row in self._database.rows(query)]

        items, policies = most(mentions.c.bank, mentions.c.item), most(mentions.c.policy)
        return Dismissals(items=items, policies=policies)

    def _note_viewing(self, key: int, caller: Caller, what: str) -> None:
        def is_noted() -> bool:
            own = AuditFilter(case=key)
            return any(
                (seen.action, seen.actor, seen.details) == ("case.viewed", caller.name, details)
                and seen.at.timestamp() > time.time() - _VIEWING_SECONDS
                for seen in audit.entries(self._database, own, _MOST_HISTORY)
            )

        details = {"what": what}
        if not is_noted():
            with self._database.recording():
                if not is_noted():  # A browser asks for several parts at once.
                    audit.record(
                        self._database, "case.viewed", {"case": key}, details, caller.actor
                    )


def holder_of(row: Any) -> str | None:
    """Whose claim on the case is still good."""
    return str(row.claimed_by) if row.claimed_by and row.claimed_until > time.time() else None


def bar_to(row: Any, caller: Caller) -> str | None:
    """Why this caller may not decide the case."""
    if row.state == "closed":
        return "this case is closed."
    if row.closed_by == caller.name:
        return "you made the decision that is appealed, so another reviewer must hear the appeal."
    if row.state == "escalated" and caller.role != "admin":
        return "this case was escalated, so an admin must decide it."
    return None


def _conditions(wanted: CaseFilter, caller: Caller) -> list[sa.ColumnElement[bool]]:
    if wanted.item is not None and wanted.bank is None:
        raise QueryError("name the item's bank too.")

    def given(*pairs: tuple[sa.ColumnElement[str], str | None]) -> list[sa.ColumnElement[bool]]:
        return [column == value for column, value in pairs if value is not None]

    found = given((cases.c.kind, wanted.kind), (cases.c.outcome, wanted.outcome))
    flagging = sa.select(mentions.c.check_key).where(mentions.c.flagged)
    for of_checks, tests in (
        (flagging, given((mentions.c.bank, wanted.bank), (mentions.c.item, wanted.item))),
        (flagging, given((mentions.c.policy, wanted.policy))),
        (sa.select(checks.c.key), given((checks.c.uploader, wanted.uploader))),
        (sa.select(checks.c.key), given((checks.c.id, wanted.check))),
    ):
        if tests:
            found.append(cases.c.check_key.in_(of_checks.where(*tests)))
    if wanted.claim == "mine":
        found += [cases.c.claimed_by == caller.name, cases.c.claimed_until > time.time()]
    elif wanted.claim == "free":
        found.append(sa.func.coalesce(cases.c.claimed_until, 0) <= time.time())
    if wanted.after is not None:
        is_before, is_after = cases.c.key < wanted.after, cases.c.key > wanted.after
        found.append(is_before if wanted.newest_first else is_after)
    return found


def _summary(row: Any) -> dict[str, Any]:
    verdict, holder = row.verdict, holder_of(row)
    matches, labels = ([one for one in verdict[k] if one["flagged"]] for k in ("matches", "labels"))
    items = list(dict.fromkeys((match["bank"], match["item"]) for match in matches))
    own = {
        "id": row.key,
        "score": max((one["score"] for one in matches + labels), default=None),
        "seconds": verdict["seconds"],
        "error": verdict["error"],
        "items": [{"bank": bank, "item": item} for bank, item in items[:_MOST_NAMED]],
        "policies": list(dict.fromkeys(label["policy"] for label in labels))[:_MOST_NAMED],
        "claimed_by": holder,
        "claimed_until": holder and row.claimed_until,
    }
    return dict(row._asdict() | own)
