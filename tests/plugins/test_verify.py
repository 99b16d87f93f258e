from collections.abc import Sequence

import numpy as np
import pytest
from clips import FPS, SIZE, disguised, scene
from PIL import Image, ImageEnhance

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
def forms():
    """Gives a function that describes a video as a query and as a store keeps it."""
    clip, descriptor = ClipEncoder(ClipOptions(int8=True)), Descriptor(DescriptorOptions())

    def forms(pictures):
        frames, grey = sampled(pictures, 1, "RGB"), sampled(pictures, 8, "L")
        regions = RegionSplitter(RegionOptions()).encode([frames], {"frames"})["frames"]
        tokens = clip.encode([regions], {"tokens"})["tokens"]
        vectors = descriptor.encode([tokens], {"vectors"})["vectors"]
        points = KeypointEncoder(KeypointOptions()).encode([frames], {"points"})["points"]
        changes = MotionEncoder(Options()).encode([grey], {"changes"})["changes"]
        return {"decoded": [vectors, grey], "stored": [vectors, points, changes]}

    return forms


@pytest.fixture(scope="module")
def videos(forms):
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


def test_a_match_ends_with_a_shared_intro_although_the_rest_looks_alike(forms):
    one, other = (forms(scene(9, 3) + scene(1, 12, start))["stored"] for start in (0, 30))
    assert [*{*flagged(one, other)}] == [pytest.approx((0, 3, 0, 3), abs=0.5)]


def shuffled(start, order):
    return [frame for second in order for frame in scene(1, 1, start=start + second)]


def shaken(frames):
    corners = [(30 + 28 * np.sin(n / 3), 18 + 16 * np.cos(n / 2.2)) for n in range(len(frames))]
    return [
        f.crop((x, y, x + 320, y + 180)) for f, (x, y) in zip(frames, np.rint(corners), strict=True)
    ]


def pulsing(frames):
    gains = 0.7 + 0.3 * np.sin(np.arange(len(frames)) / 2.5)
    return [ImageEnhance.Brightness(f).enhance(g) for f, g in zip(frames, gains, strict=True)]


def covered(frames):
    for number, frame in enumerate(frames):
        cells = np.random.default_rng(number // 2).integers(0, 256, (4, 6, 3), np.uint8)
        frame.paste(Image.fromarray(cells).resize((170, 130)), (205, 80))
    return frames


def flashed(frames):
    return [scene(n, 1 / FPS)[0] if n % 12 == 6 else frame for n, frame in enumerate(frames)]


@pytest.mark.parametrize(
    ("edit", "seconds", "lasts"),
    [
        pytest.param(lambda frames: frames[::4], 10, 2.5, id="four times as fast"),
        pytest.param(lambda frames: [f for f in frames for _ in range(4)], 1.5, 6, id="slowed"),
        pytest.param(list, 1, 1, id="one second"),
        pytest.param(shaken, 4, 4, id="shaken"),
        pytest.param(pulsing, 4, 4, id="pulsing"),
        pytest.param(covered, 4, 4, id="covered"),
        pytest.param(flashed, 4, 4, id="flashed"),
    ],
)
def test_an_edited_copy_is_placed_and_another_moment_is_not(videos, forms, edit, seconds, lasts):
    film = videos["film"]["stored"]
    copy, lookalike = (forms(edit(scene(1, seconds, start)))["decoded"] for start in (1, 30))
    assert flagged(copy, film) == [pytest.approx((0, lasts, 1, 1 + seconds), abs=0.35)]
    assert not flagged(lookalike, film)


@pytest.mark.parametrize("order", [(5, 1, 7, 3, 0), (2, 2, 2, 2)], ids=["shuffled", "looped"])
@pytest.mark.parametrize("form", ["decoded", "stored"])
def test_each_piece_of_one_second_is_placed(videos, forms, order, form):
    film = videos["film"]["stored"]
    expected = [(at, at + 1, source, source + 1) for at, source in enumerate(order)]
    found = sorted(flagged(forms(shuffled(0, order))[form], film))
    assert found == [pytest.approx(piece, abs=0.3) for piece in expected]
    assert not flagged(forms(shuffled(30, order))[form], film)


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
