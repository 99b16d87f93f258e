"""SVRTN (He et al. 2021): one short binary code for each clip of a video."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from vidmod_core import Component, OptionalWeights, Options, Training, hookimpl
from vidmod_plugins.kit.pins import pinned_name

_TRAINED_ON = {"80d14f732b49506a": [f"{pinned_name('timm/resnet50.a1_in1k')} at stages [3, 4]"]}

BITS = (128, 256, 512)


class SvrtnOptions(Options):
    weights: OptionalWeights = Path(__file__).with_name("svrtn.safetensors")
    bits: Literal[128, 256, 512] = Field(default=512, description="In a code: 128, 256 or 512.")
    clip_seconds: float = Field(default=4.0, ge=0.5, le=32, description="Shots are cut this short.")
    cut_from: float = Field(
        default=0.25,
        gt=0,
        le=1,
        description="The least change of the colour histogram, from 0 to 1, that can be a cut.",
    )


class HammingOptions(Options):
    score: Literal["segments", "video"] = Field(
        default="segments",
        description="Each run of similar clips, for `check`; or the paper's mean over the query.",
    )
    floor: float = Field(
        default=0.6, gt=0.5, le=1, description="Similarity that a clip needs to join a run."
    )


class SvrtnSettings(Options):
    variants: int = Field(default=4, ge=2, description="Versions of each file, one of them plain.")
    seconds: float = Field(default=8.0, ge=1, description="How much of each video to read.")
    drawn: float = Field(default=0.25, ge=0, description="Drawn slides and graphics for each file.")
    whitening: bool = Field(default=True, description="Start from a fit in closed form.")
    frame_epochs: int = Field(default=10, ge=0, description="Passes for the linear layer.")
    clip_epochs: int = Field(default=5, ge=0, description="Passes for the transformer.")
    clip_frames: Annotated[Literal[3, 5, 7, 9], BeforeValidator(int)] = Field(
        default=5, description="Frames in a training clip."
    )
    masking: bool = Field(default=True, description="Masked frame modelling.")
    negatives: Literal["hardest", "all"] = Field(
        default="all", description="The paper's NCE, or InfoNCE."
    )
    temperature: float = Field(
        default=0.1, gt=0, description="Of the contrastive loss; lower is sharper."
    )
    batch_size: int = Field(default=256, ge=2, description="Examples in a step.")
    learning_rate: float = Field(default=1e-3, gt=0, description="AdamW's, at its peak.")


@hookimpl
def vidmod_aggregators() -> list[Component]:
    return [
        Component(
            name="svrtn",
            summary="Clip codes by shots, set transformer and IsoHash; trained for ResNet-50.",
            target="vidmod_plugins.svrtn.aggregator:ClipHasher",
            options=SvrtnOptions,
            takes=("float", "frames"),
            gives={"codes": "binary"},
            training=Training("vidmod_plugins.svrtn.train:train", SvrtnSettings, "svrtn"),
            extra="torch",
            trained_on=_TRAINED_ON,
        )
    ]


@hookimpl
def vidmod_matchers() -> list[Component]:
    return [
        Component(
            name="hamming",
            summary="Clip-to-clip and frame-to-clip similarity of binary codes.",
            target="vidmod_plugins.svrtn.matcher:Hamming",
            options=HammingOptions,
            takes=("binary",),
            answers=("check", "image", "video"),
        )
    ]
