import numpy as np
import open_clip
import pytest
import torch
from clips import scene

from vidmod_core import WHOLE, Frames, ModelError, QueryError, Region
from vidmod_plugins.clip import ClipOptions
from vidmod_plugins.clip.encoder import ClipEncoder
from vidmod_plugins.hf import HfOptions
from vidmod_plugins.hf.encoder import HfEncoder
from vidmod_plugins.timm import TimmOptions
from vidmod_plugins.timm.encoder import TimmEncoder

RESNET = "timm/resnet18.a1_in1k"
PICTURES = [scene(1, 1)[0], scene(1, 1)[2], scene(2, 1)[0]]
FRAMES = Frames.of([np.asarray(p.resize((224, 224))) for p in PICTURES], [0, 1, 2], [1, 2, 3])


@pytest.fixture(scope="module")
def clip():
    return ClipEncoder(ClipOptions(batch_size=2))


@torch.inference_mode()
def test_clip_agrees_with_open_clip(clip):
    model, _, transform = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", "openai")
    pixels = torch.stack([transform(picture.resize((224, 224))) for picture in PICTURES])
    theirs = model.eval().encode_image(pixels, normalize=True).numpy()
    assert (clip.encode([FRAMES], {"vectors"})["vectors"].vectors * theirs).sum(
        axis=1
    ).min() > 0.999
    text = model.encode_text(open_clip.tokenize(["a red kite"]), normalize=True).numpy()
    assert np.allclose(
        clip.encode_text("a red kite", {"vectors"})["vectors"].vectors, text, atol=1e-4
    )


def test_clip_gives_tokens_for_regions_and_vectors_for_whole_frames(clip):
    frames = Frames.of(FRAMES.images, [0, 0, 1], [1, 1, 2], [WHOLE, Region(0, 0, 0.5, 1), WHOLE])
    made = clip.encode([frames], {"vectors", "tokens"})
    assert made["tokens"].vectors.shape == (3, 49, 768)
    alone = clip.encode([FRAMES[::2]], {"vectors"})["vectors"]
    assert (made["vectors"].vectors * alone.vectors).sum(axis=1).min() > 0.999


def test_clip_gives_vectors_for_regions_if_asked(clip):
    frames = Frames.of(FRAMES.images, [0, 0, 1], [1, 1, 2], [WHOLE, Region(0, 0, 0.5, 1), WHOLE])
    made = ClipEncoder(ClipOptions(regions=True, int8=True)).encode([frames], {"vectors"})
    whole = clip.encode([FRAMES], {"vectors"})["vectors"]
    assert np.array_equal(made["vectors"].regions, frames.regions)
    assert (made["vectors"].vectors * whole.vectors).sum(axis=1).min() > 0.99


def test_held_pictures_are_embedded_once(clip, monkeypatch):
    one, _, two = FRAMES.images
    half = Region(0, 0, 0.5, 1)
    images, seconds = [one, two, one.copy(), two, two], [0, 0, 1, 1, 2]
    frames = Frames.of(images, seconds, np.add(seconds, 1), [WHOLE, half, WHOLE, half, WHOLE])
    plain = clip.encode([FRAMES[::2]], {"vectors", "tokens"})
    counts, early = [], clip.towers.image.early
    monkeypatch.setattr(
        clip.towers.image, "early", lambda some: counts.append(len(some)) or early(some)
    )
    made = clip.encode([frames], {"vectors", "tokens"})
    assert counts == [3]
    assert np.allclose(made["vectors"].vectors, plain["vectors"].vectors[[0, 0, 1]], atol=0.01)
    assert np.array_equal(made["tokens"].vectors[:4], plain["tokens"].vectors[[0, 1, 0, 1]])


def test_text_past_the_limit_is_refused_and_not_cut(clip):
    assert len(clip.encode_text("dog " * 75, {"vectors"})["vectors"]) == 1
    with pytest.raises(QueryError, match="76 tokens"):
        clip.encode_text("dog " * 76, {"vectors"})
    with pytest.raises(QueryError, match="more than the 75 tokens"):
        clip.encode_text("ha" * 50_000, {"vectors"})


@pytest.mark.parametrize(
    ("model", "pretrained", "message"),
    [
        ("ViT-B-32", "openai", 'another activation.*Set model = "ViT-B-32-quickgelu"'),
        ("ViT-L-14-CLIPA", "datacomp1b", "sets final_ln_after_pool, no_ln_pre, pool_type"),
        ("RN50-quickgelu", "openai", "not one of open_clip's own ViT models"),
    ],
)
def test_a_clip_that_would_be_run_wrongly_is_refused(model, pretrained, message):
    with pytest.raises(ModelError, match=message):
        ClipEncoder(ClipOptions(model=model, pretrained=pretrained))


@pytest.mark.parametrize(
    ("build", "options", "outputs"),
    [
        (ClipEncoder, ClipOptions(int8=True, device="cpu", close_up=True), {"vectors", "tokens"}),
        (ClipEncoder, ClipOptions(precision="float32"), {"vectors"}),
        (HfEncoder, HfOptions(side=56, precision="float32"), {"vectors", "tokens"}),
        (TimmEncoder, TimmOptions(model=RESNET, side=64, precision="float32"), {"vectors"}),
    ],
)
def test_windows_get_the_same_rows_together_as_apart(build, options, outputs):
    region = Frames.of(FRAMES.images[:1], [5], [6], [Region(0, 0, 0.5, 1)])
    held = Frames.of(FRAMES.images[[2, 2]], [0, 1], [1, 2])
    encoder, batch = build(options), [[FRAMES[:2]], [region], [held]]
    for inputs, together in zip(batch, encoder.encode_many(batch, outputs), strict=True):
        apart = encoder.encode(inputs, outputs)
        for name in outputs:
            assert np.array_equal(together[name].starts, apart[name].starts)
            assert np.allclose(together[name].vectors, apart[name].vectors, rtol=2e-3, atol=1e-4)


def test_dinov2_tells_scenes_apart():
    vectors = HfEncoder(HfOptions(side=112)).encode([FRAMES], {"vectors"})["vectors"].vectors
    assert vectors.shape == (3, 384)
    assert vectors[0] @ vectors[0] == pytest.approx(1, abs=1e-4)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.05
