"""The guide's commands run as they are written, against a service on a free port."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from helpers import TOY
from service_helpers import serving
from snippets import run_page

import vidmod

GUIDE = Path(__file__).parents[2] / "docs/guides/service.md"


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_guide_runs(short, receiver, tmp_path):
    (tmp_path / "known").mkdir()
    shutil.copy(short.item, tmp_path / "known")
    shutil.copy(short.copy, tmp_path / "upload.mp4")
    vidmod.open(tmp_path / "vidmod-store").init(deployment=TOY)
    with serving(tmp_path / "vidmod-store") as api:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        own = {"PATH": path, "URL": api.url, "YOUR_URL": receiver.url}
        said = run_page(GUIDE, tmp_path, os.environ | own, ("pip ", "vidmod serve", "URL="))
    for part in ('"status":"match"', '"Clause 4"', '"state":"appealed"', "whsec_", "case.appealed"):
        assert part in said
