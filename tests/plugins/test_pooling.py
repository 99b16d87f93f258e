import numpy as np
import pytest
from helpers import aggregated, each_second, unit_vectors
from hypothesis import given
from hypothesis import strategies as st

from vidmod_plugins.pooling import MeanOptions, WindowOptions
from vidmod_plugins.pooling.aggregators import Mean, Windows


def pooled(aggregator, rows, step):
    return aggregated(aggregator, [rows], step)["vectors"]


def unit_mean(vectors):
    return vectors.sum(axis=0) / np.linalg.norm(vectors.sum(axis=0))


@given(st.integers(1, 20), st.integers(1, 20))
def test_windows_are_sliding_means_however_the_video_is_cut(count, step):
    vectors = unit_vectors(count, 0)
    windows = pooled(Windows(WindowOptions(seconds=3)), each_second(vectors), step)
    starts = range(max(1, count - 2))
    assert windows.starts.tolist() == list(starts)
    assert windows.ends.tolist() == [min(count, start + 3) for start in starts]
    assert np.allclose(windows.vectors, [unit_mean(vectors[s : s + 3]) for s in starts], atol=1e-6)


@pytest.mark.parametrize(("seconds", "stretches"), [(None, [(0, 10)]), (6, [(0, 6), (6, 10)])])
def test_mean_covers_the_video_or_its_stretches(seconds, stretches):
    vectors = unit_vectors(10, 0)
    means = pooled(Mean(MeanOptions(seconds=seconds)), each_second(vectors), 4)
    assert list(zip(means.starts, means.ends, strict=True)) == stretches
    assert np.allclose(means.vectors, [unit_mean(vectors[a:b]) for a, b in stretches], atol=1e-6)
