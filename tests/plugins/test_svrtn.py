from pathlib import Path
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from clips import scene
from helpers import aggregated, each_second, shaken, spans, unit_vectors
from hypothesis import given
from hypothesis import strategies as st

from vidmod_core import WHOLE, Embeddings, Frames
from vidmod_plugins.kit.heads import padded
from vidmod_plugins.svrtn import HammingOptions, SvrtnOptions, SvrtnSettings
from vidmod_plugins.svrtn.aggregator import ClipHasher
from vidmod_plugins.svrtn.isohash import hash_axes, random_axes, rotation
from vidmod_plugins.svrtn.loss import clip_nce, nce, random_mask
from vidmod_plugins.svrtn.matcher import Hamming, clip_similarities, video_similarity
from vidmod_plugins.svrtn.model import SetTransformer
from vidmod_plugins.svrtn.pairs import clip_pair, read_footage

UNTRAINED = ClipHasher(SvrtnOptions(weights=False, bits=128, clip_seconds=4))


def frames_of(images):
    seconds = np.arange(len(images))
    return Frames.of([np.asarray(image) for image in images], seconds, seconds + 1)


def test_a_clip_is_a_set():
    transformer, frames = shaken(SetTransformer()), unit_vectors(9, 0, 512)
    batch, mask = padded([frames[:5], frames[[3, 0, 4, 2, 1]], frames])
    batch[0, 5:] = torch.tensor(frames[5:])
    masked, shuffled, longer = transformer(batch, mask)
    alone = transformer(*padded([frames[:5]]))[0]
    assert torch.allclose(masked, alone, atol=1e-5)
    assert torch.allclose(shuffled, alone, atol=1e-5)
    assert not torch.allclose(longer, alone, atol=1e-2)


def test_losses():
    eye = torch.eye(3)
    assert nce(eye, eye, 1).item() == pytest.approx(0.3133, abs=1e-4)
    assert nce(eye, eye, 1, hardest=False).item() == pytest.approx(0.5514, abs=1e-4)
    assert clip_nce([eye, eye], [eye, eye], 1).item() == pytest.approx(4 * 0.31326, abs=1e-4)
    assert set(random_mask(500, 5).sum(dim=1).tolist()) == {1, 2, 3, 4, 5}


def test_isohash_gives_every_bit_the_same_variance():
    samples = np.random.default_rng(0).normal(size=(2000, 96)) * np.geomspace(5, 0.1, 96)
    samples -= samples.mean(axis=0)
    turn = rotation(np.geomspace(5, 0.1, 64))
    assert np.allclose(turn @ turn.T, np.eye(64), atol=1e-8)
    variances = (samples @ hash_axes(samples, 64)).var(axis=0)
    assert np.abs(variances / variances.mean() - 1).max() < 0.02
    assert np.array_equal(hash_axes(samples[:70], 64), random_axes(96, 64))


def test_similarities():
    one, other = (each_second(np.array([[bits]], np.uint8)) for bits in (0b11110000, 0b11000000))
    assert clip_similarities(one, other).cells[0, 0] == pytest.approx(0.75)
    assert video_similarity(np.array([[1, 0.5], [0.25, 0.75]])) == 0.875


@given(st.integers(1, 40), st.sampled_from([3, 5, 9]), st.integers(0, 999))
def test_a_positive_is_centred_on_a_frame_of_its_anchor(frames, length, seed):
    anchor, positive = clip_pair(frames, length, Random(seed))
    assert len(anchor) == len(positive) == length
    assert positive[length // 2] in anchor
    assert 0 <= min(*anchor, *positive) <= max(*anchor, *positive) < frames


@pytest.mark.parametrize("window", [1, 4, 100])
def test_no_clip_crosses_a_cut(window):
    frames = frames_of((scene(1, 6) + scene(2, 3) + scene(3, 5))[::16])
    codes = aggregated(UNTRAINED, [each_second(unit_vectors(14, 0)), frames], window)["codes"]
    clips = list(zip(codes.starts, codes.ends, strict=True))
    assert clips == [(0, 4), (4, 6), (6, 9), (9, 13), (13, 14)]
    assert (codes.vectors.shape, codes.vectors.dtype) == ((5, 16), np.uint8)


def test_a_region_that_lasts_gets_its_own_code():
    inset, flicker = (0.1, 0.1, 0.5, 0.5), (0.6, 0.6, 0.9, 0.9)
    starts = np.array([0, 0, 1, 1, 1, 2, 2, 3])
    regions = np.array([WHOLE, inset, WHOLE, inset, flicker, WHOLE, inset, WHOLE], np.float32)
    rows = Embeddings.spanning(unit_vectors(8, 0), starts, starts + 1, regions)
    codes = aggregated(UNTRAINED, [rows, frames_of(scene(1, 4)[::16])])["codes"]
    assert np.allclose(codes.regions, [WHOLE, inset])


def test_runs_of_clips_become_segments():
    codes = np.random.default_rng(0).integers(0, 256, (60, 64), np.uint8)
    item, query = codes[:30], np.vstack([codes[30:35], codes[10:16], codes[35:45], codes[25:28]])
    pair = [each_second(query)], [[each_second(item)]]
    (segments,) = Hamming(HammingOptions()).match(*pair)
    assert sorted(map(spans, segments)) == [(5, 11, 10, 16), (21, 24, 25, 28)]
    ((whole,),) = Hamming(HammingOptions(score="video")).match(*pair)
    assert 0.7 < whole.score < 0.75
    assert whole.evidence["best_clips"] == pytest.approx(1)


def test_cached_edits_are_named_after_the_pictures_that_they_may_paste_in():
    def names(filler):
        asked = []
        workshop = SimpleNamespace(
            files=[Path("a.mp4")],
            read=lambda *_: frames_of(scene(filler, 1)[:1]),
            track=lambda steps, *_: steps,
            features=lambda _, variant: asked.append(variant.name) or [rows],
        )
        read_footage(workshop, SvrtnSettings(variants=2))
        return asked

    rows = each_second(unit_vectors(2, 0))
    (plain, edited), (other_plain, other_edited) = names(1), names(2)
    assert names(1) == [plain, edited]
    assert plain == other_plain
    assert edited != other_edited
