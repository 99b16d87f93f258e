"""The hooks. Every command loads this module, so it only describes: it imports no FAISS."""

from pydantic import Field

from vidmod_core import Component, Options, hookimpl

VIDMOD_API = 1


class GradientOptions(Options):
    cells: int = Field(default=12, ge=2, le=64, description="Along each side of the grid.")


class EveryOptions(Options):
    rows: int = Field(default=4, ge=1, description="One row of so many is kept.")


class DiagonalOptions(Options):
    floor: float = Field(default=0.93, description="The cosine from which two frames are the same.")
    rows: int = Field(default=8, ge=1, description="The length of a run that scores 0.5.")


@hookimpl
def vidmod_decoders() -> list[Component]:
    return [Component(name="y4m", summary="Uncompressed video.", target="vidmod_plain.decoder:Y4m")]


@hookimpl
def vidmod_encoders() -> list[Component]:
    return [
        Component(
            name="gradients",
            summary="How brightness changes across a coarse grid.",
            target="vidmod_plain.encoder:Gradients",
            options=GradientOptions,
            takes=("frames",),
            gives={"vectors": "float"},
        )
    ]


@hookimpl
def vidmod_aggregators() -> list[Component]:
    return [
        Component(
            name="every",
            summary="Every so many rows.",
            target="vidmod_plain.aggregator:Every",
            options=EveryOptions,
            takes=("float",),
            gives={"vectors": "float"},
            keeps_space=True,
        )
    ]


@hookimpl
def vidmod_indexes() -> list[Component]:
    return [
        Component(
            name="faiss",
            summary="Exact search in memory.",
            target="vidmod_plain.index:Faiss",
            takes=("float",),
        )
    ]


@hookimpl
def vidmod_matchers() -> list[Component]:
    return [
        Component(
            name="diagonal",
            summary="The longest run of equal frames, at the item's own speed.",
            target="vidmod_plain.matcher:Diagonal",
            options=DiagonalOptions,
            takes=("float",),
            answers=("check",),
        )
    ]
