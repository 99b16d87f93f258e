"""The demo that ends at a queue of cases. It runs on the toy deployment here, for speed."""

import httpx
import review_demo
from helpers import TOY

import vidmod

READS_CODES = {
    "extends": TOY,
    "samplings": {"frames": {}, "sharp": {"size": 640, "grey": True}},
    "encoders": {"qr": {"use": "qr", "input": "sharp"}},
    "labellers": {"codes": {"use": "words", "input": "qr"}},
}


def test_the_demos_token_opens_its_queue(tmp_path):
    with vidmod.open(tmp_path / "store") as store:
        store.init(deployment=READS_CODES)
    with review_demo.demo(tmp_path) as (url, token):
        headers = {"Authorization": f"Bearer {token}"}
        cases = httpx.get(f"{url}/v1/cases", headers=headers, trust_env=False).json()["results"]
    assert (cases[0]["name"], cases[0]["policies"]) == ("edited.mp4", ["scams"])
    assert (cases[-1]["name"], cases[-1]["kind"]) == ("cut-short.mp4", "error")
