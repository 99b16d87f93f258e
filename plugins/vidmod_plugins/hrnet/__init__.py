"""WeChat's similarity alignment model (Liu et al. 2023): copies as lines in a heat map."""

from pathlib import Path

from pydantic import Field

from vidmod_core import Component, Options, Training, Weights, hookimpl


class HrnetOptions(Options):
    weights: Weights = Path(__file__).with_name("hrnet.safetensors")
    keep_from: float = Field(
        default=0.005,
        ge=0,
        le=1,
        description="The classifier's probability from which a tile is parsed.",
    )


class HrnetSettings(Options):
    uploads: int = Field(
        default=1200, ge=16, description="Self-made uploads; a third only calibrate."
    )
    fps: float = Field(
        default=1.0, gt=0, description="Their frame rate: at least the deployment's."
    )
    steps: int = Field(default=4000, ge=1, description="Of the optimiser.")
    batch_size: int = Field(default=24, ge=2, description="Examples in a step.")
    learning_rate: float = Field(default=3e-3, gt=0, description="AdamW's, at its peak.")
    false_flag_rate: float = Field(
        default=0.01, gt=0, lt=1, description="False flags per upload at a score of 0.5."
    )


@hookimpl
def vidmod_matchers() -> list[Component]:
    return [
        Component(
            name="hrnet",
            summary="A false-match classifier, an HRNet heat map and RANSAC on the similarity map.",
            target="vidmod_plugins.hrnet.matcher:HrnetMatcher",
            options=HrnetOptions,
            takes=("float",),
            answers=("check",),
            training=Training("vidmod_plugins.hrnet.train:train", HrnetSettings, "wechat"),
            extra="torch",
        )
    ]
