"""Frame scene splitting (Wang et al. 2023): finding the pictures inside a picture."""

from pydantic import Field

from vidmod_core import Component, Options, hookimpl


class RegionOptions(Options):
    most: int = Field(
        default=9, ge=1, le=16, description="The most regions in a frame, besides the whole."
    )
    min_support: float = Field(
        default=0.45,
        gt=0,
        le=1,
        description="The share of each side that must lie on a sharp edge. Lower finds more.",
    )
    stretch_frames: int = Field(
        default=4, ge=1, le=64, description="For how many frames an edge must last."
    )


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
