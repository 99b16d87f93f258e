"""What a store answers. `--json` prints these models as they are."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue

from vidmod_core import WHOLE, Medium, Region

Seconds = Annotated[float, AfterValidator(lambda value: round(value, 3))]
Score = Annotated[float, AfterValidator(lambda value: round(value, 6))]
Rectangle = Annotated[Region, AfterValidator(lambda box: Region(*(round(x, 3) for x in box)))]
Metadata = dict[str, JsonValue]
Purpose = Literal["blocklist", "rights", "allowlist", "library"]
Media = Literal["picture", "sound", "both"]
SoundRule = Literal["flags", "lists"]
Status = Literal["match", "clear", "error"]


class Result(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


class Bank(Result):
    """A named set of items."""

    name: str
    purpose: Purpose = "blocklist"
    threshold: float | None = Field(default=None, gt=0, le=1)
    """The score from which its items match; None leaves that to the deployment."""
    thumbnails: bool = False
    """Whether items are added with a small picture a second, for reports."""
    excuses: list[str] | None = None
    """For an allow-list, the banks whose matches it may clear. None means every bank."""
    sound: SoundRule = "lists"
    """What a match of a video's sound alone does. A match of a sound file always flags."""
    items: int = 0
    seconds: Seconds = 0.0


class Exclusion(Result):
    """A stretch of an item that flags nothing."""

    start: Seconds
    end: Seconds
    reason: str = ""
    medium: Medium | None = None
    """The medium that flags nothing there. None means both."""


class Item(Result):
    """A video, picture, sound file or hash list in a bank."""

    bank: str
    item: str
    seconds: Seconds
    metadata: Metadata = {}
    enabled: bool = True
    excluded: list[Exclusion] = []
    is_hash_list: bool = False
    added: datetime = Field(default_factory=lambda: datetime.now(UTC))
    """When it was committed to the store."""
    tracks: int = 1
    """The number of its picture tracks, or of its sound tracks if that is greater.

    A motion photo has two: the photo and the clip.
    """
    medium: Media = "picture"
    """What it can be found by. A video has "both" if its sound was read, and is not silent."""

    def excluded_from(self, medium: Medium) -> list[Exclusion]:
        """The exclusions that act on this medium."""
        return [exclusion for exclusion in self.excluded if exclusion.medium in (None, medium)]


class Shared(Result):
    """A stretch that several other items of the bank show too, as they would an intro."""

    bank: str
    item: str
    start: Seconds
    end: Seconds
    others: list[str]


class Cleared(Result):
    """A stretch of a banked item that a new allowed item holds, and so would clear."""

    bank: str
    item: str
    start: Seconds
    end: Seconds
    only_in_context: bool
    """It is cleared only in copies of the allowed item itself, which quotes it or plays to it."""
    medium: Medium = "picture"


class Added(Item):
    """An item, and what adding it did."""

    outcome: Literal["added", "replaced", "unchanged"]
    is_blank: bool = False
    """True if the file gave no features, for example because every frame is blank.

    It can never match.
    """
    shared: list[Shared] = []
    duplicates: list[str] = []
    """Other items of the bank that are the same footage from start to end.

    They are noticed only where at least two other items show that footage.
    """
    clears: list[Cleared] = []


class Failed(Result):
    """One file of many that could not be added."""

    source: str
    error: str


class PolicyExample(Result):
    """A picture or clip that shows what a policy is about, or is not. Only features are kept."""

    name: str
    sha256: str
    start: Seconds = 0.0
    end: Seconds | None = None
    """None means the end of the file."""


class Policy(Result):
    """A rule that flags uploads which copy nothing. Any one of its parts can flag."""

    name: str
    sentences: list[str] = []
    examples: list[PolicyExample] = []
    unlike: list[PolicyExample] = []
    """The counter-examples."""
    words: list[str] = []
    readers: list[str] = []
    """The labellers that look for its words. `default` has "codes", "screen" and "speech"."""
    classes: list[str] = []
    """The classes of an image classifier, if the deployment has one."""
    threshold: float | None = Field(default=None, gt=0, le=1)
    """The score from which it flags; None leaves that to the deployment."""
    updated: datetime = Field(default_factory=lambda: datetime.now(UTC))
    """When it was last set."""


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
    """What the score rests on. The keys depend on the matcher."""
    suppressed: str | None = None
    """Why a score over the threshold is not flagged."""
    purpose: Purpose = "blocklist"
    metadata: Metadata = {}
    query_track: int = 0
    """The track of the query that shows the copy. Track 0 is what most players show."""
    item_track: int = 0
    lane: str | None = None
    """The lane of the deployment that found it."""
    threshold: float | None = None
    """The score that it needed: its bank's threshold, or else the lane's."""
    item_sha256: str | None = None
    """The hash of the item's file, since an item may later be replaced under the same id."""
    medium: Media = "picture"
    """What was copied. With "both", the item's sound plays with its pictures.

    For "sound", the tracks are sound tracks, which are numbered apart from those of pictures.
    """


class Label(Result):
    """A stretch of the query that breaks a policy, or the one that comes nearest to it."""

    policy: str
    score: Score
    flagged: bool
    start: Seconds
    end: Seconds
    region: Rectangle = WHOLE
    text: str | None = None
    """What was read or heard there, or a classifier's name for it."""
    medium: Medium = "picture"
    track: int = 0
    labeller: str | None = None
    """The labeller of the deployment that gave it."""
    threshold: float | None = None
    """The score that it needed: its policy's threshold, or else the labeller's."""


class Verdict(Result):
    """Only `status == "clear"` means clear: an unreadable file has no matches either."""

    query: str
    status: Status
    error: str | None = None
    matches: list[Match] = []
    labels: list[Label] = []
    seconds: Seconds = 0.0
    """How much was read, of the longest track."""
    signals: dict[str, Score] = {}
    query_bank: str | None = None
    """From `rescan`: the library in which `query` is an id."""
    id: str | None = None
    """The caller's own id for the upload, if one was given."""
    checked_at: datetime | None = None
    """When the check ended."""
    sha256: str | None = None
    """The hash of the upload's file, unless that could not be read."""
    version: str | None = None
    """The version of vidmod that gave the verdict."""
    deployment: str | None = None
    """A digest of the deployment and its weights. `info` shows the store's present one."""


class Event(Result):
    """News of a live source."""

    event: Literal["match", "match_end", "label", "label_end", "end"]
    query: str
    seconds: Seconds
    """How much had been read."""
    match: Match | None = None
    """For "match", the match so far; for "match_end", the whole of it."""
    label: Label | None = None
    """The same for "label" and "label_end"."""
    status: Status | None = None
    """For "end", the status of all that was watched."""
    error: str | None = None


class Hit(Result):
    """The stretch of an item that best fits a text, image or video."""

    bank: str
    item: str
    score: Score
    start: Seconds
    end: Seconds
    evidence: dict[str, Score] = {}
    metadata: Metadata = {}


class Hits(Result):
    """The command line's answer to one query of `search`."""

    query: str
    error: str | None = None
    hits: list[Hit] = []


class Info(Result):
    """A store's deployment, sizes and health."""

    path: str
    format: int
    catalog: str
    lanes: dict[str, str]
    """What each lane answers, and through which components."""
    banks: list[Bank]
    catalog_bytes: int
    index_bytes: int
    """In the store's folder; a server's are not counted."""
    without_source: int
    """Items that could not be read again, for a report or for another deployment."""
    mended: int
    """The number of items whose index rows were missing or wrong, and have been repaired."""
    problems: list[str]
    """Empty if the store is healthy."""
    deployment: str | None = None
    """The digest of the deployment that verdicts carry."""
    incomplete: int = 0
    """Items that lack some of the deployment's features, because they came from an earlier
    export or `reindex` had to skip them."""
    without_sound: int = 0
    """Items whose sound has not been read, so that only their pictures can match."""
    policies: int = 0
    reindex_gains: list[str] = []
    """What a `reindex` would gain, as sentences. It is empty if the store is up to date."""
    reindex_command: str | None = None
    """The command that brings those gains."""
