"""A sound fingerprint that survives changes of tempo and pitch, and its matcher."""

from pydantic import Field

from vidmod_core import Component, Options, hookimpl


class FingerprintOptions(Options):
    landmarks_per_second: float = Field(
        default=1.5, gt=0, le=16, description="The rows that the index holds of an item."
    )
    probes_per_second: float = Field(
        default=2.0, gt=0, le=16, description="The rows of a query that are looked up."
    )


class FingerprintMatcherOptions(Options):
    either_way: bool = Field(
        default=False,
        description="The item may be the one under noise or a voice, as a library's video is.",
    )


@hookimpl
def vidmod_aggregators() -> list[Component]:
    return [
        Component(
            name="fingerprint",
            summary="Hashes of the spectrum around its clearest peaks, and a sketch of the rest.",
            target="vidmod_plugins.fingerprint.aggregator:Fingerprint",
            options=FingerprintOptions,
            takes=("sound",),
            gives={"landmarks": "binary", "probes": "binary", "sketch": "packed"},
            one_space=True,
            thread_safe=True,
        )
    ]


@hookimpl
def vidmod_matchers() -> list[Component]:
    return [
        Component(
            name="fingerprint",
            summary="Finds the tempo, pitch and offset at which two sounds are the same recording.",
            target="vidmod_plugins.fingerprint.matcher:FingerprintMatcher",
            options=FingerprintMatcherOptions,
            takes=("binary", "packed"),
            answers=("check",),
            matches_stored=True,
            thread_safe=True,
        )
    ]
