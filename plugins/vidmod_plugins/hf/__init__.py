"""Any image model that transformers can load, as a frame encoder."""

from pydantic import Field

from vidmod_core import Component, hookimpl
from vidmod_plugins.kit.options import DeviceOptions


class HfOptions(DeviceOptions):
    model: str = Field(default="facebook/dinov2-small", description="Its name on the model hub.")
    revision: str = "main"
    side: int = Field(
        default=224, ge=32, le=1024, description="Frames are squashed to this many pixels."
    )


@hookimpl
def vidmod_encoders() -> list[Component]:
    return [
        Component(
            name="hf",
            summary="Vectors and patch tokens from a transformers image model, such as DINOv2.",
            target="vidmod_plugins.hf.encoder:HfEncoder",
            options=HfOptions,
            takes=("frames",),
            gives={"vectors": "float", "tokens": "tokens"},
        )
    ]
