import tempfile
from pathlib import Path

import numpy as np
import pytest

from vidmod_core.testing import checks_for

FOLDER = tempfile.TemporaryDirectory()
SAMPLE = Path(FOLDER.name, "noise.y4m")
FRAMES = [b"FRAME\n" + np.random.default_rng(n).bytes(96 * 64 * 3 // 2) for n in range(48)]
SAMPLE.write_bytes(b"YUV4MPEG2 W96 H64 F8:1 Ip C420jpeg\n" + b"".join(FRAMES))

CHECKS = [
    *checks_for("decoder", "y4m", sample=SAMPLE),
    *checks_for("encoder", "gradients"),
    *checks_for("aggregator", "every"),
    *checks_for("index", "faiss"),
    *checks_for("matcher", "diagonal"),
]


@pytest.mark.parametrize("check", CHECKS, ids=str)
def test_contract(check):
    check()
