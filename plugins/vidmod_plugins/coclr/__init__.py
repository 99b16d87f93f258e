"""CoCLR (Han et al. 2020): what happens in a video, learned from RGB and flow without labels."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from vidmod_core import Component, OptionalWeights, Options, Training, hookimpl
from vidmod_plugins.kit.pins import CLIP_B32, pinned_name

_RESNET = f"{pinned_name('timm/resnet18.a1_in1k')} at stages [3, 4]"
_TRAINED_ON = {"ee179c7a3c484c20": [CLIP_B32, _RESNET]}


class FlowOptions(Options):
    fps: float = Field(default=4.0, gt=0, description="Flow pictures a second, at most.")
    side: int = Field(
        default=128,
        ge=64,  # OpenCV's DIS can crash on less
        le=1024,
        description="Frames are squashed to this many pixels.",
    )
    fastest: float = Field(
        default=0.5, gt=0, description="The speed that saturates, in frame sides a second."
    )


class CoclrOptions(Options):
    weights: OptionalWeights = Path(__file__).with_name("coclr.safetensors")
    clip_seconds: float = Field(default=2.0, ge=0.5, le=32, description="Clips overlap by half.")
    flow_share: float = Field(
        default=0.2, gt=0, lt=1, description="Of the cosine of two fused rows."
    )


class CoclrSettings(Options):
    loss: Literal["coclr", "infonce", "ubernce"] = Field(
        default="coclr", description="After the InfoNCE start. UberNCE learns from the labels."
    )
    labels: bool = Field(
        default=False, description="Each file's folder is its class, to measure with."
    )
    variants: int = Field(default=3, ge=1, description="Versions of each video, one of them plain.")
    seconds: float = Field(default=16.0, ge=1, description="How much of each video to read.")
    first_epochs: int = Field(default=10, ge=0, description="Of InfoNCE, for each view.")
    cycles: int = Field(default=2, ge=0, description="Rounds of co-training.")
    epochs: int = Field(default=10, ge=0, description="For each view in each cycle.")
    positives: int = Field(default=5, ge=1, description="K: how many are mined.")
    queue: int | None = Field(
        default=None, ge=2, description="By default as long as the training set, up to 2,048."
    )
    batch_size: int = Field(default=32, ge=1, description="Examples in a step.")
    learning_rate: float = Field(default=1e-3, gt=0, description="AdamW's, at its peak.")
    momentum: float = Field(default=0.99, ge=0, le=1, description="Of the key encoder.")
    temperature: float = Field(
        default=0.07, gt=0, description="Of the contrastive loss; lower is sharper."
    )
    anchor: float = Field(default=0.03, ge=0, description="Holds each head near its backbone.")
    held_out: float = Field(default=0.1, gt=0, le=0.5, description="Share of videos to measure on.")

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if self.loss == "ubernce" and not self.labels:
            raise ValueError("ubernce needs labels=true, and videos in a folder for each class")
        if self.queue is not None and self.queue <= self.positives:
            raise ValueError("queue must be longer than positives")
        return self


@hookimpl
def vidmod_encoders() -> list[Component]:
    return [
        Component(
            name="flow",
            summary="Optical flow between adjacent frames, as pictures for any image backbone.",
            target="vidmod_plugins.coclr.flow:Flow",
            options=FlowOptions,
            takes=("grey",),
            gives={"frames": "frames"},
        )
    ]


@hookimpl
def vidmod_aggregators() -> list[Component]:
    return [
        Component(
            name="coclr",
            summary="Clips by RGB, by flow and by both; ships trained for CLIP and ResNet-18.",
            target="vidmod_plugins.coclr.aggregator:Streams",
            options=CoclrOptions,
            takes=("float", "float"),
            gives={"fused": "float", "rgb": "float", "flow": "float"},
            training=Training("vidmod_plugins.coclr.train:train", CoclrSettings, "coclr"),
            extra="torch",
            trained_on=_TRAINED_ON,
        ),
        Component(
            name="coclr_rgb",
            summary="The RGB stream of `coclr`'s weights alone, which computes no flow.",
            target="vidmod_plugins.coclr.aggregator:Streams",
            options=CoclrOptions,
            takes=("float",),
            gives={"rgb": "float"},
            extra="torch",
            trained_on=_TRAINED_ON,
        ),
    ]
