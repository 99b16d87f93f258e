"""Decoding videos and sound with PyAV, and pictures with Pillow."""

from typing import Annotated

from pydantic import Field

from vidmod_core import Component, Mark, Options, hookimpl


class PyAVOptions(Options):
    fast: bool = Field(default=True, description="Skip non-reference frames and the loop filter.")
    gap_seconds: Annotated[float, Mark.RUNTIME] = Field(
        default=0.67,
        ge=0,
        le=0.85,
        description="With `fast`, a check's first look may skip this much before a keyframe.",
    )
    fewest_fps: Annotated[float | None, Mark.RUNTIME] = Field(
        default=None, ge=2, description="It has no effect. Deployments of version 0.1.0 name it."
    )
    max_pixels: Annotated[int, Mark.RUNTIME] = Field(
        default=80_000_000, gt=0, lt=2**31, description="Larger frames are refused."
    )
    max_seconds: Annotated[float, Mark.RUNTIME] = Field(
        default=86_400.0, gt=0, description="Longer videos and sounds are refused."
    )
    max_fps: Annotated[float, Mark.RUNTIME] = Field(
        default=1000.0, gt=0, description="Videos with more frames a second are refused."
    )
    refuses_spatial_sound: Annotated[bool, Mark.RUNTIME] = Field(
        default=False,
        description="An iPhone's APAC track, which cannot be decoded, is an error even beside AAC.",
    )


@hookimpl
def vidmod_decoders() -> list[Component]:
    return [
        Component(
            name="pyav",
            summary="Videos, animations and still images, upright and with square pixels. Sound.",
            target="vidmod_plugins.pyav.decoder:PyAVDecoder",
            options=PyAVOptions,
            reads_sound=True,
        )
    ]
