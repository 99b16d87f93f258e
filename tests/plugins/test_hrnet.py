import numpy as np
import pytest

from vidmod_plugins.hrnet.maps import line_target
from vidmod_plugins.hrnet.parsing import parse
from vidmod_plugins.hrnet.tiling import TILE, tiled
from vidmod_plugins.kit.training.synthetic_uploads import Piece


def heat_on(rows, columns, shape=(128, 128)):
    heat = np.zeros(shape, np.float32)
    heat[rows, columns] = 1
    return heat


def test_clean_line_is_one_segment_with_score_one():
    (line,) = parse(heat_on(range(10, 30), range(30, 50)))
    assert line.path.tolist() == [[row, row + 20] for row in range(10, 30)]
    assert line.score == pytest.approx(1)


def test_changed_speed_costs_a_tenth_of_the_slope():
    (line,) = parse(heat_on(range(10, 30), range(30, 70, 2)))
    assert line.score == pytest.approx(0.9)


def test_backwards_diagonal_gives_nothing():
    assert parse(heat_on(range(10, 30), range(49, 29, -1))) == []


def test_tiles_give_a_long_copy_back_whole():
    def read(tile):
        assert max(tile.shape) <= TILE
        return tile

    (line,) = parse(tiled(heat_on(range(100, 300), range(20, 220), (333, 250)), read))
    assert line.path[[0, -1]].tolist() == [[100, 20], [299, 219]]


def test_target_falls_off_with_the_distance_from_the_line():
    seconds = np.arange(10.0)
    target = line_target(seconds, seconds, Piece(None, start=4, end=8, at=1), period=1)
    beside = np.sqrt(1 - np.sqrt(0.5))
    assert target[2, 3:8] == pytest.approx([0, beside, 1, beside, 0], abs=1e-4)
    assert not target[[0, 5]].any()
