"""A second, closer look at candidates: do the pictures line up, and do they move together?

To any frame descriptor, the same scene at another moment looks like a copy. But only a real copy
also changes in the same places at the same times.
"""

from pathlib import Path

from pydantic import Field

from vidmod_core import Component, Options, Training, Weights, hookimpl


class KeypointOptions(Options):
    count: int = Field(default=160, ge=8, le=1024, description="Keypoints to keep for each frame.")


class VerifyOptions(Options):
    weights: Weights = Path(__file__).with_name("verify.safetensors")
    floor: float = Field(
        default=0.08, ge=-1, lt=1, description="A similarity below this does not count."
    )
    promise: float = Field(
        default=0.7,
        ge=0,
        description="A run is examined if its similarity over the floor sums to this. "
        "Lower costs more time.",
    )


class VerifySettings(Options):
    uploads: int = Field(default=700, ge=8, description="Self-made uploads to fit the scores on.")
    false_flag_rate: float = Field(
        default=0.01, gt=0, lt=1, description="False flags per upload at a score of 0.5."
    )


@hookimpl
def vidmod_encoders() -> list[Component]:
    return [
        Component(
            name="keypoints",
            summary="SIFT keypoints of each frame, for `verify`.",
            target="vidmod_plugins.verify.keypoints:KeypointEncoder",
            options=KeypointOptions,
            takes=("frames",),
            gives={"points": "packed"},
            thread_safe=True,
        ),
        Component(
            name="motion",
            summary="How brightness changes from frame to frame on a coarse grid, for `verify`.",
            target="vidmod_plugins.verify.motion:MotionEncoder",
            takes=("grey",),
            gives={"changes": "packed"},
            looks_back=True,
            thread_safe=True,
        ),
    ]


@hookimpl
def vidmod_matchers() -> list[Component]:
    return [
        Component(
            name="verify",
            summary="Hough proposals, lined up by keypoints and confirmed by motion.",
            target="vidmod_plugins.verify.matcher:Verifier",
            options=VerifyOptions,
            takes=("float", "packed", "packed"),
            query_takes=("float", "grey"),
            answers=("check",),
            matches_stored=True,
            takes_every_shot=True,
            training=Training("vidmod_plugins.verify.train:train", VerifySettings, extra="torch"),
            thread_safe=True,
        )
    ]
