"""Frame scene splitting (Wang et al. 2023): finding the pictures inside a picture."""

from pydantic import Field

from vidmod_core import Component, Options, hookimpl


class RegionOptions(Options):
    most: int = Field(
        default=9, ge=1, le=16, description="Regions in a frame, besides the whole frame."
    )
    min_support: float = Field(
        default=0.45,
        gt=0,
        le=1,
        description="Share of each side on a sharp edge; lower finds more.",
    )
    stretch_frames: int = Field(default=4, ge=1, le=64, description="How long an edge must last.")


@hookimpl
def vidmod_encoders() -> list[Component]:
    return [
        Component(
            name="regions",
            summary="Each frame, and the pictures set into it: grids, insets, bars, backdrops.",
            target="vidmod_plugins.regions.encoder:RegionSplitter",
            options=RegionOptions,
            takes=("frames",),
            gives={"frames": "frames"},
            thread_safe=True,
        )
    ]
