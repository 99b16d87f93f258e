"""CLIP (Radford et al. 2021) through open_clip: frames, pictures and texts in one space."""

from typing import Annotated

from pydantic import Field

from vidmod_core import Component, HubModel, Mark, ModelError, hookimpl
from vidmod_plugins.kit.options import DeviceOptions

WEIGHTS_FILE = "open_clip_model.safetensors"
INT8_PATCH_SIDES = {("ViT-B-32-quickgelu", "openai"): 32, ("ViT-B-16-quickgelu", "openai"): 16}


class ClipOptions(DeviceOptions):
    model: str = Field(
        default="ViT-B-32-quickgelu", description="One of open_clip's own ViT models."
    )
    pretrained: str = Field(default="openai", description="open_clip's name for its weights.")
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

    def hub_models(self) -> list[HubModel]:
        return [HubModel(self.hub_name(), (WEIGHTS_FILE,))]

    def hub_name(self) -> str:
        if side := INT8_PATCH_SIDES.get((self.model, self.pretrained)):
            return f"timm/vit_base_patch{side}_clip_224.openai"
        import open_clip  # which imports torch, and so takes seconds

        if name := open_clip.get_pretrained_cfg(self.model, self.pretrained).get("hf_hub"):
            return str(name).rstrip("/")
        raise ModelError(
            f'open_clip has no model "{self.model}" with weights "{self.pretrained}". '
            "`open_clip.list_pretrained()` lists the pairs."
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
