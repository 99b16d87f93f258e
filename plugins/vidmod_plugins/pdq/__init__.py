"""Meta's PDQ hash, and matching uploads against lists of it."""

from pydantic import Field

from vidmod_core import Component, Options, hookimpl


class PdqOptions(Options):
    min_quality: int = Field(
        default=50, ge=0, le=100, description="A frame of lower quality gets no hash."
    )
    exact: bool = Field(
        default=False, description="Blur exactly as Meta does, which suits unscaled frames."
    )


class PdqMatchOptions(Options):
    max_distance: int = Field(
        default=31,
        ge=0,
        le=63,
        description="How many of 256 bits may differ. Meta uses 31, and higher flags more.",
    )
    frames: int = Field(
        default=3,
        ge=1,
        description="Matching hashes in a row that score 0.5. A shorter list needs fewer.",
    )


@hookimpl
def vidmod_encoders() -> list[Component]:
    return [
        Component(
            name="pdq",
            summary="The PDQ hash of each frame.",
            target="vidmod_plugins.pdq.encoder:PdqEncoder",
            options=PdqOptions,
            takes=("frames",),
            gives={"hashes": "binary"},
            space="pdq",
            thread_safe=True,
        ),
        Component(
            name="pdq_turned",
            summary="The PDQ hashes of each grey frame in all eight orientations, for queries.",
            target="vidmod_plugins.pdq.encoder:TurnedPdqEncoder",
            options=PdqOptions,
            takes=("grey",),
            gives={"hashes": "binary"},
            space="pdq",
            thread_safe=True,
        ),
    ]


@hookimpl
def vidmod_matchers() -> list[Component]:
    return [
        Component(
            name="pdq",
            summary="Runs of PDQ hashes that match in order, with their seconds.",
            target="vidmod_plugins.pdq.matcher:PdqMatcher",
            options=PdqMatchOptions,
            takes=("binary",),
            answers=("check",),
            matches_stored=True,
            thread_safe=True,
        )
    ]
