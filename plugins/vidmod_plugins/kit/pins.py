"""The exact backbones that vidmod's presets and defaults use.

Never change an entry. A store's recipes name a model but not its commit, so other weights under
the same name would be compared with the old ones. Pin new weights with the option `revision`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from vidmod_core import HubModel


@dataclass(frozen=True)
class Pin:
    commit: str
    sha256: Mapping[str, str]  # of each file that decides the model's output


PINS = {
    "timm/vit_base_patch32_clip_224.openai": Pin(
        "a6f597a30f7b82c51704746581f9a4e41421e878",
        {
            "open_clip_model.safetensors": (
                "e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31"
            ),
        },
    ),
    "timm/vit_base_patch16_clip_224.openai": Pin(
        "977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d",
        {
            "open_clip_model.safetensors": (
                "4b8699299b1e8997753c64b052ba32031449d5d853f55a039148560ee02b820f"
            ),
        },
    ),
    "facebook/dinov2-small": Pin(
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        {
            "config.json": "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
            "model.safetensors": "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
            "preprocessor_config.json": (
                "14e780d86fa1861f8751f868d7f45425b5feb55c38ca26f152ca5097ab30f828"
            ),
        },
    ),
    "FacebookAI/roberta-base": Pin(
        "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
        {
            "config.json": "ef0185e2aae6e06c5f105a285006952c340e20c7dbf43c86ec82601b13fc45e9",
            "model.safetensors": "5bde1d28afb363d0103324efeb5afc8b2b397fe5e04beabb9b1ef355255ade81",
        },
    ),
    "timm/resnet50.a1_in1k": Pin(
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        {
            "config.json": "ff00d936f02c3b5f9f80a169d651ed28f9b6dc9cb1fd0464f92da4761caaac50",
            "model.safetensors": "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
        },
    ),
    "timm/resnet18.a1_in1k": Pin(
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        {
            "config.json": "a15887d36094642dbffa237f2c7b66101d7f8ab704c45981b9fafb107cd99d28",
            "model.safetensors": "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        },
    ),
}


def pinned_revision(name: str, revision: str | None = None) -> str:
    """The revision to load. For a model that is listed above, "main" means its pinned commit."""
    if revision and revision != "main":
        return revision
    return PINS[name].commit if name in PINS else "main"


def hub_model(name: str, files: tuple[str, ...], revision: str | None = None) -> HubModel:
    return HubModel(name, files, pinned_revision(name, revision))


def pinned_name(name: str, revision: str | None = None) -> str:
    """The model's name with its revision, for `Options.backbone`."""
    return str(hub_model(name, (), revision))


def clip_backbone(model: str, pretrained: str, revision: str | None = None) -> str:
    return f"CLIP {model} ({pretrained}" + (f"@{revision})" if revision else ")")


# What the shipped heads were trained on, as the encoders' `Options.backbone` names it.
CLIP_B32 = clip_backbone("ViT-B-32-quickgelu", "openai")
CLIP_B16 = clip_backbone("ViT-B-16-quickgelu", "openai")
