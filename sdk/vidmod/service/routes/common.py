"""The kinds of value that several routes take or give."""

from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeVar
from urllib.parse import unquote

from fastapi import Path, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from vidmod.storage.catalog import is_storable

T = TypeVar("T")

MOST_KEY = 2**53  # Every JSON reader can count this far.
USUAL_LIMIT = 50


def _storable(text: str) -> str:
    if not is_storable(text):
        raise ValueError("it must be text without a NUL character")
    return text


Text = Annotated[str, Field(max_length=10_000), AfterValidator(_storable)]
Name = Annotated[str, Field(min_length=1, max_length=2000), AfterValidator(_storable)]
Id = Annotated[str, Field(min_length=1, max_length=255), AfterValidator(_storable)]
Seconds = Annotated[float, Field(ge=0, le=1e9)]
Number = Annotated[int, Field(ge=0, le=MOST_KEY)]
NameInPath = Annotated[str, Path(), AfterValidator(unquote), AfterValidator(_storable)]
KeyInPath = Annotated[int, Path(ge=1, le=MOST_KEY)]
Limit = Annotated[int, Query(ge=1, le=200, description="The most results in a page.")]
KeepFile = Annotated[
    bool,
    Field(
        description="Keep the file while it is banked, so that reviewers can play it and "
        "`reindex` can read it. Otherwise only its features are kept."
    ),
]


class Body(BaseModel):
    """What a caller sends. A field that is not known is refused, since it may be misspelt."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Page(BaseModel, Generic[T]):
    results: list[T]
    next: str | None = Field(description="Pass it as `after` for the next page. Null on the last.")


def page_of(found: Sequence[T], limit: int, cursor: Callable[[T], object]) -> Page[T]:
    """`found` must have more than `limit` results if there is another page."""
    last = str(cursor(found[limit - 1])) if len(found) > limit else None
    return Page(results=list(found[:limit]), next=last)
