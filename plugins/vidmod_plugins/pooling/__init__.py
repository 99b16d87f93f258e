"""Averages over time, and the matcher that ranks them for `search`."""

from typing import Self

from pydantic import Field, model_validator

from vidmod_core import Component, Options, hookimpl


class WindowOptions(Options):
    seconds: float = Field(default=3.0, gt=0)
    stride_seconds: float = Field(default=1.0, ge=0.05)

    @model_validator(mode="after")
    def _leaves_no_gaps(self) -> Self:
        if self.stride_seconds > self.seconds:
            raise ValueError("stride_seconds is over seconds, which would skip frames")
        return self


class MeanOptions(Options):
    seconds: float | None = Field(
        default=None, ge=1, description="Start anew this often; unset is never."
    )


@hookimpl
def vidmod_aggregators() -> list[Component]:
    return [
        Component(
            name="window",
            summary="The mean of the whole frames in each sliding window.",
            target="vidmod_plugins.pooling.aggregators:Windows",
            options=WindowOptions,
            takes=("float",),
            gives={"vectors": "float"},
            keeps_space=True,
        ),
        Component(
            name="mean",
            summary="The mean of the whole frames of a video, or of each long stretch.",
            target="vidmod_plugins.pooling.aggregators:Mean",
            options=MeanOptions,
            takes=("float",),
            gives={"vectors": "float"},
            keeps_space=True,
        ),
    ]


@hookimpl
def vidmod_matchers() -> list[Component]:
    return [
        Component(
            name="cosine",
            summary="The item's row that is nearest any row of the query.",
            target="vidmod_plugins.pooling.cosine:Cosine",
            takes=("float",),
            answers=("text", "image", "video"),
        )
    ]
