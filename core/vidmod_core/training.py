"""What a trainer is handed, so that it needs nothing from the SDK."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from vidmod_core.protocols import Inputs
from vidmod_core.records import Array, Frames
from vidmod_core.sampling import Sampling

T = TypeVar("T")


@dataclass(frozen=True)
class Caption:
    """A sentence that some part of a video fits."""

    file: Path
    text: str
    span: tuple[float, float] | None  # the seconds of that part, if the user gave them
    place: str  # file and line, for messages


@dataclass(frozen=True)
class Variant:
    """A way to read a file for training."""

    name: str = ""  # stands for `edit` in the cache, so other edits need other names
    edit: Callable[[list[Array]], list[Array]] | None = None  # gets a run of frames of one size
    seconds: float | None = None  # read no further
    density: int = 1  # times as many frames a second as the deployment samples


class Workshop(Protocol):
    """The user's footage, and the deployment around the component that is learning.

    A file that is unreadable is reported to the user and gives no rows.
    """

    @property
    def files(self) -> Sequence[Path]:
        """Videos and pictures, in a stable order."""

    @property
    def captions(self) -> Sequence[Caption]:
        """Not empty if the component's `Training` has `needs_captions`."""

    @property
    def seed(self) -> int: ...

    @property
    def options(self) -> Any:
        """The component's options in this deployment."""

    @property
    def reads_text(self) -> bool:
        """Whether a text can reach the component."""

    def label(self, file: Path) -> str:
        """A file's class: the name of its folder."""

    def read(self, file: Path, sampling: Sampling, seconds: float) -> Frames:
        """The opening `seconds` of a file."""

    def inputs(self, frames: Frames, *, as_query: bool = False) -> Inputs:
        """What the component would be given for a video of these colour frames."""

    def features(self, file: Path, variant: Variant) -> Inputs:
        """What it would be given for a file, with no rows for frames. Cached between runs."""

    def text_features(self, text: str) -> Inputs:
        """What it would be given for a text. Cached between runs. May raise QueryError."""

    def remember(self, name: str, tensors: Mapping[str, Array]) -> None:
        """Keep a checkpoint until the weights are written."""

    def recall(self, name: str) -> dict[str, Array]:
        """The checkpoint that an interrupted run of the same job left, or nothing."""

    def track(self, steps: Iterable[T], label: str, total: int) -> Iterator[T]:
        """Show progress through `steps`."""

    def tell(self, message: str) -> None:
        """Give the user a line of news."""


@dataclass(frozen=True)
class Trained:
    tensors: Mapping[str, Array]
    figures: Mapping[str, float]  # measured on footage that was held out
    untrained: Mapping[str, float] = field(default_factory=dict)  # the same, before training


class Trainer(Protocol):
    def __call__(self, workshop: Workshop, settings: Any) -> Trained:
        """Learn weights, or raise TrainingError saying what is missing."""
