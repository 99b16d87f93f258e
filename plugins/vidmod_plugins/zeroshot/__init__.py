"""Policies from sentences and a few examples, for any encoder that reads pictures and texts."""

from pathlib import Path

from pydantic import Field

from vidmod_core import Component, Options, Training, Weights, hookimpl

_PROMPTS = "{}|a photo of {}.|a video of {}.|a low resolution photo of {}.|a picture that shows {}."


class ZeroShotOptions(Options):
    weights: Weights = Field(
        default=Path(__file__).with_name("zeroshot.safetensors"),
        description="The ordinary uploads that scores are calibrated on.",
    )


class ZeroShotSettings(Options):
    files: int = Field(default=4000, ge=1, description="Files to read, at most.")
    looks: int = Field(default=4000, ge=100, description="Distinct frames to keep, at most.")
    prompts: str = Field(
        default=_PROMPTS,
        pattern=r"^[^|{}]*\{\}[^|{}]*(\|[^|{}]*\{\}[^|{}]*)*$",
        description="Ways to word a sentence, which goes where {} is, with | between them.",
    )
    floor: float = Field(
        default=-3.4,
        description="The log-odds that a sentence needs against the vocabulary; higher flags less.",
    )


@hookimpl
def vidmod_matchers() -> list[Component]:
    return [
        Component(
            name="zeroshot",
            summary="Judges a policy's sentences and examples, calibrated on ordinary uploads.",
            target="vidmod_plugins.zeroshot.matcher:ZeroShotMatcher",
            options=ZeroShotOptions,
            takes=("float", "packed"),
            judges=("sentences", "examples"),
            training=Training("vidmod_plugins.zeroshot.train:train", ZeroShotSettings),
            thread_safe=True,
        )
    ]
