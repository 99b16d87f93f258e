"""Any image model that transformers can load, as a frame encoder."""

from pydantic import Field

from vidmod_core import Component, HubModel, hookimpl
from vidmod_plugins.kit.options import TRANSFORMER_FILES, ImageModelOptions
from vidmod_plugins.kit.pins import hub_model, pinned_name


class HfOptions(ImageModelOptions):
    model: str = Field(default="facebook/dinov2-small", description="Its name on the model hub.")
    revision: str = Field(
        default="main",
        description="A branch, tag or commit on the hub. Only a commit pins a model of your own.",
    )

    def backbone(self, output: str) -> str:
        return pinned_name(self.model, self.revision)

    def hub_models(self) -> list[HubModel]:
        return [hub_model(self.model, TRANSFORMER_FILES, self.revision)]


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
            extra="torch",
        )
    ]
