"""Finding what a video shows between two samples, and neither of them shows.

It looks for pictures and not for cuts, so a shot may come in by a fade, a dissolve or a wipe, or
fill only a part of the frame. Footage that merely moves is also unlike the samples around it, but
it is then unlike its own next frame too. So the faster a frame changes, the newer it must be.
"""

from collections.abc import Sequence

import numpy as np

from vidmod_core import Array
from vidmod_plugins.pyav.pictures import Picture
from vidmod_plugins.pyav.sketches import Sketch

# A frame is new if its difference from every sample is over a floor, plus its difference from the
# frame beside it times a factor. Lower numbers give more samples, and each costs a model's run.
_WHOLE_FLOOR, _WHOLE_FACTOR = 0.12, 5.0
_PART_FLOOR, _PART_FACTOR = 0.4, 12.0
_UNRELATED_FROM = 0.8  # A whole frame that differs this much is new, however fast it changes.
_SUDDEN_FROM = 0.6
_MOST_WAITING = 16  # Waiting frames take memory.


class ShortShots:
    """Takes glances at one track for one sampling. It may choose any of them, and nothing else.

    So the rate of glances bounds the work, and there is no allowance for a strobe to use up.
    """

    def __init__(self) -> None:
        self._sampled: Sketch | None = None  # the newest sample
        self._before: Sketch | None = None  # the glance before the waiting ones
        self._waiting: list[tuple[Picture, Sketch]] = []

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= _MOST_WAITING

    def glance(self, picture: Picture) -> None:
        if picture.sketch:
            self._waiting.append((picture, picture.sketch))

    def before(self, picture: Picture) -> Sketch | None:
        """The newest glance or sample, other than this frame's own."""
        earlier = [sketch for other, sketch in self._waiting if other is not picture]
        return earlier[-1] if earlier else self._before

    def note_sample(self, picture: Picture) -> None:
        self._sampled = self._before = picture.sketch

    def missed(self, following: Picture | None) -> list[Picture]:
        """The glances since the last call that need a sample, in order.

        `following` comes next, and is sampled or glanced at in its turn.
        """
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return []
        after = following.sketch if following else None
        row = [self._before, *(sketch for _, sketch in waiting), after]
        shown, chosen = [sketch for sketch in (self._sampled, after) if sketch], []
        beside = [[s for s in (row[n], row[n + 2]) if s] for n in range(len(waiting))]
        paces = [_least(sketch, near) for (_, sketch), near in zip(waiting, beside, strict=True)]
        # The steadiest frame of a shot is the furthest from its transitions.
        for number in np.argsort(paces, kind="stable").tolist():
            if _is_new(sketch := waiting[number][1], shown, beside[number], paces[number]):
                shown.append(sketch)
                chosen.append(number)
        self._before = row[-2]
        if chosen:
            self._sampled = waiting[max(chosen)][1]
        return [waiting[number][0] for number in sorted(chosen)]


def is_sudden(sketch: Sketch | None, beside: Sketch | None) -> bool:
    """Whether a frame is unlike one that is a glance away, as a whole or in a part."""
    return bool(sketch and beside and sketch.part_differences(beside).max() > _SUDDEN_FROM)


def _is_new(sketch: Sketch, shown: Sequence[Sketch], beside: Sequence[Sketch], pace: float) -> bool:
    if sketch.is_blank:
        return False
    if _least(sketch, shown) > min(_WHOLE_FLOOR + _WHOLE_FACTOR * pace, _UNRELATED_FROM):
        return True
    spare = _least_by_part(sketch, shown) - _PART_FLOOR
    return bool(spare.max() > 0 and (spare > _PART_FACTOR * _least_by_part(sketch, beside)).any())


def _least(sketch: Sketch, others: Sequence[Sketch]) -> float:
    return min(map(sketch.difference, others), default=1.0)


def _least_by_part(sketch: Sketch, others: Sequence[Sketch]) -> Array:
    differences = [sketch.part_differences(other) for other in others]
    return np.asarray(np.min(differences, axis=0) if differences else 1.0)
