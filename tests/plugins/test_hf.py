"""Classifiers and SigLIP from the hub, against what transformers itself makes of them."""

from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from clips import save, scene
from PIL import Image
from tiny_models import tiny_classifier, tiny_siglip

import vidmod
from vidmod_core import Frames, ModelError, QueryError
from vidmod_plugins.hf import ClassifierOptions, SiglipOptions
from vidmod_plugins.hf.classifier import Classifier
from vidmod_plugins.hf.siglip import SiglipEncoder

EXAMPLES = Path(__file__).parents[2] / "examples/deployments"
PICTURES = [scene(seed, 1)[0] for seed in (1, 2)]
FRAMES = Frames.of([np.asarray(picture) for picture in PICTURES], [0, 1], [1, 2])


def classes(model, **options):
    options = ClassifierOptions(model=str(model), precision="float32", **options)
    return Classifier(options).encode([FRAMES], {"classes"})["classes"]


@pytest.mark.parametrize("problem", [None, "multi_label_classification"])
def test_a_classifier_agrees_with_its_pipeline(problem, tmp_path):
    rows = classes(tiny_classifier(tmp_path, problem_type=problem))
    pipeline = transformers.pipeline("image-classification", str(tmp_path), device="cpu")
    for second, theirs in enumerate(pipeline(PICTURES)):
        own = rows[rows.starts == second]
        expected = {one["label"]: one["score"] for one in theirs}
        assert dict(zip(own.texts, own.scores, strict=True)) == pytest.approx(expected, abs=1e-4)
        assert (own.scores.sum() == pytest.approx(1)) == (problem is None)


def test_a_model_without_trained_classes_is_refused():
    with pytest.raises(ModelError, match="has no trained classes"):
        classes("facebook/dinov2-small")


def test_a_class_of_a_timm_model_breaks_a_policy(tmp_path):
    board = np.kron(np.indices((9, 16)).sum(axis=0) % 2, np.full((16, 16), 255)).astype(np.uint8)
    shown = [Image.fromarray(board).convert("RGB").resize(PICTURES[0].size)] * len(scene(1, 2))
    model = "timm/resnet18.a1_in1k"
    rows = Classifier(ClassifierOptions(model=model)).encode(
        [Frames.of([np.asarray(shown[0])], [0], [0])], {"classes"}
    )["classes"]
    name = rows.texts[rows.scores.argmax()]
    assert "LABEL" not in name
    changes = {
        "extends": EXAMPLES / "classifier.toml",
        "encoders": {"classifier": {"model": model}},
    }
    with vidmod.open(tmp_path / "store") as store:
        store.init(deployment=changes)
        store.set_policy("boards", classes=[name], threshold=float(rows.scores.max()) / 2)
        (label,) = store.check(save(tmp_path / "a.mp4", scene(1, 3) + shown)).labels
    assert label.text == name
    assert (label.start, label.end) == pytest.approx((3, 5), abs=0.6)


def test_siglip_agrees_with_transformers(tmp_path):
    folder = str(tiny_siglip(tmp_path))
    encoder = SiglipEncoder(SiglipOptions(model=folder, precision="float32"))
    small = [picture.resize((32, 32)) for picture in (PICTURES[0], *PICTURES)]
    frames = Frames.of([np.asarray(picture) for picture in small], [0, 1, 2], [1, 2, 3])
    pixels = transformers.AutoImageProcessor.from_pretrained(folder)(small, return_tensors="pt")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = tokenizer(["a kite"], padding="max_length", max_length=64, return_tensors="pt").input_ids
    with torch.inference_mode():
        theirs = transformers.AutoModel.from_pretrained(folder)(ids, **pixels)
    assert np.allclose(
        encoder.encode([frames], ())["vectors"].vectors, theirs.image_embeds, 0, 1e-4
    )
    assert np.allclose(
        encoder.encode_text("A kite", ())["vectors"].vectors, theirs.text_embeds, 0, 1e-4
    )
    with pytest.raises(QueryError, match="65 tokens"):
        encoder.encode_text("a" * 65, ())
