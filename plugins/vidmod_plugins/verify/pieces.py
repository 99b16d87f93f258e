"""Finding a copy that was cut into short pieces, which play in another order or in a loop."""

from dataclasses import dataclass, replace

import numpy as np

from vidmod_core import Array, Segment, Span
from vidmod_plugins.kit.alignment.hough import SPEEDS
from vidmod_plugins.verify import tuning
from vidmod_plugins.verify.evidence import measured
from vidmod_plugins.verify.fitting import Fit, Proposal
from vidmod_plugins.verify.timing import Comparison, Line
from vidmod_plugins.verify.tuning import STEP


@dataclass(frozen=True)
class _Piece:
    span: Span  # These are the times of its first and last frame in the query.
    line: Line

    @property
    def seconds(self) -> Array:
        return np.arange(self.span[0], self.span[1] + STEP / 2, STEP)


def in_pieces(proposal: Proposal, fit: Fit, whole: Segment) -> list[Segment]:
    """Find a segment for each piece, if they fit together and clearly better than `whole`.

    Short pieces of a lookalike often move like some second of the item. But they do not also differ
    from one another as those seconds do.
    """
    comparison, found = fit.comparison, {}
    speed, seconds, offsets = proposal.ballot.best_path(comparison, SPEEDS)
    for piece in _pieces(comparison, speed, seconds, offsets):
        alone = replace(comparison, limits=piece.span)
        line = alone.polished(piece.line, piece.seconds)
        span = piece.span[0], piece.span[1] + STEP
        segment = measured(proposal, replace(fit, comparison=alone, line=line), piece.seconds, span)
        if segment.evidence["motion"] >= tuning.CONVINCING_MOTION:
            found[replace(piece, line=line)] = segment
    motions = [segment.evidence["motion"] for segment in found.values()]
    needed = max(tuning.SECOND_TRY_MOTION, whole.evidence["motion"] + tuning.PIECES_LEAD)
    if len(found) < 2 or np.mean(motions) < needed:
        return []
    return list(found.values()) if _fit_together(comparison, [*found]) else []


def _pieces(comparison: Comparison, speed: float, seconds: Array, offsets: Array) -> list[_Piece]:
    """Split a path where it jumps. A cut lies at the query's largest step near that moment."""
    frames, cells = comparison.query.seconds, comparison.query.cells[:, comparison.is_seen]
    steps, between = np.abs(np.diff(cells, axis=0)).mean(axis=1), (frames[1:] + frames[:-1]) / 2
    if not len(steps):
        return []
    jumps = np.flatnonzero(np.abs(np.diff(offsets)) > STEP / 2)
    distances = np.abs(between - (seconds[jumps] + seconds[jumps + 1])[:, None] / 2)
    cuts = (steps / (1 + (distances / tuning.SPAN) ** 4)).argmax(axis=1)
    starts, ends = [seconds[0], *frames[cuts + 1]], [*frames[cuts], seconds[-1]]
    return [
        _Piece((float(start), float(end)), Line(speed, float(offset)))
        for start, end, offset in zip(starts, ends, offsets[[*jumps, -1]], strict=True)
        if end + STEP - start >= tuning.SHORTEST_PIECE_SECONDS
    ]


def _fit_together(comparison: Comparison, pieces: list[_Piece]) -> bool:
    seconds = np.concatenate([piece.seconds for piece in pieces])
    item_seconds = np.concatenate([piece.line.to_item(piece.seconds) for piece in pieces])
    query, item = comparison.distinctive(seconds, item_seconds, pieces[0].line.speed)
    between_rounds, step = (
        np.median(np.abs(change[:, comparison.is_seen]).mean(axis=1))
        for change in (query, comparison.query.change(seconds, STEP))
    )
    is_loop = between_rounds < tuning.LOOP_SHARE * step
    return bool(is_loop or comparison.agreement(query, item).mean() >= tuning.JOINT_MOTION)
