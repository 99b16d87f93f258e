"""What a reviewer may teach the store from a case, and undoing it when the outcome turns."""

import time
from dataclasses import replace
from typing import Any, get_args

from vidmod.banks.settings import set_item
from vidmod.results import Item
from vidmod.review.records import ActionName
from vidmod.review.tokens import Caller
from vidmod.storage import audit
from vidmod.storage.audit import AuditFilter, acting_as
from vidmod.storage.catalog import Catalog

_FITTING: dict[str, tuple[ActionName, ...]] = {
    "confirmed": ("bank", "example"),
    "dismissed": ("allow", "exclude", "counter_example"),
}
_MOST_ITEMS = 1000


def actions_for(row: Any, caller: Caller, holder: str | None, grace: float) -> list[ActionName]:
    """A reviewer may act while they hold a case, and then briefly, as their decision implies."""
    if caller.role == "admin":
        return list(get_args(ActionName))
    actions: tuple[ActionName, ...] = get_args(ActionName) if holder == caller.name else ()
    if row.outcome and row.closed_by == caller.name and time.time() < row.closed + grace:
        actions = _FITTING[row.outcome]
    return [name for name in actions if name != "counter_example" or row.verdict["labels"]]


def items_against(catalog: Catalog, case: int, outcome: str) -> list[Item]:
    """The enabled items that were banked from a dismissed case, or allowed from a confirmed one."""
    found = []
    for entry in audit.entries(
        catalog.database, AuditFilter(None, "item.added", case), _MOST_ITEMS
    ):
        bank, id = entry.subject["bank"], entry.subject["item"]
        is_against = (entry.details["purpose"] == "allowlist") == (outcome == "confirmed")
        stored = catalog.find(str(bank), str(id)) if id and is_against else None
        if stored and stored.item.enabled and stored.item.metadata.get("case") == case:
            found.append(stored.item)
    return found


def undo(catalog: Catalog, case: int, outcome: str, caller: Caller) -> None:
    """Disable those items, in the open commit. An admin can enable them again."""
    with acting_as(replace(caller.actor, case=case)):
        for item in items_against(catalog, case, outcome):
            set_item(catalog, item.bank, item.item, enabled=False)
