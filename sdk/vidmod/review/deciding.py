"""Claims, decisions and appeals. Each is one commit, with its audit entry and its messages."""

import time
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, get_args

import sqlalchemy as sa

from vidmod.review import lessons
from vidmod.review.cases import CaseFilter, Cases, bar_to, holder_of
from vidmod.review.checks import Checks
from vidmod.review.errors import ConflictError
from vidmod.review.records import Choice
from vidmod.review.terms import DAY, Terms
from vidmod.review.tokens import Caller, Tokens
from vidmod.review.webhooks import EventName, Webhooks
from vidmod.storage import audit
from vidmod.storage.catalog import Catalog, is_storable
from vidmod.storage.review_schema import cases, checks, decisions
from vidmod_core import QueryError

FEWEST_CHARACTERS, MOST_REASON_CHARACTERS, MOST_APPEAL_CHARACTERS = 3, 2000, 10_000
_DONE = {"confirm": "confirmed", "dismiss": "dismissed", "escalate": "escalated"}
_UNCLAIMED = {"claimed_by": None, "claimed_until": None}


class Deciding:
    def __init__(self, catalog: Catalog, cases: Cases, webhooks: Webhooks, terms: Terms) -> None:
        self._catalog, self._database = catalog, catalog.database
        self._cases, self._webhooks, self._terms = cases, webhooks, terms

    def claim_next(self, wanted: CaseFilter, caller: Caller) -> int | None:
        """Claim the oldest case that the caller may decide, or renew one that they hold."""
        theirs = {"open", "appealed", *(["escalated"] if caller.role == "admin" else [])}
        wanted = replace(wanted, states=tuple(state for state in wanted.states if state in theirs))
        is_unbiased = cases.c.closed_by.is_distinct_from(caller.name)
        with self._database.recording():
            for choice in (replace(wanted, claim="mine"), replace(wanted, claim="free")):
                for key in self._cases.keys(choice, caller, 1, is_unbiased):
                    self.claim(key, caller)
                    return key
        return None

    def claim(self, key: int, caller: Caller) -> None:
        """Keep others from deciding the case for a while. Claiming it again renews that."""
        with self._database.recording():
            row = self._cases.row(key)
            _check_may_decide(row, caller)
            until = time.time() + self._terms.claim_seconds
            self._update(row, {"claimed_by": caller.name, "claimed_until": until})
            if holder_of(row) != caller.name:
                self._record("claimed", row, caller)

    def release(self, key: int, caller: Caller, *, force: bool = False) -> None:
        """Give up a claim. With `force`, an admin ends anyone's."""
        with self._database.recording():
            if holder := holder_of(row := self._cases.row(key)):
                if holder != caller.name and not (force and caller.role == "admin"):
                    raise ConflictError(f"{holder} has claimed this case, not you.")
                self._update(row, _UNCLAIMED)
                self._record("released", row, caller)

    def decide(self, key: int, caller: Caller, choice: Choice, reason: str, version: int) -> None:
        """`version` is that of the case as the caller saw it. Repeating a decision is harmless."""
        if choice not in get_args(Choice):
            raise QueryError(f"the decision must be one of {', '.join(get_args(Choice))}.")
        reason = _checked(reason, "reason", MOST_REASON_CHARACTERS)
        said = {"version": version, "decision": choice, "reason": reason, "reviewer": caller.name}
        # Only a decision that disables an item changes the banks, and with them the revision.
        undoes = choice != "escalate" and lessons.items_against(self._catalog, key, _DONE[choice])
        writing = self._database.writing() if undoes else nullcontext()
        with writing, self._database.recording() as sql:
            row, now = self._cases.row(key), time.time()
            if sql.execute(sa.select(decisions).filter_by(case_key=key, **said)).first():
                return
            if version != row.version:
                raise ConflictError("this case has changed since you opened it. Look at it again.")
            _check_may_decide(row, caller)
            if choice == "escalate":
                self._check_may_escalate(row)
            on_appeal = row.appealed is not None
            sql.execute(
                decisions.insert().values(case_key=key, at=now, on_appeal=on_appeal, **said)
            )
            self._update(row, _UNCLAIMED | {"version": version + 1, "state": "escalated"})
            if choice != "escalate":
                self._close(row, caller, _DONE[choice], reason, now)
            self._record(_DONE[choice], row, caller, reason=reason, on_appeal=on_appeal)
            if undoes:
                lessons.undo(self._catalog, key, _DONE[choice], caller)

    def appeal(self, check_id: str, caller: Caller, statement: str) -> None:
        """Reopen the case of one of the caller's checks. A repeat of an appeal does nothing."""
        statement = _checked(statement, "statement", MOST_APPEAL_CHARACTERS)
        with self._database.recording():
            if not (case := Checks(self._database).get(caller.name, check_id).case):
                raise ConflictError("this check has no case, so there is nothing to appeal.")
            row, now = self._cases.row(case.id), time.time()
            if row.appeal == statement:
                return
            if row.appealed:
                raise ConflictError("this case has been appealed already, and can be only once.")
            if row.outcome != "confirmed":
                raise ConflictError("only a case that a reviewer has confirmed can be appealed.")
            if now >= row.appeal_until:
                raise ConflictError("the time in which this case could be appealed is over.")
            self._open_again(row, {"state": "appealed", "appealed": now, "appeal": statement})
            self._record("appealed", row, caller)

    def reopen(self, key: int, caller: Caller, reason: str, version: int) -> None:
        """Withdraw a mistaken outcome. If it was an appeal's, the appeal is heard again."""
        reason = _checked(reason, "reason", MOST_REASON_CHARACTERS)
        with self._database.recording():
            if ((row := self._cases.row(key)).state, row.version) != ("closed", version):
                raise ConflictError("this case is not closed, or has changed. Look at it again.")
            values = {"state": "open", "closed_by": None}
            if row.appealed:
                appealed = [one for one in self._cases.decisions(key) if not one.on_appeal][-1]
                values = {"state": "appealed", "closed_by": appealed.reviewer}
            self._open_again(row, values)
            self._announce("case.reopened", row, None, reason)
            self._record("reopened", row, caller, reason=reason)

    def _open_again(self, row: Any, values: dict[str, Any]) -> None:
        undecided = dict.fromkeys(("outcome", "closed", "appeal_until"))
        self._update(row, undecided | values | {"version": row.version + 1})
        self._keep_media(row, None)

    def _check_may_escalate(self, row: Any) -> None:
        if row.state == "escalated":
            raise ConflictError("this case is escalated already. Confirm it or dismiss it.")
        admins = {token.name for token in Tokens(self._database).all() if token.role == "admin"}
        if admins == {row.closed_by}:
            raise ConflictError(
                "the only admin made the decision that is appealed, so nobody could hear it. "
                "Decide it, or leave it to another reviewer."
            )

    def _close(self, row: Any, caller: Caller, outcome: str, reason: str, now: float) -> None:
        can_appeal = outcome == "confirmed" and not row.appealed
        appeal_until = now + self._terms.appeal_days * DAY if can_appeal else None
        closing = {"state": "closed", "outcome": outcome, "closed": now, "closed_by": caller.name}
        self._update(row, closing | {"appeal_until": appeal_until})
        self._keep_media(row, max(appeal_until or 0, now + self._terms.grace_seconds))
        event: EventName = "appeal.decided" if row.appealed else "case.decided"
        self._announce(event, row, outcome, reason)

    def _announce(self, event: EventName, row: Any, outcome: str | None, reason: str) -> None:
        told = {"case": row.key, "version": row.version + 1, "outcome": outcome, "reason": reason}
        self._webhooks.announce(event, row.check_key, told)

    def _update(self, row: Any, values: dict[str, Any]) -> None:
        with self._database.transaction() as sql:
            sql.execute(cases.update().where(cases.c.key == row.key).values(values))

    def _keep_media(self, row: Any, until: float | None) -> None:
        own = checks.update().where(checks.c.key == row.check_key, checks.c.media.is_not(None))
        with self._database.transaction() as sql:
            sql.execute(own.values(media_until=until))

    def _record(self, action: str, row: Any, caller: Caller, **details: Any) -> None:
        audit.record(self._database, f"case.{action}", {"case": row.key}, details, caller.actor)


def _check_may_decide(row: Any, caller: Caller) -> None:
    if bar := bar_to(row, caller):
        raise ConflictError(bar)
    if (holder := holder_of(row)) not in (None, caller.name):
        raise ConflictError(f"{holder} has claimed this case.")


def _checked(text: str, noun: str, most: int) -> str:
    letters = sum(character.isalnum() for character in text)
    if not (letters and is_storable(text) and FEWEST_CHARACTERS <= len(text.strip()) <= most):
        raise QueryError(f"give a {noun} in words, of {FEWEST_CHARACTERS} to {most:,} characters.")
    return text.strip()
