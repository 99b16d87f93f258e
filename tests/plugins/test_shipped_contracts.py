"""Every shipped component keeps its contract, on the inputs that its preset gives it."""

from functools import cache

import numpy as np
import pytest
from clips import save, scene

from vidmod.deployments.load import choose_plan
from vidmod.deployments.presets import PRESETS
from vidmod.pipeline.stages import Pipeline
from vidmod.training.cache import write_tensors
from vidmod.training.training_data import Use, Workbench
from vidmod_core.registry import Registry
from vidmod_core.testing import checks_for

SHIPPED = [
    (offer.kind, offer.component.name)
    for offer in Registry().offers
    if offer.component.target.startswith("vidmod_plugins.")
]
QUICK_CLIP = {"clip": {"model": "ViT-B-32-quickgelu", "close_up": False, "int8": True}}
CHANGES = {
    "mssl": {"encoders": {"clip": {"close_up": False, "int8": True}}},
    # Trained, this head is meant to forget which video is which, and a matcher is asked to tell.
    "apivr": {"encoders": QUICK_CLIP, "aggregators": {"apivr": {"weights": False}}},
}
OUTSIDE_PRESETS = {"coclr_rgb": {"weights": False}}


@cache
def pipeline_of(preset):
    return Pipeline(choose_plan(None, {"extends": preset} | CHANGES.get(preset, {})))


def in_its_preset(kind, name):
    """Its options and its inputs there. Only a head or a matcher needs the real ones."""
    for preset in sorted(PRESETS, key=lambda preset: preset != "default"):
        plan = pipeline_of(preset).plan
        for part in plan.parts:
            if (part.kind, part.component.name) == (kind, name) and kind in ("decoder", "index"):
                return {}, None
            if (part.kind, part.component.name) == (kind, name):
                use = Use.of(name, plan, kind)
                bench = Workbench([], [], 0, pipeline_of(preset), use, None, None)
                options = part.options.model_dump(exclude_unset=True)
                return options, lambda frames, as_query, b=bench: b.inputs(
                    frames, as_query=as_query
                )
    return OUTSIDE_PRESETS.get(name, {}), None


@pytest.mark.parametrize(("kind", "name"), SHIPPED)
def test_contract(kind, name, tmp_path):
    options, inputs = in_its_preset(kind, name)
    sample = save(tmp_path / "a.mkv", scene(1, 6)) if kind == "decoder" else None
    if name == "background":
        options = {"weights": tmp_path / "w"}
        write_tensors(tmp_path / "w", {"background": np.eye(128)}, {"component": "background"})
    for check in checks_for(kind, name, options, sample=sample, inputs=inputs):
        check()
