"""A finding: a matcher's segment, with the item and the lane that it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from vidmod.storage.catalog import StoredItem
from vidmod_core import Embeddings, Segment


@dataclass(frozen=True)
class Finding:
    stored: StoredItem
    segment: Segment
    lane: str
    threshold: float  # the score that it needs: its bank's threshold, or else its lane's
    item_track: int = 0
    query_track: int = 0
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
    def pairing(self) -> tuple[int, int, int]:
        """Equal for the findings between the same track of an item and of the query."""
        return self.stored.key, self.item_track, self.query_track
