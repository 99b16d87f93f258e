"""The matcher component, which finds segments and scores their evidence."""

import math
from collections.abc import Mapping, Sequence

from vidmod_core import Inputs, Segment
from vidmod_plugins.kit.alignment.calibration import Calibration
from vidmod_plugins.kit.weights import load_weights
from vidmod_plugins.verify import VerifyOptions, tuning
from vidmod_plugins.verify.evidence import Evidence
from vidmod_plugins.verify.inputs import Stored, Upload, upload_of
from vidmod_plugins.verify.proposals import findings


class Verifier:
    def __init__(self, options: VerifyOptions) -> None:
        self.options = options
        self.calibration = Calibration(
            terms, load_weights(options.weights, "verify")["calibration"]
        )

    def match(self, query: Inputs, items: Sequence[Inputs]) -> list[list[Segment]]:
        upload = upload_of(query)
        if isinstance(upload, Stored):
            return [self._either_way(query, item) for item in items]
        return self._scored(upload, items)

    def _scored(self, upload: Upload, items: Sequence[Inputs]) -> list[list[Segment]]:
        return [
            list(map(self.calibration.scored, found))
            for found in findings(upload, items, self.options)
        ]

    def _either_way(self, query: Inputs, item: Inputs) -> list[Segment]:
        """Compare two stored videos in both directions, and keep the better result.

        Either may be the copy, and a copy is best judged on the grid of its original. Items do not
        compete here, because many of them may copy the same stretch of the query.
        """
        (found,) = self._scored(Stored(query), [item])
        if not found or _top(found) >= tuning.SURE_SCORE:
            return found
        (reverse,) = self._scored(Stored(item), [query])
        return max(found, [segment.swapped() for segment in reverse], key=_top)


def _top(segments: list[Segment]) -> float:
    return max((segment.score for segment in segments), default=0)


def terms(values: Mapping[str, float]) -> list[list[float]]:
    """Turn evidence into terms for two questions: is it the same scene, and the same moment?

    The more the item moves, the more the second is decided by motion and the less by appearance.
    """
    e = Evidence(**values)
    beyond_chance = max(1, e.keypoint_cells / tuning.CHANCE_SPREAD)
    lined_up = min(1, math.log(beyond_chance, tuning.FULL_SPREAD / tuning.CHANCE_SPREAD))
    lively = e.lively_seconds / (e.lively_seconds + tuning.HALF_LIVELY_SECONDS)
    length = math.sqrt(min(e.moving_seconds, tuning.MOST_SECONDS) / tuning.FULL_SECONDS)
    agreed = (max(e.motion, e.steadied_motion) + e.distinctive_motion) / 2
    own_motion = min(e.steadied_motion, e.distinctive_motion)
    retimed = min(1, abs(math.log2(e.speed)) / tuning.RETIMED_OCTAVES) if e.speed > 0 else 1
    looks = (1 - lively) * e.similarity
    return [
        [e.similarity, lined_up, length * own_motion, -retimed],
        [-lively, looks, length * agreed, lively * agreed, -retimed],
    ]
