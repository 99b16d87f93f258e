import numpy as np
import pytest
from clips import scene

from vidmod_core import WHOLE, Frames, overlap
from vidmod_plugins.regions import RegionOptions
from vidmod_plugins.regions.encoder import RegionSplitter


def footage(seed):
    return [np.array(frame) for frame in scene(seed, 6)[::16]]


def regions_by_second(images):
    seconds = np.arange(len(images))
    frames = Frames.of(images, seconds, seconds + 1)
    split = RegionSplitter(RegionOptions()).encode([frames], {"frames"})["frames"]
    found = [split.regions[split.starts == second].tolist() for second in seconds]
    assert all(tuple(regions[0]) == WHOLE for regions in found)
    return [regions[1:] for regions in found]


def holds(regions, *boxes):
    return all(any(overlap(region, box) > 0.9 for region in regions) for box in boxes)


def side_by_side():
    return [
        np.hstack([a[:, :192], b[:, :192]]) for a, b in zip(footage(1), footage(2), strict=True)
    ]


def with_inset():
    frames = footage(3)
    for frame, inset in zip(frames, footage(4), strict=True):
        frame[54:162, 96:288] = inset[::2, ::2]
    return frames


def test_two_scenes_side_by_side_give_two_pieces():
    for regions in regions_by_second(side_by_side()):
        assert len(regions) == 2
        assert holds(regions, (0, 0, 0.5, 1), (0.5, 0, 1, 1))


def test_layout_is_decided_for_each_stretch():
    found = regions_by_second(footage(5) + side_by_side() + with_inset())
    assert not any(found[:6])
    assert all(holds(regions, (0, 0, 0.5, 1)) for regions in found[6:12])
    assert all(holds(regions, (0.25, 0.25, 0.75, 0.75)) for regions in found[12:])


@pytest.mark.parametrize("count", [1, 6])
def test_bars_are_trimmed_from_stills_and_videos(count):
    boxed = [np.pad(frame, ((84, 84), (0, 0), (0, 0))) for frame in footage(1)[:count]]
    for regions in regions_by_second(boxed):
        assert len(regions) == 1
        assert holds(regions, (0, 84 / 384, 1, 300 / 384))


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 400, 3), (400, 14, 3)])
def test_slivers_pass_through(shape):
    image = np.random.default_rng(0).integers(0, 255, shape, np.uint8)
    assert len(regions_by_second([image])) == 1


def test_a_small_inset_is_found_though_a_line_runs_through_it():
    frames = footage(3)
    for frame, inset in zip(frames, footage(4), strict=True):
        frame[20:74, 270:366] = inset[::4, ::4]
        frame[20:47, 270:366] //= 3
    box = 270 / 384, 20 / 216, 366 / 384, 74 / 216
    assert all(holds(regions, box) for regions in regions_by_second(frames))


def test_an_inset_that_moves_is_found_in_each_frame():
    frames, lefts = footage(3), range(20, 170, 25)
    for frame, inset, left in zip(frames, footage(4), lefts, strict=True):
        frame[54:162, left : left + 192] = inset[::2, ::2]
    for regions, left in zip(regions_by_second(frames), lefts, strict=True):
        assert holds(regions, (left / 384, 0.25, (left + 192) / 384, 0.75))
