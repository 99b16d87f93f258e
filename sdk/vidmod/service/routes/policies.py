"""Policies. Reviewers may read them; admins change them."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, cast

from fastapi import APIRouter, Request
from pydantic import Field

from vidmod.policies.setting import Excerpt
from vidmod.results import Policy
from vidmod.review.errors import NotFoundError
from vidmod.service.access import Admin, Reviewer, Running
from vidmod.service.routes.common import (
    USUAL_LIMIT,
    Body,
    KeepFile,
    Limit,
    NameInPath,
    Page,
    Seconds,
    Text,
    page_of,
)
from vidmod.service.state import Service
from vidmod.service.uploads import form_of, receiving, source_of
from vidmod_core import QueryError

router = APIRouter(prefix="/v1/policies", tags=["policies"])


class PolicyBody(Body):
    """Each part that is given replaces the policy's. What is left out stays as it is."""

    sentences: list[Text] | None = None
    words: list[Text] | None = None
    readers: list[Text] | None = None
    classes: list[Text] | None = None
    threshold: float | None = Field(default=None, gt=0, le=1)
    """Null returns to the deployment's."""
    extend: bool = False
    """Add the lists to the policy's, in place of replacing them."""
    clear: list[Literal["examples", "unlike"]] = Field(default_factory=list)
    """Erase the examples, or the counter-examples."""


class ExampleForm(Body):
    unlike: bool = False
    """True for a counter-example."""
    start: Seconds = 0
    end: Seconds | None = None
    keep_file: KeepFile = False


@router.get("")
def list_policies(
    _: Reviewer, service: Running, after: Text = "", limit: Limit = USUAL_LIMIT
) -> Page[Policy]:
    """The policies, by name."""
    found = [policy for policy in service.store.policies() if policy.name > after]
    return page_of(found, limit, lambda policy: policy.name)


@router.get("/{name}")
def get_policy(_: Reviewer, service: Running, name: NameInPath) -> Policy:
    """One policy."""
    return find_policy(service, name)


@router.put("/{name}")
async def set_policy(_: Admin, service: Running, name: NameInPath, body: PolicyBody) -> Policy:
    """Make a policy, or change it. It is in force for the next check."""
    if body.clear and body.extend:
        raise QueryError("give `clear` or `extend`, not both.")
    # The store reads a text among the examples as a path, so the caller's must never get there.
    parts = body.model_dump(exclude={"clear"})
    for role in body.clear:
        parts[role] = []
    if "threshold" in body.model_fields_set and body.threshold is None:
        parts["threshold"] = "default"
    return await service.slowly(lambda: service.store.set_policy(name, **parts))


@router.post("/{name}/examples", status_code=201, openapi_extra=form_of(ExampleForm))
async def add_policy_example(
    _: Admin, service: Running, request: Request, name: NameInPath
) -> Policy:
    """Add a picture or clip to a policy's examples or counter-examples. A new policy is made."""
    async with receiving(request, service, ExampleForm) as upload:
        form = upload.fields
        excerpt = Excerpt(upload.path, form.start, form.end, upload.name)
        return await service.slowly(
            lambda: add_example(service, name, excerpt, form.unlike, form.keep_file)
        )


@router.delete("/{name}", status_code=204)
def remove_policy(_: Admin, service: Running, name: NameInPath) -> None:
    """Erase a policy and the features of its examples."""
    service.store.remove_policy(find_policy(service, name).name)


def find_policy(service: Service, name: str) -> Policy:
    if stored := service.engine.catalog.policies.find(name):
        return stored.policy
    raise NotFoundError(f'there is no policy named "{name}".')


def add_example(
    service: Service, name: str, of_upload: Excerpt, is_unlike: bool, keep_file: bool
) -> Policy:
    with source_of(service, cast(Path, of_upload.source), keep_file=keep_file) as source:
        role = "unlike" if is_unlike else "examples"
        part: dict[str, Any] = {role: replace(of_upload, source=source)}
        return service.store.set_policy(name, extend=True, **part)
