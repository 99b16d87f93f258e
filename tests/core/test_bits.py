import numpy as np

from vidmod_core.bits import signs


def test_signs_give_the_hamming_distance_as_an_inner_product():
    one, other = signs(np.array([[0b10000001, 0], [0b10000110, 0]], np.uint8))
    assert one.dtype == np.float32
    assert one.tolist() == [1, *[-1] * 6, 1, *[-1] * 8]
    assert one @ other == 16 - 2 * 3
