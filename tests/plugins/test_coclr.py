import copy

import cv2
import numpy as np
import pytest
import torch
from helpers import aggregated, each_second, shaken, unit, unit_vectors

from vidmod_core import Embeddings, Frames
from vidmod_plugins.coclr import CoclrOptions, CoclrSettings, FlowOptions
from vidmod_plugins.coclr.aggregator import Streams
from vidmod_plugins.coclr.flow import Flow
from vidmod_plugins.coclr.loss import info_nce, mine, multi_instance_nce, uber_nce
from vidmod_plugins.coclr.moco import Moco, Queues
from vidmod_plugins.coclr.model import Projected, Stream
from vidmod_plugins.kit.heads import padded

LOGITS = torch.tensor([[1.0, 0, 0]])
NOISE = np.random.default_rng(0).integers(0, 256, (128, 200), np.uint8)
TEXTURE = cv2.GaussianBlur(NOISE, (0, 0), 1.5)


def test_with_the_own_key_alone_the_losses_agree():
    own = torch.tensor([[True, False, False]])
    losses = info_nce(LOGITS), uber_nce(LOGITS, own), multi_instance_nce(LOGITS, own)
    assert [loss.item() for loss in losses] == pytest.approx([0.5514] * 3, abs=1e-4)


def test_with_two_positives_they_differ():
    two = torch.tensor([[True, True, False]])
    assert multi_instance_nce(LOGITS, two).item() == pytest.approx(0.2382, abs=1e-4)
    assert uber_nce(LOGITS, two).item() == pytest.approx(1.0514, abs=1e-4)
    assert multi_instance_nce(-1000 * LOGITS, torch.tensor([[True, False, False]])).isfinite()


def test_mining_takes_the_nearest_from_other_sources():
    similarities = torch.tensor([[0.9, 0.1, 0.8, 0.7, 0.2], [0.1, 0.2, 0.3, 0.4, 0.5]])
    is_same = torch.tensor([0, 1])[:, None] == torch.tensor([0, 2, 3, 4, 1])
    assert mine(similarities, is_same, 2).nonzero().tolist() == [[0, 2], [0, 3], [1, 2], [1, 3]]


@pytest.mark.parametrize("batch", [1, 3, 5, 7])
def test_queues_stay_aligned_as_they_wrap(batch):
    queues = Queues(5, 1, 1)
    for sources in torch.arange(17).split(batch):
        queues.add(sources[:, None] * 1.0, sources[:, None] * -1.0, sources)
    assert sorted(queues.sources.tolist()) == [12, 13, 14, 15, 16]
    assert queues.keys[:, 0].tolist() == (-queues.others[:, 0]).tolist() == queues.sources.tolist()


@pytest.mark.parametrize("kind", ["coclr", "infonce", "ubernce"])
def test_a_step_moves_the_key_by_momentum_and_the_miner_not_at_all(kind):
    query, miner = (shaken(Projected(Stream(128))) for _ in "ab")
    moco = Moco(query.requires_grad_(True), miner, 8, CoclrSettings(positives=2, momentum=0.9))
    clips = [padded([unit_vectors(3, 10 * side + n) for n in range(8)]) for side in range(3)]
    sources, classes = torch.arange(8), torch.arange(8) % 2
    moco.queues.add(*moco.embed_keys(*clips[1:]), sources)
    before, optimiser = copy.deepcopy(moco), torch.optim.SGD(query.parameters(), 0.5)

    moco.loss(kind, clips, sources, classes, keeps_own_key=False).backward()
    optimiser.step()
    moco.follow()
    assert not torch.equal(query.stream.direct.weight, before.query.stream.direct.weight)
    for name, key in moco.key.named_parameters():
        wanted = 0.9 * before.key.get_parameter(name) + 0.1 * query.get_parameter(name)
        assert torch.allclose(key, wanted, atol=1e-7)
        assert torch.equal(moco.miner.get_parameter(name), before.miner.get_parameter(name))


def test_flow_of_a_moving_texture():
    flow, before, after = Flow(FlowOptions()), TEXTURE[:, 10:138], TEXTURE[:, 8:136]
    assert np.median(flow.between(before, after), axis=(0, 1)) == pytest.approx([2, 0], abs=0.1)
    mirrored = flow.between(cv2.flip(before, 1), cv2.flip(after, 1))
    assert np.median(mirrored, axis=(0, 1)) == pytest.approx([-2, 0], abs=0.1)
    assert (flow.picture(np.zeros((4, 4, 2)), 0.1) == (128, 128, 0)).all()


def test_flow_is_a_speed_and_needs_adjacent_frames():
    def pictures(fps, step, shape=np.s_[:]):
        images = [TEXTURE[:, 60 - n * step :][:, :128][shape].copy() for n in range(fps + 1)]
        seconds = np.arange(fps + 1) / fps
        frames = Frames.of(images, seconds, seconds + 1 / fps)
        return Flow(FlowOptions()).encode([frames], {"frames"})["frames"].images

    slow, quick = pictures(8, 3), pictures(24, 1)
    assert len(slow) == len(quick) == 4
    assert np.median(slow[1][..., 0]) == pytest.approx(np.median(quick[1][..., 0]), abs=3)
    assert len(pictures(1, 24)) == 0
    assert len(pictures(12, 0)) == 0
    assert len(pictures(8, 3, np.s_[:14])) == 4


@pytest.mark.parametrize("window", [1, 3, 100])
def test_untrained_clips_are_means_and_fuse_by_share(window):
    rgb, flow = unit_vectors(6, 0), unit_vectors(3, 1, 64)
    streams = Streams(CoclrOptions(weights=False, flow_share=0.25))
    made = aggregated(streams, [each_second(rgb), each_second(flow)], window)
    assert np.allclose(made["rgb"].vectors, unit(rgb[:-1] + rgb[1:]), atol=1e-6)
    assert made["flow"].starts.tolist() == [0, 1, 2]
    cosines = {name: rows.vectors[0] @ rows.vectors[1] for name, rows in made.items()}
    assert cosines["fused"] == pytest.approx(0.75 * cosines["rgb"] + 0.25 * cosines["flow"])


def test_a_video_without_flow_has_rows_as_wide_as_any_other():
    made = aggregated(
        Streams(CoclrOptions()), [each_second(unit_vectors(1, 0, 512)), Embeddings.empty()]
    )
    assert made["fused"].vectors.shape == (1, 512 + 768)
    assert not len(made["flow"])
