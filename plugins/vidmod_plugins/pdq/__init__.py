"""Meta's PDQ hash, and matching uploads against lists of it."""

from pydantic import Field

from vidmod_core import Component, Options, hookimpl


class PdqOptions(Options):
    min_quality: int = Field(default=50, ge=0, le=100, description="Plainer frames get no hash.")
    exact: bool = Field(
        default=False, description="Meta's blur to the pixel; right for frames at their own size."
    )


class PdqMatchOptions(Options):
    max_distance: int = Field(
        default=31, ge=0, le=63, description="Of 256 bits; Meta's is 31, and higher flags more."
    )
    frames: int = Field(
        default=3, ge=1, description="Hashes in a row that give a score of 0.5, if a list has them."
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
