"""Keeping a trained head on the backbone that it learned from.

A head gives plausible numbers for any input of the right width, so nothing else would notice
that the network before it has been swapped.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from safetensors import SafetensorError, safe_open

from vidmod_core.plan import Part, Stream, file_digest

METADATA_KEY = "backbones"
"""Under this key, a weights file's metadata lists in JSON what `backbones_under` gave for it."""


def backbone_of(part: Part, output: str, inputs: Sequence[Stream]) -> str:
    """Name the network that makes one output of a stage. Pictures come from no network."""
    component = part.component
    if component.gives[output] in ("frames", "grey", "sound"):
        return ""
    if component.keeps_space and inputs:
        return inputs[0].backbone
    if declared := part.options.backbone(output):
        return declared
    name = f"{component.name}.{output}"
    if digests := sorted(map(file_digest, part.weights.values())):
        return f"{name} with weights {' and '.join(digests)}"
    below = backbones_under(part, inputs)
    return f"{name} of {' and '.join(below)}" if below else name


def backbones_under(part: Part, inputs: Sequence[Stream]) -> list[str]:
    """The networks that a stage relies on: those of its inputs, then any that it loads itself."""
    own = [str(model) for model in part.options.hub_models()]
    return [stream.backbone for stream in inputs if stream.backbone] + own


def wrong_backbone(part: Part, inputs: Sequence[Stream]) -> str:
    """Say why a stage's weights do not suit its inputs. The answer is empty if they do.

    Weights that do not say what they were trained on are accepted.
    """
    for file in part.weights.values():
        trained = _recorded(file) or part.component.trained_on.get(file_digest(file), ())
        # A component may use only the first of the inputs that its weights were trained with.
        for expected, found in zip(trained, backbones_under(part, inputs), strict=False):
            if expected != found:
                return (
                    f'{part} has weights that were trained on "{expected}", but it is given '
                    f'"{found}". Use that backbone, or train new weights with '
                    f"`vidmod train {part.component.name} --deployment FILE`."
                )
    return ""


def metadata_of(file: Path) -> dict[str, str]:
    """What a weights file says about itself."""
    try:
        with safe_open(file, "numpy") as opened:
            return opened.metadata() or {}
    except (OSError, SafetensorError, TypeError, ValueError):
        return {}  # A plugin may keep its weights in a format of its own.


def _recorded(file: Path) -> list[str]:
    try:
        return list(json.loads(metadata_of(file).get(METADATA_KEY, "[]")))
    except (TypeError, ValueError):
        return []
