"""Gathering what the page shows of one upload's matches and labels."""

from collections.abc import Callable
from dataclasses import dataclass, field

from vidmod.pipeline.stages import Pipeline
from vidmod.report import evidence, excerpts
from vidmod.report.evidence import SimilarityMap
from vidmod.report.excerpts import Excerpt
from vidmod.report.listening import Stretch, listen
from vidmod.report.sides import ItemSide, Side, Still
from vidmod.results import Exclusion, Label, Match, Verdict
from vidmod_core import Medium

_MOST_ILLUSTRATED = 40  # An upload's other matches and labels get only their timelines.


@dataclass
class ShownMatch:
    """Here and in `ShownLabel`, a text stands for what is missing, and says why."""

    match: Match
    change: str | None = None  # of tempo and pitch
    item_seconds: float = 0
    excluded: list[Exclusion] = field(default_factory=list)
    stills: list[tuple[Still | str, Still | str]] = field(default_factory=list)
    map: SimilarityMap | str | None = None
    sounds: list[Excerpt | str] = field(default_factory=list)  # the upload's, then the item's


@dataclass
class ShownLabel:
    label: Label
    stills: list[Still | str] = field(default_factory=list)
    sounds: list[Excerpt | str] = field(default_factory=list)


class Section:
    """`query_side` gives a track of the upload, and `item_side` that of a match's item."""

    def __init__(
        self,
        pipeline: Pipeline,
        verdict: Verdict,
        query_side: Callable[[int], Side],
        item_side: Callable[[Match], Side],
    ) -> None:
        self._pipeline, self._query_side, self._item_side = pipeline, query_side, item_side
        # Each stretch that is to be played, with its pitch and the list that its excerpt joins.
        self._wanted: list[tuple[Stretch, float, list[Excerpt | str]]] = []
        labels = sorted(verdict.labels, key=lambda label: not label.flagged)
        self.matches = [
            self._match(m, n < _MOST_ILLUSTRATED) for n, m in enumerate(verdict.matches)
        ]
        self.labels = [self._label(one, n < _MOST_ILLUSTRATED) for n, one in enumerate(labels)]
        self.is_abridged = max(len(self.matches), len(self.labels)) > _MOST_ILLUSTRATED
        self._add_sounds()

    def _match(self, match: Match, is_illustrated: bool) -> ShownMatch:
        shown, item = ShownMatch(match), self._item_side(match)
        if isinstance(item, ItemSide):
            shown.item_seconds = item.stored.item.seconds
            medium: Medium = "sound" if match.medium == "sound" else "picture"
            shown.excluded = item.stored.item.excluded_from(medium)
        if match.medium != "picture":
            shown.change = excerpts.change_in_words(match)
        if not is_illustrated:
            return shown
        query = self._query_side(match.query_track)
        if match.medium != "sound":
            shown.map = evidence.similarity_map(match, query, item, self._pipeline.plan)
            shown.stills = evidence.stills(match, query, item)
        if match.medium != "picture":
            # With "both", the match's tracks are those of its pictures.
            tracks = [int(match.evidence.get(f"{s}_sound_track", 0)) for s in ("query", "item")]
            tracks = [match.query_track, match.item_track] if match.medium == "sound" else tracks
            of_query, of_item = map(Stretch, (query, item), tracks, excerpts.spans_of_match(match))
            pitch = match.evidence.get("pitch", 1)
            self._wanted += [(of_query, pitch, shown.sounds), (of_item, 1, shown.sounds)]
        return shown

    def _label(self, label: Label, is_illustrated: bool) -> ShownLabel:
        shown = ShownLabel(label)
        if is_illustrated and label.medium == "sound":
            stretch = Stretch(self._query_side(0), label.track, excerpts.span_of_label(label))
            self._wanted.append((stretch, 1, shown.sounds))
        elif is_illustrated:
            shown.stills = evidence.stills_of_label(label, self._query_side(label.track))
        return shown

    def _add_sounds(self) -> None:
        heard = listen(self._pipeline, [stretch for stretch, _, _ in self._wanted])
        for (stretch, pitch, sounds), samples in zip(self._wanted, heard, strict=True):
            sounds.append(
                samples
                if isinstance(samples, str)
                else excerpts.excerpt(samples, stretch.span, pitch)
            )
