import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import open_clip
import pytest
from clips import disguised, scene
from hypothesis import example, given
from hypothesis import strategies as st

from vidmod_core import Frames, ModelError
from vidmod_plugins.clip import ClipOptions, towers
from vidmod_plugins.clip.encoder import ClipEncoder
from vidmod_plugins.clip.onnx_image import OnnxImageTower
from vidmod_plugins.clip.tokenizer import token_ids
from vidmod_plugins.clip.torch_model import TorchClip
from vidmod_plugins.descriptor import DescriptorOptions
from vidmod_plugins.descriptor.encoder import Descriptor
from vidmod_plugins.kit.onnx import int8 as quantised
from vidmod_plugins.kit.onnx import providers
from vidmod_plugins.kit.onnx.graph import Graph
from vidmod_plugins.kit.onnx.providers import thread_count

PICTURES = [scene(seed, 0.1)[0] for seed in range(4)]
FRAMES = Frames.of([*map(np.asarray, PICTURES + disguised(PICTURES))], range(8), range(1, 9))
BOTH = {"vectors", "tokens"}


def clip(**options):
    return ClipEncoder(ClipOptions(int8=True, device="cpu", **options))


def cosines(one, other):
    return (one.vectors * other.vectors).sum(axis=1)


@pytest.fixture(scope="module")
def made():
    return clip().encode([FRAMES], BOTH)


def test_features_match_those_of_float32(made):
    exact, descriptor = (
        clip(precision="float32").encode([FRAMES], BOTH),
        Descriptor(DescriptorOptions()),
    )
    coarse = clip().encode([FRAMES], {"tokens"})
    copies = [descriptor.encode([m["tokens"]], {"vectors"})["vectors"] for m in (coarse, exact)]
    for found in (cosines(*copies), cosines(made["vectors"], exact["vectors"])):
        assert found.mean() > 0.985
        assert 0.97 < found.min() < 0.9999


@pytest.mark.parametrize(
    "options", [{"model": "ViT-B-16-quickgelu", "close_up": True}, {"token_blocks": 12}]
)
def test_other_options_match_float32_too(options):
    fast, exact = (
        clip(precision=precision, **options).encode([FRAMES[:2]], {"vectors"})["vectors"]
        for precision in ("auto", "float32")
    )
    assert cosines(fast, exact).min() > 0.97


def test_a_picture_does_not_depend_on_its_batch(made):
    alone = clip(batch_size=1).encode([FRAMES[2:5]], BOTH)
    assert np.array_equal(alone["tokens"].vectors, made["tokens"].vectors[2:5])
    assert np.allclose(alone["vectors"].vectors, made["vectors"].vectors[2:5], atol=1e-5)


def test_a_cpu_without_vnni_gets_the_same_numbers(made, monkeypatch):
    monkeypatch.setattr(quantised, "_signed_weights_are_safe", lambda: False)
    tokens = clip().encode([FRAMES[:2]], BOTH)["tokens"]
    assert np.array_equal(tokens.vectors, made["tokens"].vectors[:2])


def test_texts_match_torch():
    ported, original = clip(), clip(precision="float32")
    assert isinstance(ported.towers.image, OnnxImageTower)
    assert isinstance(original.towers.image, TorchClip)
    for text in ("", "a kite", "Two dogs don't RUN, at the caf\u00e9!", "dog " * 75):
        ours, exact = ported.encode_text(text, BOTH), original.encode_text(text, BOTH)
        assert np.allclose(ours["vectors"].vectors, exact["vectors"].vectors, atol=1e-5)
        assert np.allclose(ours["words"].vectors, exact["words"].vectors, atol=1e-3)


@given(st.text(max_size=30))
@example(
    "It's 2024:  &amp;lt;Zo\u00eb&gt; \u201cdidn\u2019t\u201d see \u732b \U0001f600 caf\u00c3\u00a9"
)
def test_tokens_are_those_of_open_clip(text):
    assert token_ids(text, 9999)[1:-1] == open_clip_tokenizer().encode(text)


@cache
def open_clip_tokenizer():
    return open_clip.get_tokenizer("ViT-B-32-quickgelu")


@pytest.fixture
def without_torch(monkeypatch):
    """A host with an NVIDIA driver, on which neither torch nor open_clip can be found."""
    monkeypatch.setattr(providers, "_has_nvidia_driver", lambda: True)
    for module in (providers, towers):
        monkeypatch.setattr(module, "find_spec", lambda name: None)


def test_float32_without_torch_matches_torch(request):
    exact = clip(precision="float32").encode([FRAMES[:2]], BOTH)
    request.getfixturevalue("without_torch")
    ported = ClipEncoder(ClipOptions())
    assert ported.towers.image.rounding == "none"
    ours = ported.encode([FRAMES[:2]], BOTH)
    assert np.allclose(ours["vectors"].vectors, exact["vectors"].vectors, atol=1e-4)
    assert np.allclose(ours["tokens"].vectors, exact["tokens"].vectors, atol=0.01)


def test_a_driver_alone_leaves_clip_on_the_cpu(without_torch):
    assert ClipEncoder(ClipOptions(int8=True)).towers.image.rounding == "fine"
    with pytest.raises(ModelError, match='needs a GPU and the extra "torch"'):
        ClipEncoder(ClipOptions(device="cuda"))


def test_a_gpu_is_used_if_onnx_runtime_offers_it(without_torch, monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CUDAExecutionProvider"])
    tower = ClipEncoder(ClipOptions(int8=True, device="cuda:1")).towers.image
    assert tower.providers == [("CUDAExecutionProvider", {"device_id": 1})]
    assert tower.rounding == "none"


def test_a_gpu_that_torch_can_use_goes_to_torch(monkeypatch):
    monkeypatch.setattr(towers, "torch_has_cuda", lambda: True)
    assert isinstance(ClipEncoder(ClipOptions(int8=True)).towers.image, TorchClip)


def test_threads_share_one_encoder_from_its_first_use(made, monkeypatch):
    built, compiled, encoder = [], Graph.compiled, clip()
    monkeypatch.setattr(Graph, "compiled", lambda *given: built.append(1) or compiled(*given))
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda n: encoder.encode([FRAMES[n : n + 1]], BOTH), range(4)))
    assert len(built) == 2  # each half of the image tower, once
    tokens = np.concatenate([own["tokens"].vectors for own in rows])
    assert np.array_equal(tokens, made["tokens"].vectors[:4])


def test_too_many_blocks_are_refused():
    with pytest.raises(ModelError, match="has 12 blocks"):
        clip(token_blocks=13)


@pytest.mark.parametrize(("limit", "count"), [("3", 3), ("5,2", 5)])
def test_threads_follow_the_limit(monkeypatch, limit, count):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert thread_count() == count


_DESCRIBE = """
import sys
import numpy as np
import vidmod_plugins.mssl.matcher, vidmod_plugins.regions.encoder, vidmod_plugins.verify.matcher
from vidmod_core import Frames
from vidmod_plugins.clip.encoder import ClipEncoder, ClipOptions
from vidmod_plugins.descriptor.encoder import Descriptor, DescriptorOptions

frames = Frames.of([np.zeros((9, 9, 3), np.uint8)], [0], [1])
clip = ClipEncoder(ClipOptions(int8=True, device="cpu"))
clip.encode_text("a kite", {"vectors"})
made = clip.encode([frames], {"vectors", "tokens"})
Descriptor(DescriptorOptions()).encode([made["tokens"]], {"vectors"})
print("light", *{"torch", "open_clip", "scipy"} & sys.modules.keys())
"""


def test_describing_imports_nothing_heavy():
    command = [sys.executable, "-c", _DESCRIBE]
    assert subprocess.check_output(command, text=True).split() == ["light"]
