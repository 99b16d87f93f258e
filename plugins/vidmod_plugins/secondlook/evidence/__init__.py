"""Measuring what speaks for and against a piece being a copy.

An edit harms all parts of the picture alike, or hides some whatever they show. Another moment of
the scene keeps the background and differs just where the item moves. So much of the evidence is
about the bits of the item's codes that change with time.
"""

from collections.abc import Sequence

from vidmod_plugins.secondlook.evidence.comparison import Comparison, Evidence
from vidmod_plugins.secondlook.evidence.light import Light
from vidmod_plugins.secondlook.evidence.moment import moment_evidence
from vidmod_plugins.secondlook.evidence.motion import motion_evidence
from vidmod_plugins.secondlook.evidence.scene import covered_cells, scene_evidence
from vidmod_plugins.secondlook.evidence.standing import standing_evidence
from vidmod_plugins.secondlook.sides import Item, View
from vidmod_plugins.secondlook.timing import Piece


def measure(item: Item, views: Sequence[View], piece: Piece) -> Evidence:
    both = Comparison(item, views, piece)
    scene = scene_evidence(both)
    is_visible = ~covered_cells(both, scene["best_agreement"])
    covered = 1 - (both.counts * is_visible).sum() / both.counts.sum().clip(1)
    light = Light(both, is_visible)
    of_time = motion_evidence(both, is_visible, light) | standing_evidence(both, is_visible, light)
    return scene | {"covered": float(covered)} | of_time | moment_evidence(both, is_visible)
