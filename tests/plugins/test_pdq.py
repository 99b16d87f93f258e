import numpy as np
import pytest
from clips import scene

from vidmod_plugins.pdq import hashing

IMAGES = [
    np.asarray(scene(seed, 1)[0].resize(size))
    for seed, size in enumerate([(640, 360), (200, 333), (1280, 720)])
]


def bits(image):
    return np.unpackbits(hashing.packed(hashing.spectrum(hashing.shrunk(image))[None]))


@pytest.mark.parametrize("image", [*IMAGES, IMAGES[0] // 12], ids=["wide", "tall", "large", "dim"])
def test_agrees_with_metas_code(image):
    wanted, quality = pytest.importorskip("pdqhash").compute(image)
    assert (bits(image) != wanted).sum() <= 2
    assert hashing.quality(hashing.shrunk(image)) == pytest.approx(quality, abs=1)


def test_orientations_are_the_hashes_of_the_turned_pictures():
    small = hashing.shrunk(IMAGES[0])
    turned = [np.rot90(side, quarters) for side in (small, small.T) for quarters in range(4)]
    wanted = hashing.packed(np.array([hashing.spectrum(image) for image in turned]))
    found = hashing.packed(hashing.orientations(hashing.spectrum(small)))
    assert set(map(bytes, found)) == set(map(bytes, wanted))
