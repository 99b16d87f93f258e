"""Judging a partly covered copy by the cells that are visible."""

from dataclasses import replace

import cv2
import numpy as np

from vidmod_core import Array, Segment, Span
from vidmod_plugins.verify import tuning
from vidmod_plugins.verify.evidence import measured
from vidmod_plugins.verify.fitting import Fit, Proposal
from vidmod_plugins.verify.motion import GRID


def uncovered(proposal: Proposal, fit: Fit, span: Span) -> Segment | None:
    """Measure these seconds of the query without the cover, if they seem to have one.

    A cover is told by how much it moves, and never by how well it agrees. Otherwise a lookalike
    could choose the cells that suit it.
    """
    comparison = proposal.candidate.compared(fit.pose, span)
    seconds = proposal.candidate.moments(fit.line, span)
    query, item = (_stir(c, comparison.is_seen) for c in comparison.changes(fit.line, seconds))
    is_foreign = np.maximum(query / item, item / query) > tuning.COVER_RATIO
    is_covered = cv2.dilate(is_foreign.astype(np.uint8), np.ones((3, 3), np.uint8)).ravel() > 0
    is_visible = comparison.is_seen & ~is_covered
    least = max(tuning.FEWEST_CELLS, tuning.VISIBLE_SHARE * comparison.is_seen.sum())
    if not least <= is_visible.sum() < comparison.is_seen.sum():
        return None
    comparison = replace(comparison, is_seen=is_visible)
    line = comparison.polished(fit.line, seconds)
    return measured(proposal, replace(fit, comparison=comparison, line=line), seconds, span)


def _stir(changes: Array, is_seen: Array) -> Array:
    """How much each cell and its neighbours change, as (GRID, GRID). It is never below noise."""
    sizes = (np.abs(changes).mean(axis=0) * is_seen).reshape(GRID, GRID)
    return np.asarray(cv2.blur(sizes, (3, 3)) + tuning.NOISE_LEVELS)
