"""The search through the candidates: from leads to anchors, and on to segments."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from vidmod_core import Inputs, MediaError, Segment, Span, overlap, spans
from vidmod_plugins.kit.alignment.poses import Pose
from vidmod_plugins.secondlook.anchoring import Anchor, anchor, best_nearby
from vidmod_plugins.secondlook.cells.network import Network
from vidmod_plugins.secondlook.effort import Effort
from vidmod_plugins.secondlook.leads import Lead, leads_of
from vidmod_plugins.secondlook.pursuit import dismissed, pursue
from vidmod_plugins.secondlook.sides import Item, Upload
from vidmod_plugins.secondlook.tuning import TUNING

_SAME_PLACE = 0.5  # Two regions that overlap by this much hold the same picture.


@dataclass
class _Candidate:
    """An item, and what has been found of it so far."""

    item: Item
    segments: list[Segment] = field(default_factory=list)
    taken: list[Span] = field(default_factory=list)  # The upload's seconds that its runs cover.
    doubtful: list[Anchor] = field(default_factory=list)  # The strongest come first.
    pose: Pose | None = None  # That of the latest hopeful run.
    poor_runs: int = 0

    def known_poses(self) -> list[Pose]:
        return [self.pose] if self.pose else [one.seen.view.pose for one in self.doubtful[:1]]


def findings(
    query: Inputs, items: Sequence[Inputs], network: Network, floor: float
) -> list[list[Segment]]:
    """Find each item's segments, with their evidence but no score yet.

    Anchors are sought in the first look's own samples, which are decoded already. Sure ones are
    followed at once. Doubtful ones wait, in case a better one turns up.

    Raises MediaError if a strong likeness cannot be examined, and no plain copy is found.
    """
    candidates = [_Candidate(Item(inputs, network)) for inputs in items]
    if items and len(query[0]):
        examination = _Examination(query, network)
        rows = [inputs[0] for inputs in items]
        for place, lead in leads_of(query[0], rows, floor, examination.effort.allowed):
            examination.try_lead(place, candidates[place], lead)
        for candidate in candidates:
            examination.follow_doubtful(candidate)
        if examination.doubt and not examination.plain_copies:
            raise MediaError(examination.doubt)
    return [candidate.segments for candidate in candidates]


class _Examination:
    def __init__(self, query: Inputs, network: Network) -> None:
        self.query, self.network = query, network
        self.samples, self.effort = Upload(query[1], network), Effort()
        self.plain_copies: list[Segment] = []  # of any item
        self.doubt: str | None = None  # why a likeness could not be examined

    def try_lead(self, place: int, candidate: _Candidate, lead: Lead) -> None:
        item, tries = candidate.item, self.effort.allowed(place, lead)
        if not self._is_open(candidate, lead):
            return
        if not (len(item.frames) and len(item.points)):
            if lead.similarity >= TUNING.same_similarity:
                self._note(lead, "that item has colour but no light and shade")
            return
        found, tried = anchor(self.samples, item, lead, candidate.known_poses(), tries)
        if found.strength >= TUNING.sure_strength:
            self._follow(candidate, best_nearby(self.samples, item, found))
            return
        self.effort.spend(place, lead, tried)
        if found.strength >= (TUNING.likely_strength if lead.is_likely else TUNING.least_strength):
            candidate.doubtful = sorted([found, *candidate.doubtful], key=lambda one: -one.strength)

    def follow_doubtful(self, candidate: _Candidate) -> None:
        # A lone sample in the midst of a video stands for a few flashes, which settle no doubt.
        if len(starts := self.samples.frames.starts) == 1 and starts[0] > 0:
            return
        for found in candidate.doubtful:
            if candidate.poor_runs < TUNING.poor_runs and self._is_open(candidate, found.lead):
                self._follow(candidate, found)

    def _note(self, lead: Lead, reason: str) -> None:
        self.doubt = (
            f"at {lead.seconds:.1f} s it looks like a banked item, but {reason}, so the two cannot "
            "be compared closely. Review it."
        )

    def _is_open(self, candidate: _Candidate, lead: Lead) -> bool:
        """A lead is closed by a run of its item, and a weak one also by a plain copy of any."""
        if any(spans.contains(span, lead.seconds) for span in candidate.taken):
            return False
        return lead.is_strong or not any(
            spans.contains(copy.query_span, lead.seconds)
            and overlap(copy.query_region, lead.query_region) > _SAME_PLACE
            for copy in self.plain_copies
        )

    def _follow(self, candidate: _Candidate, found: Anchor) -> None:
        outcome = dismissed(self.samples, candidate.item, found) or pursue(
            self.query, self.network, candidate.item, found, candidate.taken
        )
        if outcome is None:
            if found.strength >= TUNING.sure_strength:
                self._note(found.lead, "the frames around that moment are blank")
            return
        (start, end), at = outcome.covered, found.lead.seconds
        if outcome.is_hopeful:
            candidate.pose = found.seen.view.pose
        else:
            candidate.poor_runs += 1
            # The anchor may have been wrong, so another gets its chance at these seconds.
            if candidate.poor_runs <= TUNING.poor_runs and found.lead.is_strong:
                start = end = at
        candidate.taken.append((min(start, at), max(end, at)))
        candidate.segments += [self._in_context(one, found.lead) for one in outcome.segments]
        if outcome.is_plain:
            self.plain_copies += outcome.segments

    def _in_context(self, segment: Segment, lead: Lead) -> Segment:
        length = self.samples.frames.ends[-1] - self.samples.frames.starts[0]
        share = min(1, (segment.query_end - segment.query_start) / length) if length else 1
        context = {"similarity": lead.similarity, "upload_share": float(share)}
        return replace(segment, evidence={**segment.evidence, **context})
