"""What every check is given: the component to test, and drawn footage to test it on."""

import copy
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vidmod_core.components import RowKind, import_target
from vidmod_core.errors import PluginError
from vidmod_core.plan import Part
from vidmod_core.protocols import Inputs
from vidmod_core.records import Array, Embeddings, Frames, Rows

MakeInputs = Callable[[Frames, bool], Inputs]
CheckFunction = Callable[["Harness"], None]
_FPS, _HEIGHT, _WIDTH = 8, 144, 256


class ContractError(AssertionError):
    """A component does not keep to its protocol."""


class Harness:
    """A component, which is built on first use, with inputs for it and ways to judge its output."""

    def __init__(self, part: Part, sample: Path | None, make_inputs: MakeInputs | None) -> None:
        self.part, self.component, self.sample = part, part.component, sample
        self._make_inputs = make_inputs or self._made_up
        self._inputs: dict[object, Inputs] = {}

    @cached_property
    def built(self) -> Any:
        return self.part.build()

    def has_method(self, name: str) -> bool:
        try:
            return callable(getattr(import_target(self.component.target, ""), name, None))
        except PluginError:  # Every other check will report that the class cannot be imported.
            return False

    def require(self, condition: object, complaint: str) -> None:
        if not condition:
            raise ContractError(f"{self.part} {complaint}")

    def inputs(
        self, seed: int, seconds: float, start: float = 0, *, as_query: bool = False
    ) -> Inputs:
        """Return a fresh copy of the inputs for a stretch of the scene that `seed` picks.

        A stretch of 0 seconds is a still image.
        """
        if (key := (seed, seconds, start, as_query)) not in self._inputs:
            self._inputs[key] = self._make_inputs(_footage(seed, seconds, start), as_query)
        return copy.deepcopy(self._inputs[key])

    def require_outputs(self, made: Any, names: Collection[str] = ()) -> None:
        """Require rows of the declared kind for the named outputs, or for all if none is named."""
        for name in names or self.component.gives:
            kind = self.component.gives[name]
            rows = made.get(name) if isinstance(made, Mapping) else None
            wanted = Frames if kind in ("frames", "grey") else Embeddings
            self.require(isinstance(rows, wanted), f'gives no {wanted.__name__} for "{name}"')
            if isinstance(rows, Embeddings) and len(rows):
                self.require(not rows.fault(kind), f'gives "{name}" rows that {rows.fault(kind)}')

    def require_same(self, one: Mapping[str, Rows], other: Mapping[str, Rows], when: str) -> None:
        for name in one.keys() & other.keys():
            self.require(is_same(one[name], other[name]), f'gives other "{name}" rows {when}')

    def _made_up(self, frames: Frames, as_query: bool) -> Inputs:
        kinds = (self.component.query_takes if as_query else None) or self.component.takes
        self.require("packed" not in kinds, "takes packed rows. Pass `inputs` to `checks_for`.")
        return [_rows_of(kind, frames) for kind in kinds]


def is_same(one: Rows, other: Rows) -> bool:
    """Whether two tables agree to within 5%, since a network rounds differently in each batch."""
    if len(one) != len(other) or not np.allclose(one.starts, other.starts):
        return False
    if not len(one):
        return True
    if isinstance(one, Frames) and isinstance(other, Frames):
        return all(map(np.array_equal, one.images, other.images))
    first, second = (
        np.nan_to_num(rows.columns()["vectors"]).astype(float) for rows in (one, other)
    )
    return first.shape == second.shape and bool(
        np.linalg.norm(first - second) <= 0.05 * np.linalg.norm(first)
    )


def _footage(seed: int, seconds: float, start: float) -> Frames:
    """Draw patterned blocks that wander over a patchwork."""
    rng = np.random.default_rng(seed)
    backdrop = sum(_patchwork(rng, side) * share for side, share in ((48, 0.6), (8, 0.4)))
    cast = [(_patchwork(rng, 8)[:32, :32], rng.uniform(0.3, 1.6, (2, 3))) for _ in range(4)]
    times, images = np.arange(max(1, round(seconds * _FPS))) / _FPS, []
    for now in times + start + 50:
        images.append(image := np.array(backdrop, np.uint8))
        for pattern, rates in cast:
            shares = 0.5 + np.sin(rates * now).sum(axis=1) / 6
            top, left = (shares * (_HEIGHT - 32, _WIDTH - 32)).astype(int)
            image[top : top + 32, left : left + 32] = pattern
    return Frames.of(images, times, times + bool(seconds) / _FPS)


def _patchwork(rng: np.random.Generator, side: int) -> Array:
    patches = rng.integers(0, 256, (_HEIGHT // side + 1, _WIDTH // side + 1, 3))
    return patches.repeat(side, axis=0).repeat(side, axis=1)[:_HEIGHT, :_WIDTH]


def _rows_of(kind: RowKind, frames: Frames) -> Rows:
    if kind == "grey":
        greys = [image.mean(axis=2).astype(np.uint8) for image in frames.images]
        return Frames.of(greys, frames.starts, frames.ends)
    some = frames[::_FPS]
    some = Frames.of(list(some.images), some.starts, np.minimum(some.starts + 1, frames.ends[-1]))
    if kind == "frames":
        return some
    cells = np.array([i.reshape(8, _HEIGHT // 8, 16, -1).mean(axis=(1, 3)) for i in some.images])
    cells = (cells - cells.mean(axis=(1, 2), keepdims=True)).astype(np.float32)
    vectors = cells.reshape(len(some), -1) / np.linalg.norm(cells, axis=(1, 2))[:, None]
    forms = {
        "binary": np.packbits(vectors > 0, axis=1),
        "tokens": cells,
        "score": abs(vectors[:, :1]),
    }
    return Embeddings.like(some, forms.get(kind, vectors))
