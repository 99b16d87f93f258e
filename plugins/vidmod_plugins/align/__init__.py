"""Three classic aligners from the VCSL benchmark (He et al. 2022). None needs training."""

from pydantic import Field, PositiveFloat

from vidmod_core import Component, Options, hookimpl
from vidmod_plugins.kit.alignment.hough import SPEEDS


class AlignOptions(Options):
    floor: float = Field(
        default=0.2, ge=-1, lt=1, description="A similarity below this does not count."
    )
    most_segments: int = Field(default=4, ge=1, description="The limit for each item in a window.")


class HoughOptions(AlignOptions):
    speeds: list[PositiveFloat] = Field(
        default=list(SPEEDS),
        min_length=1,
        description="The speeds to try, in item seconds for each query second.",
    )


class NetworkOptions(AlignOptions):
    neighbours: int = Field(
        default=5, ge=1, description="Item frames that each query frame may link to."
    )
    max_step: int = Field(
        default=4, ge=1, description="Frames that one link may advance on either side."
    )


class DynamicOptions(AlignOptions):
    max_weak: int = Field(
        default=3, ge=0, description="Cells under the floor that a path may cross."
    )


@hookimpl
def vidmod_matchers() -> list[Component]:
    return [
        Component(
            name=name,
            summary=summary,
            target=f"vidmod_plugins.align.{name}:Aligner",
            options=options,
            takes=("float",),
            answers=("check",),
            thread_safe=True,
        )
        for name, options, summary in (
            ("hough", HoughOptions, "Temporal Hough voting: straight runs, at several speeds."),
            ("network", NetworkOptions, "Temporal network: the heaviest chains of near frames."),
            ("dynamic", DynamicOptions, "Dynamic programming: paths that may bend."),
        )
    ]
