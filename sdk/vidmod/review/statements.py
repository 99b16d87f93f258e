"""A decision as a statement of reasons, in the fields of the EU's DSA Transparency Database."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from vidmod.results import Result, Verdict
from vidmod.review.cases import Cases
from vidmod.review.errors import ConflictError
from vidmod.review.tokens import Caller
from vidmod.storage import audit
from vidmod.storage.database import Database
from vidmod_core import QueryError

# The countries of the European Economic Area.
_EEA = [
    *("AT", "BE", "BG", "CY", "CZ", "DE", "DK", "EE", "ES", "FI", "FR", "GR", "HR", "HU", "IE"),
    *("IS", "IT", "LI", "LT", "LU", "LV", "MT", "NL", "NO", "PL", "PT", "RO", "SE", "SI", "SK"),
]
Visibility = Literal[
    "DECISION_VISIBILITY_CONTENT_REMOVED",
    "DECISION_VISIBILITY_CONTENT_DISABLED",
    "DECISION_VISIBILITY_CONTENT_DEMOTED",
    "DECISION_VISIBILITY_CONTENT_AGE_RESTRICTED",
    "DECISION_VISIBILITY_CONTENT_INTERACTION_RESTRICTED",
    "DECISION_VISIBILITY_CONTENT_LABELLED",
]
_MOST_FACTS = 20


class Grounds(Result):
    """What only the platform knows of a decision."""

    model_config = ConfigDict(defer_build=False, extra="forbid")

    ground: Literal["terms", "illegal"] = "terms"
    """Whether the upload breaks the platform's terms, or the law."""
    rule: str | None = Field(default=None, min_length=1, max_length=500)
    """The clause of the terms, or the law."""
    category: str | None = Field(default=None, pattern=r"^STATEMENT_CATEGORY_[A-Z_]{1,100}$")
    """By default, intellectual property for a rights catalogue, and else another violation."""
    visibility: Visibility = "DECISION_VISIBILITY_CONTENT_REMOVED"
    content: Literal["video", "image", "audio"] | None = None
    """By default an image if it has no length, and else a video."""
    country: list[Annotated[str, Field(pattern=f"^({'|'.join(_EEA)})$")]] = Field(default=_EEA)
    """Where the decision applies. It may be repeated. By default, all of the EEA."""


def statement_of(
    database: Database, cases: Cases, key: int, caller: Caller, grounds: Grounds
) -> dict[str, Any]:
    """It names no uploader, reviewer, file or item, since the database forbids personal data."""
    if grounds.ground == "illegal" and not grounds.rule:
        raise QueryError("for illegal content, give the law that it breaks as `rule`.")
    with database.recording():
        if (row := cases.row(key)).outcome != "confirmed":
            raise ConflictError("only a confirmed case has a statement of reasons.")
        confirmed = [one for one in cases.decisions(key) if one.decision == "confirm"]
        audit.record(database, "case.exported", {"case": key}, {}, caller.actor)
    verdict, kind = Verdict.model_validate(row.verdict), "illegal"
    rule = {"illegal_content_legal_ground": grounds.rule}
    if grounds.ground == "terms":
        kind = "incompatible"
        rule = {"incompatible_content_ground": grounds.rule or "The terms of service"}
    is_rights = any(match.flagged and match.purpose == "rights" for match in verdict.matches)
    usual = "INTELLECTUAL_PROPERTY_INFRINGEMENTS" if is_rights else "OTHER_VIOLATION_TC"
    content = grounds.content or ("video" if verdict.seconds or verdict.error else "image")
    # Cases of two stores have the same numbers, but were not opened in the same microsecond.
    mark = hashlib.sha256(repr(row.opened).encode()).hexdigest()[:12]
    return {
        "decision_visibility": [grounds.visibility],
        "decision_ground": f"DECISION_GROUND_{kind.upper()}_CONTENT",
        **rule,
        f"{kind}_content_explanation": confirmed[-1].reason,
        "decision_facts": _facts(verdict, was_appealed=bool(row.appealed)),
        "content_type": [f"CONTENT_TYPE_{content.upper()}"],
        "category": grounds.category or f"STATEMENT_CATEGORY_{usual}",
        "territorial_scope": grounds.country,
        "content_date": _date(row.submitted),
        "application_date": _date(confirmed[0].at),
        "source_type": "SOURCE_VOLUNTARY",
        "automated_detection": "No" if row.kind == "error" and not _flags(verdict) else "Yes",
        "automated_decision": "AUTOMATED_DECISION_NOT_AUTOMATED",
        "puid": f"vidmod-{key}-{mark}",
    }


def _flags(verdict: Verdict) -> list[str]:
    lists = {"rights": "a catalogue of protected works"}
    return [
        f"From {match.query_start:.1f} to {match.query_end:.1f} s it matches an item in "
        f"{lists.get(match.purpose, 'a list of prohibited content')}."
        for match in verdict.matches
        if match.flagged
    ] + [
        f'From {label.start:.1f} to {label.end:.1f} s it breaks the policy "{label.policy[:100]}".'
        for label in verdict.labels
        if label.flagged
    ]


def _facts(verdict: Verdict, *, was_appealed: bool) -> str:
    flags = _flags(verdict)
    found = "flagged the upload" if flags else "of the upload could not be completed"
    sentences = [f"An automatic check {found}.", *flags[:_MOST_FACTS]]
    sentences.append("A person reviewed it and made the decision.")
    if was_appealed:
        sentences.append("Another person heard an appeal, and confirmed the decision.")
    return " ".join(sentences)


def _date(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).date().isoformat()
