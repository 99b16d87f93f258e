from collections.abc import Sequence

import numpy as np
import pytest
from clips import FPS, SIZE, disguised, scene
from PIL import Image

from vidmod_core import Frames, Options
from vidmod_plugins.clip import ClipOptions
from vidmod_plugins.clip.encoder import ClipEncoder
from vidmod_plugins.descriptor import DescriptorOptions
from vidmod_plugins.descriptor.encoder import Descriptor
from vidmod_plugins.regions import RegionOptions
from vidmod_plugins.regions.encoder import RegionSplitter
from vidmod_plugins.verify import KeypointOptions, VerifyOptions
from vidmod_plugins.verify.keypoints import KeypointEncoder
from vidmod_plugins.verify.matcher import Verifier
from vidmod_plugins.verify.motion import MotionEncoder


def sampled(pictures, fps, mode):
    images = [np.asarray(picture.convert(mode)) for picture in pictures[:: FPS // fps]]
    seconds = np.arange(len(images)) / fps
    return Frames.of(images, seconds, seconds + 1 / fps)


@pytest.fixture(scope="module")
def videos():
    """Each video as a query and as a store keeps it."""
    clip, descriptor = ClipEncoder(ClipOptions(int8=True)), Descriptor(DescriptorOptions())

    def forms(pictures):
        frames, grey = sampled(pictures, 1, "RGB"), sampled(pictures, 8, "L")
        regions = RegionSplitter(RegionOptions()).encode([frames], {"frames"})["frames"]
        tokens = clip.encode([regions], {"tokens"})["tokens"]
        vectors = descriptor.encode([tokens], {"vectors"})["vectors"]
        points = KeypointEncoder(KeypointOptions()).encode([frames], {"points"})["points"]
        changes = MotionEncoder(Options()).encode([grey], {"changes"})["changes"]
        return {"decoded": [vectors, grey], "stored": [vectors, points, changes]}

    return {
        "film": forms(scene(1, 12)),
        "upload": forms(scene(2, 2) + disguised(scene(1, 6, start=4))),
        "lookalike": forms(scene(1, 6, start=30)),
        "other": forms([Image.effect_mandelbrot(SIZE, (-2, -1, 1, 1), 50)] * 4 * FPS),
    }


def flagged(query, item):
    (segments,) = Verifier(VerifyOptions()).match(query, [item])
    return [
        (s.query_start, s.query_end, s.item_start, s.item_end) for s in segments if s.score >= 0.5
    ]


@pytest.mark.parametrize("form", ["decoded", "stored"])
def test_a_copy_is_placed_and_another_moment_is_not_flagged(videos, form):
    film = videos["film"]["stored"]
    assert flagged(videos["upload"][form], film) == [pytest.approx((2, 8, 4, 10), abs=0.5)]
    assert not flagged(videos["lookalike"][form], film)


def test_a_stored_original_finds_its_stored_copy(videos):
    found = flagged(videos["film"]["stored"], videos["upload"]["stored"])
    assert found == [pytest.approx((4, 10, 2, 8), abs=0.5)]


def test_a_doubtful_stored_pair_scores_the_same_either_way(videos):
    film, lookalike = videos["film"]["stored"], videos["lookalike"]["stored"]
    one, other = (
        max(Verifier(VerifyOptions()).match(query, [item])[0], key=lambda s: s.score)
        for query, item in ((film, lookalike), (lookalike, film))
    )
    assert one.score == other.score < 0.5
    assert (one.query_start, one.query_region) == (other.item_start, other.item_region)
    assert one.evidence["speed"] * other.evidence["speed"] == pytest.approx(1)


class Watched(Sequence):
    def __init__(self, streams):
        self.streams, self.read = streams, []

    def __len__(self):
        return len(self.streams)

    def __getitem__(self, number):
        self.read.append(number)
        return self.streams[number]


def test_only_items_that_are_examined_have_their_details_read(videos):
    film, other = (Watched(videos[name]["stored"]) for name in ("film", "other"))
    Verifier(VerifyOptions()).match(videos["upload"]["decoded"], [film, other])
    assert sorted(film.read) == [0, 1, 2]
    assert other.read == [0]


@pytest.mark.parametrize("missing", [1, 2])
def test_an_item_without_details_gives_nothing(videos, missing):
    film = list(videos["film"]["stored"])
    film[missing] = film[missing][:0]
    assert not flagged(videos["upload"]["decoded"], film)
