"""Writing down speech with Whisper (Radford et al. 2022)."""

from pydantic import Field

from vidmod_core import Component, HubModel, hookimpl
from vidmod_plugins.kit.options import DeviceOptions, Revision
from vidmod_plugins.kit.pins import hub_model

_FILES = ("config.json", "generation_config.json", "model*.safetensors*", "tokenizer.json")


class WhisperOptions(DeviceOptions):
    model: str = Field(
        default="openai/whisper-base",
        description="Its name on the model hub. openai/whisper-small hears more, and is slower.",
    )
    revision: Revision = None
    language: str | None = Field(
        default=None, description='A code such as "en". Without it, the language is detected.'
    )

    def hub_models(self) -> list[HubModel]:
        return [hub_model(self.model, _FILES, self.revision)]


@hookimpl
def vidmod_aggregators() -> list[Component]:
    return [
        Component(
            name="whisper",
            summary="Spoken words with their seconds, for a policy's words.",
            target="vidmod_plugins.whisper.aggregator:WhisperAggregator",
            options=WhisperOptions,
            takes=("sound",),
            gives={"texts": "detections"},
            thread_safe=True,
            extra="speech",
        )
    ]
