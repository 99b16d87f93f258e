"""What a trainer is handed, so that it needs nothing from the SDK."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from vidmod_core.protocols import Inputs
from vidmod_core.records import Array, Frames
from vidmod_core.sampling import Sampling

T = TypeVar("T")


class Workshop(Protocol):
    """The user's footage, and the deployment around the component that is learning."""

    @property
    def files(self) -> Sequence[Path]:
        """Videos and pictures, in a stable order."""

    @property
    def seed(self) -> int: ...

    @property
    def options(self) -> Any:
        """The component's options in this deployment."""

    def read(self, file: Path, sampling: Sampling, seconds: float) -> Frames:
        """The opening `seconds` of a file. One that is unreadable is reported and gives no rows."""

    def inputs(self, frames: Frames, *, as_query: bool = False) -> Inputs:
        """What the component would be given for a video of these colour frames."""

    def track(self, steps: Iterable[T], label: str, total: int) -> Iterator[T]:
        """Show progress through `steps`."""


@dataclass(frozen=True)
class Trained:
    tensors: Mapping[str, Array]
    figures: Mapping[str, float]  # measured on footage that was held out


class Trainer(Protocol):
    def __call__(self, workshop: Workshop, settings: Any) -> Trained:
        """Learn weights, or raise TrainingError saying what is missing."""
