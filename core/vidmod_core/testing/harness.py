"""What every check is given: the component to test, and made-up media to test it on."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vidmod_core.components import import_target
from vidmod_core.errors import PluginError
from vidmod_core.labels import Detections
from vidmod_core.plan import Part
from vidmod_core.protocols import Inputs, Outputs
from vidmod_core.records import Embeddings, Frames, Rows
from vidmod_core.sound import Medium, Sound
from vidmod_core.testing import made_up

MakeInputs = Callable[[Any, bool], Inputs]
"""It is given Frames, or Sound, and whether they are a query."""

CheckFunction = Callable[["Harness"], None]
_RECORDS = {"frames": Frames, "grey": Frames, "sound": Sound, "detections": Detections}


class ContractError(AssertionError):
    """A component does not keep to its protocol."""


class Harness:
    """A component, which is built on first use, with inputs for it and ways to judge its output."""

    def __init__(
        self, part: Part, sample: Path | None, make_inputs: MakeInputs | None, medium: Medium
    ) -> None:
        self.part, self.component, self.sample, self.medium = part, part.component, sample, medium
        self.make_inputs = make_inputs or self._made_up
        self.has_made_up_inputs = make_inputs is None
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
        """Return a fresh copy of the inputs for a stretch of the scene or tune that `seed` picks.

        A stretch of 0 seconds is a still image, or a scrap of sound.
        """
        if (key := (seed, seconds, start, as_query)) not in self._inputs:
            make = made_up.sound if self.medium == "sound" else made_up.footage
            self._inputs[key] = self.make_inputs(make(seed, seconds, start), as_query)
        return copy.deepcopy(self._inputs[key])

    def require_outputs(self, made: Any, names: Collection[str] = ()) -> None:
        """Require rows of the declared kind for the named outputs, or for all if none is named."""
        for name in names or self.component.gives:
            kind = self.component.gives[name]
            rows = made.get(name) if isinstance(made, Mapping) else None
            wanted = _RECORDS.get(kind, Embeddings)
            self.require(isinstance(rows, wanted), f'gives no {wanted.__name__} for "{name}"')
            if isinstance(rows, Embeddings | Sound | Detections) and len(rows):
                self.require(not rows.fault(kind), f'gives "{name}" rows that {rows.fault(kind)}')

    def require_rows(self, made: Outputs) -> None:
        """The other checks would pass if it never gave any."""
        reads = "detections" in self.component.gives.values()
        hint = ". Pass `inputs` that hold something for it to find." if reads else ""
        self.require(any(map(len, made.values())), f"gives no rows at all{hint}")

    def joined(self, parts: Sequence[Outputs], names: Collection[str]) -> Outputs:
        """The named outputs of several calls, once each has been checked."""
        for part in parts:
            self.require_outputs(part, names)
        return {name: Rows.join([part[name] for part in parts]) for name in names}

    def require_same(self, one: Mapping[str, Rows], other: Mapping[str, Rows], when: str) -> None:
        for name in one.keys() & other.keys():
            self.require(is_same(one[name], other[name]), f'gives other "{name}" rows {when}')

    def _made_up(self, media: Frames | Sound, as_query: bool) -> Inputs:
        kinds = (self.component.query_takes if as_query else None) or self.component.takes
        self.require("packed" not in kinds, "takes packed rows. Pass `inputs` to `checks_for`.")
        return [made_up.rows_of(kind, media) for kind in kinds]


def is_same(one: Rows, other: Rows) -> bool:
    """Whether two tables agree to within 5%, since a network rounds differently in each batch."""
    if len(one) != len(other) or not np.allclose(one.starts, other.starts):
        return False
    if not len(one):
        return True
    columns, others = one.columns(), other.columns()
    for name in ("images", "samples", "texts"):
        if name in columns:
            return all(map(np.array_equal, columns[name], others[name]))
    first, second = (np.nan_to_num(table["vectors"]).astype(float) for table in (columns, others))
    return first.shape == second.shape and bool(
        np.linalg.norm(first - second) <= 0.05 * np.linalg.norm(first)
    )


def in_windows(inputs: Inputs) -> list[Inputs]:
    """Ten seconds, in windows of three."""
    return [[r[(r.starts >= at) & (r.starts < at + 3)] for r in inputs] for at in range(0, 10, 3)]
