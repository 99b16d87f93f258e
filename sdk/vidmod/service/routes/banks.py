"""Banks, their items, and the items' exceptions. Reviewers may read them; admins change them."""

import math
from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import Field, Json, WithJsonSchema

from vidmod.results import Added, Bank, Item, Purpose, SoundRule
from vidmod.review.errors import NotFoundError
from vidmod.service.access import Admin, Reviewer, Running
from vidmod.service.routes.common import (
    USUAL_LIMIT,
    Body,
    KeepFile,
    Limit,
    Name,
    NameInPath,
    Page,
    Seconds,
    Text,
    page_of,
)
from vidmod.service.state import Service
from vidmod.service.uploads import form_of, receiving, source_of
from vidmod.storage.catalog import StoredItem
from vidmod_core import Medium

router = APIRouter(prefix="/v1/banks", tags=["banks"])


class BankBody(Body):
    """What is left out stays as it is."""

    purpose: Purpose = "blocklist"
    threshold: float | None = Field(default=None, gt=0, le=1)
    thumbnails: bool = False
    excuses: list[Name] | None = None
    sound: SoundRule = "lists"


class ItemForm(Body):
    id: Name | None = None
    """By default the name of the file."""
    metadata: Annotated[Json[dict[str, Any]], WithJsonSchema({"type": "string"})] | None = None
    """A JSON object."""
    purpose: Purpose | None = None
    """Of the bank, if it is new."""
    replace: bool = False
    keep_file: KeepFile = False


class ItemBody(Body):
    enabled: bool | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    """The keys to set. The others stay as they are."""
    unset: list[Text] = Field(default_factory=list)


class ExclusionBody(Body):
    start: Seconds
    end: Seconds | None = None
    """Null means the end of the item."""
    reason: Text = ""
    medium: Medium | None = None


@router.get("")
def list_banks(
    _: Reviewer, service: Running, after: Text = "", limit: Limit = USUAL_LIMIT
) -> Page[Bank]:
    """The banks, by name."""
    found = sorted((b for b in service.store.banks() if b.name > after), key=lambda b: b.name)
    return page_of(found, limit, lambda bank: bank.name)


@router.get("/{bank}")
def get_bank(_: Reviewer, service: Running, bank: NameInPath) -> Bank:
    """A bank's settings and size."""
    found = _find_bank(service, bank)
    return next((counted for counted in service.store.banks() if counted.name == bank), found)


@router.put("/{bank}")
def set_bank(_: Admin, service: Running, bank: NameInPath, body: BankBody) -> Bank:
    """Make a bank, or change its settings."""
    return service.store.set_bank(bank, **body.model_dump(exclude_unset=True))


@router.delete("/{bank}", status_code=204)
def remove_bank(_: Admin, service: Running, bank: NameInPath, with_items: bool = False) -> None:
    """Delete a bank. One that holds items is refused, unless they are to be erased too."""
    service.store.remove_bank(_find_bank(service, bank).name, with_items=with_items)


@router.get("/{bank}/items")
def list_items(
    _: Reviewer,
    service: Running,
    bank: NameInPath,
    prefix: Text = "",
    enabled: bool | None = None,
    after: Text = "",
    limit: Limit = USUAL_LIMIT,
) -> Page[Item]:
    """A bank's items, by id."""
    _find_bank(service, bank)
    found = service.store.items(
        banks=bank, prefix=prefix, enabled=enabled, after=(bank, after), limit=limit + 1
    )
    return page_of(found, limit, lambda item: item.item)


@router.post("/{bank}/items", status_code=201, openapi_extra=form_of(ItemForm))
async def add_item(_: Admin, service: Running, request: Request, bank: NameInPath) -> Added:
    """Bank a video, picture or sound file. It answers when the item is in force."""
    async with receiving(request, service, ItemForm) as upload:
        form = upload.fields

        def add() -> Added:
            options = form.model_dump(include={"metadata", "purpose", "replace"})
            with source_of(service, upload.path, keep_file=form.keep_file) as source:
                return service.store.add(source, bank=bank, id=form.id or upload.name, **options)

        return await service.slowly(add)


@router.get("/{bank}/items/{id}")
def get_item(_: Reviewer, service: Running, bank: NameInPath, id: NameInPath) -> Item:
    """One item."""
    return find_item(service, bank, id).item


@router.patch("/{bank}/items/{id}")
def edit_item(_: Admin, service: Running, bank: NameInPath, id: NameInPath, body: ItemBody) -> Item:
    """Change an item's metadata, or enable or disable it."""
    store, item = service.store, find_item(service, bank, id).item
    service.engine.pipeline()  # It is loaded first, since other writers wait for the commit.
    with service.engine.editing():
        if body.metadata or body.unset:
            item = store.edit(id, bank=bank, metadata=body.metadata, unset=body.unset)
        if body.enabled is not None:
            item = (store.enable if body.enabled else store.disable)(id, bank=bank)
    return item


@router.delete("/{bank}/items/{id}", status_code=204)
def remove_item(_: Admin, service: Running, bank: NameInPath, id: NameInPath) -> None:
    """Erase an item."""
    find_item(service, bank, id)
    service.store.remove(id, bank=bank)


@router.post("/{bank}/items/{id}/exclusions", status_code=201)
def exclude(
    _: Admin, service: Running, bank: NameInPath, id: NameInPath, body: ExclusionBody
) -> Item:
    """Let some seconds of an item flag nothing."""
    find_item(service, bank, id)
    span = body.start, math.inf if body.end is None else body.end
    return service.store.exclude(id, *span, bank=bank, reason=body.reason, medium=body.medium)


@router.delete("/{bank}/items/{id}/exclusions")
def clear_exclusions(_: Admin, service: Running, bank: NameInPath, id: NameInPath) -> Item:
    """Undo every exclusion of an item."""
    find_item(service, bank, id)
    return service.store.clear_exclusions(id, bank=bank)


def find_item(service: Service, bank: str, id: str) -> StoredItem:
    if stored := service.engine.catalog.find(bank, id):
        return stored
    raise NotFoundError(f'bank "{bank}" has no item "{id}".')


def _find_bank(service: Service, name: str) -> Bank:
    if bank := service.engine.catalog.bank(name):
        return bank
    raise NotFoundError(f'there is no bank named "{name}".')
