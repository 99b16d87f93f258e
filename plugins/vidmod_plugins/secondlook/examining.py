"""The search through each candidate: from leads to anchors, runs and segments."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from vidmod_core import Embeddings, Inputs, Segment, Span
from vidmod_plugins.kit.alignment.poses import Pose
from vidmod_plugins.secondlook.anchoring import Anchor, anchor
from vidmod_plugins.secondlook.cells.network import Network
from vidmod_plugins.secondlook.following import follow
from vidmod_plugins.secondlook.leads import Lead, leads_of
from vidmod_plugins.secondlook.polishing import polished
from vidmod_plugins.secondlook.segments import segments_of
from vidmod_plugins.secondlook.sides import Item, Upload
from vidmod_plugins.secondlook.tuning import TUNING

_PART_SECONDS, _OVERLAP_SECONDS = 120, 2


def findings(
    query: Inputs, items: Sequence[Inputs], network: Network, floor: float
) -> list[list[Segment]]:
    """Find each item's segments, with their evidence but no score yet."""
    upload = Upload(query, network)
    if not (len(upload.frames) and items):
        return [[] for _ in items]
    parts = [(place, span) for place, inputs in enumerate(items) for span in _parts(inputs[0])]
    leads = leads_of(upload, [items[place][0].between(*span) for place, span in parts], floor)
    found: list[list[Segment]] = [[] for _ in items]
    for (place, span), own in zip(parts, leads, strict=True):
        found[place] += Examination(upload, Item(items[place], network, span)).segments(own)
    return found


def _parts(rows: Embeddings) -> list[Span]:
    """Split a long stretch of an item, so that memory stays flat. No part is without rows."""
    numbers = np.unique((rows.starts - rows.starts[0]) // _PART_SECONDS)
    starts = (rows.starts[0] + numbers * _PART_SECONDS).tolist()
    return [(at - _OVERLAP_SECONDS, at + _PART_SECONDS + _OVERLAP_SECONDS) for at in starts]


class Examination:
    def __init__(self, upload: Upload, item: Item) -> None:
        self.upload, self.item = upload, item
        self.is_taken = np.zeros(len(upload.frames), bool)  # by a run
        self.doubtful: list[Anchor] = []  # The strongest come first.
        self.pose: Pose | None = None  # That of the latest sure anchor.

    def segments(self, leads: Iterable[Lead]) -> Iterator[Segment]:
        """Sure anchors are followed at once. Doubtful ones wait, in case a better one turns up."""
        failures = 0
        for lead in leads:
            if self.is_taken[lead.frame] or not (len(self.item.frames) and len(self.item.points)):
                continue
            is_strong = lead.similarity >= TUNING.strong_similarity
            # The weaker the likeness, the sooner the search gives up.
            patience = 1 + (lead.similarity >= TUNING.likely_similarity) + is_strong
            if failures >= TUNING.tries * patience and not is_strong:
                break
            is_thorough = failures < patience
            found = anchor(self.upload, self.item, lead, self._known(), is_thorough=is_thorough)
            if found.strength >= TUNING.sure_strength:
                self.pose = found.seen.view.pose
                yield from self._followed(found)
            else:
                failures += 1
                self.doubtful = sorted([found, *self.doubtful], key=lambda one: -one.strength)
        for found in self.doubtful:
            if found.strength >= TUNING.least_strength and not self.is_taken[found.seen.view.frame]:
                yield from self._followed(found)

    def _known(self) -> list[Pose]:
        hopeful = [one for one in self.doubtful[:1] if one.strength >= TUNING.least_strength]
        return [self.pose] if self.pose else [one.seen.view.pose for one in hopeful]

    def _followed(self, found: Anchor) -> Iterator[Segment]:
        upload, item = self.upload, self.item
        run = follow(upload, item, polished(upload, item, found.seen), self.is_taken)
        self.is_taken[[seen.view.frame for seen in run]] = True
        return segments_of(upload, item, run, found.similarity)
