import numpy as np
import pytest
from clips import scene
from helpers import each_second, unit_vectors

from vidmod_core import Embeddings, Sampling, is_flat


def test_columns_must_agree_in_length():
    with pytest.raises(ValueError, match="differ in length"):
        Embeddings.spanning(unit_vectors(3, 0), [0, 1], [1, 2])


def test_rows_keep_their_times_when_cut_and_joined():
    rows = each_second(unit_vectors(6, 0))
    joined = Embeddings.join([rows[:2], Embeddings.empty(), rows.between(4.5, 9)])
    assert joined.starts.tolist() == [0, 1, 4, 5]
    assert np.array_equal(joined.vectors, rows.vectors[[0, 1, 4, 5]])


def test_sampling_never_enlarges():
    assert Sampling(size=100).fit(400, 200) == (100, 50)
    assert Sampling(size=100).fit(40, 20) == (40, 20)


def test_blank_pictures_are_flat_and_dark_ones_are_not():
    noisy = np.random.default_rng(0).normal(30, 3, (216, 384, 3)).astype(np.uint8)
    gradient = np.broadcast_to(np.linspace(0, 255, 384, dtype=np.uint8), (216, 384))
    bars = np.pad(np.full((216, 120), 255, np.uint8), ((0, 0), (132, 132)))
    assert all(map(is_flat, [np.zeros((1, 1, 3), np.uint8), noisy, gradient, bars]))
    assert not is_flat(np.asarray(scene(1, 1)[0]) // 16)
