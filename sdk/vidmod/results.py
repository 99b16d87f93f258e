"""What a store answers. `--json` prints these models as they are."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, JsonValue

from vidmod_core import WHOLE, Region

Seconds = Annotated[float, AfterValidator(lambda value: round(value, 3))]
Score = Annotated[float, AfterValidator(lambda value: round(value, 6))]
Rectangle = Annotated[Region, AfterValidator(lambda box: Region(*(round(x, 3) for x in box)))]
Metadata = dict[str, JsonValue]


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Item(Result):
    bank: str
    item: str
    seconds: Seconds
    metadata: Metadata = {}


class Added(Item):
    outcome: Literal["added", "replaced", "unchanged"]
    is_blank: bool = False  # it shows nothing that could ever be matched


class Match(Result):
    """A stretch of the query that copies a stretch of an item."""

    bank: str
    item: str
    score: Score
    flagged: bool
    query_start: Seconds
    query_end: Seconds
    item_start: Seconds
    item_end: Seconds
    query_region: Rectangle = WHOLE
    item_region: Rectangle = WHOLE
    evidence: dict[str, Score] = {}
    suppressed: str | None = None  # why a score over the threshold is not flagged
    metadata: Metadata = {}


class Verdict(Result):
    """Only `status == "clear"` means clear: an unreadable file has no matches either."""

    query: str
    status: Literal["match", "clear", "error"]
    error: str | None = None
    matches: list[Match] = []
    seconds: Seconds = 0.0  # how much was read
    signals: dict[str, Score] = {}


class Hit(Result):
    """The stretch of an item that best fits a text, image or video."""

    bank: str
    item: str
    score: Score
    start: Seconds
    end: Seconds
    evidence: dict[str, Score] = {}
    metadata: Metadata = {}
