"""Copies planted in random features, for every matcher that reads a similarity map alone."""

import numpy as np
import pytest
from helpers import each_second, spans, unit_vectors
from hypothesis import given
from hypothesis import strategies as st

from vidmod.matching.stitching import stitch
from vidmod_core.components import import_target
from vidmod_core.registry import Registry

DIMENSION = 1024


@pytest.fixture(scope="module", params=["hough", "network", "dynamic", "hrnet"])
def copies(request):
    component = Registry().find("matcher", request.param)
    matcher = import_target(component.target, component.name)(component.options())

    def copies(query, item):
        (segments,) = matcher.match([each_second(query)], [[each_second(item)]])
        found = stitch((segment, True) for segment in segments if segment.score >= 0.5)
        return sorted(spans(segment) for segment, _ in found)

    return copies


def footage(seed, seconds):
    """Features that drift, as a moving scene's do; any time can be sampled."""
    knots = unit_vectors(400, seed, DIMENSION)
    vectors = np.exp(-((np.asarray(seconds)[:, None] + 5 - np.arange(400)) ** 2) / 1.2) @ knots
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


ITEM = footage(0, np.arange(60))


def edited(seconds):
    return 0.85 * footage(0, seconds) + 0.53 * unit_vectors(len(seconds), 9, DIMENSION)


def filler(seed, count):
    return footage(seed, np.arange(count))


@given(before=st.integers(0, 8), start=st.integers(0, 40), length=st.integers(6, 20))
def test_planted_copy_is_placed_on_both_sides(copies, before, start, length):
    query = np.vstack([filler(1, before), edited(start + np.arange(length)), filler(2, 4)])
    expected = before, before + length, start, start + length
    assert copies(query, ITEM) == [pytest.approx(expected, abs=1.01)]


@pytest.mark.parametrize("speed", [0.5, 0.75, 1.5, 2])
def test_changed_speed(copies, speed):
    query = np.vstack([filler(1, 3), edited(20 + speed * np.arange(14)), filler(2, 3)])
    assert copies(query, ITEM) == [pytest.approx((3, 17, 20, 20 + 14 * speed), abs=2)]


def test_two_segments_of_one_item(copies):
    query = np.vstack([edited(40 + np.arange(8)), filler(1, 6), edited(5 + np.arange(8))])
    expected = [pytest.approx(span, abs=1.01) for span in [(0, 8, 40, 48), (14, 22, 5, 13)]]
    assert copies(query, ITEM) == expected


def test_scene_that_stands_still(copies):
    item = np.vstack([filler(3, 10), footage(0, np.full(10, 7.0)), filler(4, 10)])
    ((*in_query, start, end),) = copies(np.vstack([filler(1, 4), edited(np.full(10, 7.0))]), item)
    assert in_query == pytest.approx([4, 14], abs=2)
    assert 9 <= start < end <= 21


def test_long_copy_is_never_cut_short(copies):
    query = np.vstack([filler(1, 100), edited(30 + np.arange(200)), filler(2, 20)])
    assert copies(query, footage(0, np.arange(260))) == [
        pytest.approx((100, 300, 30, 230), abs=1.01)
    ]


def test_unrelated_footage_finds_nothing(copies):
    assert copies(filler(1, 30), ITEM) == []
