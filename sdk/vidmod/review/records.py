"""What the service answers about checks and cases."""

from datetime import datetime
from typing import Literal

from vidmod.results import Result, Verdict
from vidmod.storage.audit import AuditEntry

CheckState = Literal["queued", "running", "done"]
CaseState = Literal["open", "escalated", "appealed", "closed"]
CaseKind = Literal["match", "label", "error"]
Outcome = Literal["confirmed", "dismissed"]
Choice = Literal["confirm", "dismiss", "escalate"]
ActionName = Literal["bank", "allow", "exclude", "example", "counter_example"]


class CaseStatus(Result):
    """What a submitter is told of the review of its upload."""

    id: int
    state: CaseState
    outcome: Outcome | None
    """Null until the case is closed, and again while an appeal is open."""
    reason: str | None
    """The reviewer's reason for the outcome."""
    appeal_until: datetime | None
    """Null unless the outcome can be appealed."""


class Check(Result):
    """An upload that was sent to be checked."""

    id: str
    state: CheckState
    verdict: Verdict | None
    """What `vidmod check --json` prints. Null until the state is "done"."""
    case: CaseStatus | None
    """Every verdict that is not clear opens a case."""
    uploader: str | None
    submitted: datetime


class ItemName(Result):
    bank: str
    item: str


class CaseSummary(Result):
    """A line of the queue."""

    id: int
    state: CaseState
    outcome: Outcome | None
    kind: CaseKind
    """Why it needs review: it copies an item, breaks a policy, or could not be checked."""
    version: int
    """Each decision, appeal and reopening raises it."""
    check: str
    """The submitter's id for the upload."""
    submitter: str
    uploader: str | None
    name: str
    """The name of the upload's file."""
    score: float | None
    seconds: float
    error: str | None
    items: list[ItemName]
    """The first five items that flagged it."""
    policies: list[str]
    """The first five policies that flagged it."""
    opened: datetime
    closed: datetime | None
    claimed_by: str | None
    claimed_until: datetime | None


class Decision(Result):
    decision: Choice
    reason: str
    reviewer: str
    at: datetime
    on_appeal: bool


class Appeal(Result):
    statement: str
    at: datetime


class Case(CaseSummary):
    """All that is known of a case, and what the caller may do with it."""

    verdict: Verdict
    decisions: list[Decision]
    appeal: Appeal | None
    appeal_until: datetime | None
    has_media: bool
    media_until: datetime | None
    """When the upload will be deleted. Null while the case is not closed."""
    barred: str | None
    """Why the caller may not decide it, whoever has claimed it."""
    actions: list[ActionName]
    """What the caller may teach the store from it."""
    history: list[AuditEntry]
    """Its last 200 entries in the audit trail, oldest first."""


class DismissedItem(ItemName):
    dismissed: int
    decided: int


class DismissedPolicy(Result):
    policy: str
    dismissed: int
    decided: int


class Dismissals(Result):
    """The items and policies whose cases were dismissed most often, and how many were closed."""

    items: list[DismissedItem]
    policies: list[DismissedPolicy]
