"""What a reviewer can teach the store from a case."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter
from pydantic import Field

from vidmod.matching.scope import FLAGGING
from vidmod.policies.setting import Excerpt
from vidmod.results import Verdict
from vidmod.review.errors import ConflictError, GoneError
from vidmod.review.records import Case
from vidmod.service.access import Reviewer, Running
from vidmod.service.routes.banks import find_item
from vidmod.service.routes.common import Body, KeepFile, KeyInPath, Name, Number, Seconds, Text
from vidmod.service.routes.policies import add_example, find_policy
from vidmod.service.state import Service
from vidmod.service.uploads import source_of
from vidmod.storage.audit import acting_as
from vidmod_core import Medium, QueryError

router = APIRouter(prefix="/v1/cases", tags=["cases"])

_MARGIN_SECONDS = 2.0  # A match may stop a little short of the stretch that was copied.


class BankAction(Body):
    """Put the upload in a blocklist or rights catalogue, or in an allow-list."""

    action: Literal["bank", "allow"]
    bank: Name | None = None
    """By default "default" to bank it, and "allowed" to allow it. A new one is made."""
    id: Name | None = None
    """By default "case-" and the case's number."""
    keep_file: KeepFile = False


class ExcludeAction(Body):
    """Let the stretch of an item that the upload matched flag nothing."""

    action: Literal["exclude"]
    match: Number = 0
    """Its place among the verdict's matches, from 0."""
    start: Seconds | None = None
    """In the item's seconds, if not those of the match."""
    end: Seconds | None = None
    reason: Text = ""


class ExampleAction(Body):
    """Make some seconds of the upload an example of a policy, or a counter-example."""

    action: Literal["example", "counter_example"]
    policy: Name
    start: Seconds = 0
    end: Seconds | None = None
    keep_file: KeepFile = False


Action = Annotated[BankAction | ExcludeAction | ExampleAction, Field(discriminator="action")]


@router.post("/{case}/actions")
async def act_on_case(caller: Reviewer, service: Running, case: KeyInPath, body: Action) -> Case:
    """Bank, allow, exclude or teach. The case's `actions` say which you may."""
    is_admin = caller.role == "admin"

    def act() -> Case:
        row = service.desk.cases.row(case)
        if body.action not in service.desk.cases.actions(row, caller):
            raise ConflictError(
                "you may teach the store from a case while you hold it, and briefly after closing "
                "it if that fits your decision. A counter-example also needs a label."
            )
        with acting_as(replace(caller.actor, case=case)):
            if isinstance(body, BankAction):
                _bank(service, row, body)
            elif isinstance(body, ExcludeAction):
                _exclude(service, row, body, is_admin)
            else:
                find_policy(service, body.policy)
                excerpt = Excerpt(_upload(service, row), body.start, body.end, f"case-{case}")
                is_unlike = body.action == "counter_example"
                labelled = [label["policy"] for label in row.verdict["labels"]]
                if is_unlike and not (is_admin or body.policy in labelled):
                    raise ConflictError(f'the policy "{body.policy}" did not flag this upload.')
                add_example(service, body.policy, excerpt, is_unlike, body.keep_file)
        return service.desk.cases.get(case, caller)

    # An exclusion reads no file, so it need not wait for those who do.
    return await (to_thread.run_sync(act) if body.action == "exclude" else service.slowly(act))


def _bank(service: Service, row: Any, body: BankAction) -> None:
    allows = body.action == "allow"
    name = body.bank or ("allowed" if allows else "default")
    bank = service.engine.catalog.bank(name)
    if bank and not allows and bank.purpose not in FLAGGING:
        raise ConflictError(f'bank "{name}" has the purpose {bank.purpose}, so it flags nothing.')
    id = body.id or f"case-{row.key}"
    if (old := service.engine.catalog.find(name, id)) and old.item.metadata != {"case": row.key}:
        raise ConflictError(f'bank "{name}" already has an item "{id}". Give another id.')
    if old and not old.item.enabled:
        raise ConflictError(f'"{id}" is in bank "{name}", but disabled. An admin can enable it.')
    with source_of(service, _upload(service, row), keep_file=body.keep_file) as source:
        service.store.add(
            source,
            bank=name,
            id=id,
            metadata={"case": row.key},
            purpose="allowlist" if allows else bank.purpose if bank else "blocklist",
        )


def _exclude(service: Service, row: Any, body: ExcludeAction, is_admin: bool) -> None:
    matches = Verdict.model_validate(row.verdict).matches
    if body.match >= len(matches):
        raise QueryError(f"this case has no match {body.match}. They are numbered from 0.")
    match = matches[body.match]
    if find_item(service, match.bank, match.item).sha256 != match.item_sha256:
        raise ConflictError("the item has been replaced since, so its seconds are no longer these.")
    start = match.item_start if body.start is None else body.start
    end = match.item_end if body.end is None else body.end
    first, last = match.item_start - _MARGIN_SECONDS, match.item_end + _MARGIN_SECONDS
    if not (is_admin or (first <= start and end <= last)):
        raise ConflictError(
            f"a reviewer may exclude only what matched, from {max(first, 0):.1f} to {last:.1f} s. "
            "An admin may exclude more."
        )
    # A reviewer who has judged only the sound has not cleared the pictures that go with it.
    medium: Medium | None = None if match.medium == "both" else match.medium
    reason = body.reason or f"case {row.key}"
    service.store.exclude(match.item, start, end, bank=match.bank, reason=reason, medium=medium)


def _upload(service: Service, row: Any) -> Path:
    if path := service.desk.cases.upload_of(row):
        return path
    raise GoneError("this case's upload has been deleted.")
