import subprocess
import sys

import numpy as np
import pytest
from clips import disguised, scene

from vidmod_core import Frames, ModelError
from vidmod_plugins.clip import ClipOptions
from vidmod_plugins.clip.encoder import ClipEncoder
from vidmod_plugins.clip.int8 import Int8Tower
from vidmod_plugins.descriptor import DescriptorOptions
from vidmod_plugins.descriptor.encoder import Descriptor
from vidmod_plugins.kit.onnx import int8 as quantised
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


def test_texts_stay_in_float32():
    encoder = clip()
    assert isinstance(encoder.tower, Int8Tower)
    ours, exact = (e.encode_text("a kite", BOTH) for e in (encoder, clip(precision="float32")))
    assert np.array_equal(ours["vectors"].vectors, exact["vectors"].vectors)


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
import vidmod_plugins.regions.encoder, vidmod_plugins.verify.matcher
from vidmod_core import Frames
from vidmod_plugins.clip.encoder import ClipEncoder, ClipOptions
from vidmod_plugins.descriptor.encoder import Descriptor, DescriptorOptions

frames = Frames.of([np.zeros((9, 9, 3), np.uint8)], [0], [1])
made = ClipEncoder(ClipOptions(int8=True, device="cpu")).encode([frames], {"vectors", "tokens"})
Descriptor(DescriptorOptions()).encode([made["tokens"]], {"vectors"})
print("light", *{"torch", "open_clip", "scipy"} & sys.modules.keys())
"""


def test_describing_imports_nothing_heavy():
    command = [sys.executable, "-c", _DESCRIBE]
    assert subprocess.check_output(command, text=True).split() == ["light"]
