"""CLIP (Radford et al. 2021) through open_clip: frames, pictures and texts in one space."""

from typing import Annotated

from pydantic import Field

from vidmod_core import Component, Mark, hookimpl
from vidmod_plugins.kit.options import DeviceOptions

INT8_PATCH_SIDES = {("ViT-B-32-quickgelu", "openai"): 32, ("ViT-B-16-quickgelu", "openai"): 16}


class ClipOptions(DeviceOptions):
    model: str = Field(
        default="ViT-B-32-quickgelu", description="One of open_clip's own ViT models."
    )
    pretrained: str = "openai"
    token_blocks: int = Field(
        default=6, ge=1, description="After how many blocks `tokens` is read."
    )
    close_up: bool = Field(
        default=False,
        description="Add the mirrored middle of each frame to its vector, at twice the cost.",
    )
    int8: Annotated[bool, Mark.RUNTIME] = Field(
        default=False,
        description="On a CPU at auto precision, run OpenAI's ViT-B on pictures in 8-bit integers.",
    )


@hookimpl
def vidmod_encoders() -> list[Component]:
    return [
        Component(
            name="clip",
            summary="CLIP vectors of whole frames and of texts; tokens of every region; words.",
            target="vidmod_plugins.clip.encoder:ClipEncoder",
            options=ClipOptions,
            takes=("frames",),
            gives={"vectors": "float", "tokens": "tokens", "words": "tokens"},
            reads_text=True,
        )
    ]
