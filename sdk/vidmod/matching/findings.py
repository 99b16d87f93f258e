"""A finding: a matcher's segment, with the item and the lane that it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from vidmod.results import Bank, Exclusion
from vidmod.storage.catalog import StoredItem
from vidmod_core import Embeddings, Medium, Segment


@dataclass(frozen=True)
class Finding:
    stored: StoredItem
    segment: Segment
    lane: str
    threshold: float  # the score that it needs: its bank's threshold, or else its lane's
    item_track: int = 0
    query_track: int = 0
    medium: Medium = "picture"
    has_sound: bool = False  # whether the item's sound plays with these pictures
    # For an allowed item: the query's whole frames, as each lane describes them.
    query_frames: Mapping[str, Embeddings] = field(default_factory=dict, hash=False)

    @property
    def is_strong(self) -> bool:
        return self.segment.score >= self.threshold

    @property
    def is_certain(self) -> bool:
        """Whether its score is at least halfway from its threshold to 1."""
        return self.segment.score >= (self.threshold + 1) / 2

    @property
    def exclusions(self) -> list[Exclusion]:
        """Those of the item that act on this finding's medium."""
        return self.stored.item.excluded_from(self.medium)

    @property
    def pairing(self) -> tuple[int, Medium, int, int]:
        """Equal for the findings between the same track of an item and of the query."""
        return self.stored.key, self.medium, self.item_track, self.query_track

    def stands_alone(self, banks: Mapping[int, Bank]) -> bool:
        """Whether the item's sound counts without its pictures."""
        return self.stored.item.medium == "sound" or banks[self.stored.bank_key].sound == "flags"
