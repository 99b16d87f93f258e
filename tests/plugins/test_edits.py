from random import Random

import numpy as np
import pytest
from clips import scene

from vidmod_plugins.kit.edits import EDITS

CLIP = [np.asarray(frame) for frame in scene(1, 1)[:3]]
OTHER = np.asarray(scene(2, 1)[0])


@pytest.mark.parametrize("name", EDITS)
def test_edit_changes_a_copy_of_the_clip_repeatably(name):
    def edited(seed, clip=CLIP):
        return EDITS[name](clip, Random(seed), lambda count: [OTHER] * count)

    for seed in range(3):
        result = np.stack(edited(seed))
        assert (len(result), result.dtype, result.shape[-1]) == (3, np.uint8, 3)
        assert not np.array_equal(result, CLIP)
        assert np.array_equal(result, edited(seed))
        assert edited(seed, [CLIP[0][:16, :16]])[0].ndim == 3
