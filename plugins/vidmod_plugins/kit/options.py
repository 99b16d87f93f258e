"""Options that every component with a network shares. Importing this imports no torch."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from vidmod_core import Mark, Options

TRANSFORMER_FILES = ("config.json", "preprocessor_config.json", "model*.safetensors*")
Side = Annotated[int, Field(ge=32, le=1024, description="Frames are squashed to this many pixels.")]
Revision = Annotated[
    str | None,
    Field(
        description="A commit on the hub, which pins the model. The presets' are pinned already."
    ),
]


class DeviceOptions(Options):
    device: Annotated[str, Mark.RUNTIME] = Field(
        default="auto",
        pattern=r"^(auto|cpu|cuda(:\d+)?)$",
        description="auto takes CUDA when present.",
    )
    precision: Annotated[Literal["auto", "float32"], Mark.RUNTIME] = Field(
        default="auto", description="auto is float16 on CUDA, and bfloat16 on a CPU that has it."
    )
    batch_size: Annotated[int, Mark.RUNTIME] = Field(
        default=0, ge=0, le=1024, description="Pictures at a time; 0 suits the device."
    )


class ImageModelOptions(DeviceOptions):
    side: Side = 224


class NormalisationOptions(Options):
    beta: float = Field(
        default=0.6, ge=0, description="How much of the background's similarity to deduct."
    )
    neighbours: int = Field(
        default=10, ge=1, description="Background rows that it is averaged over."
    )


class LongRunSettings(Options):
    """The settings of a trainer that goes on getting better for hours."""

    minutes: float = Field(
        default=0,
        ge=0,
        description="Leave out steps so that the run ends in about this time; 0 takes them all.",
    )
    start: Path | None = Field(
        default=None, description="Weights of this component to go on from, such as the shipped."
    )
