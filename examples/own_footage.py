"""Train the copy descriptor on your own footage, and make a store that uses it.

python own_footage.py FOOTAGE STORE [SETTING=VALUE]...
"""

import sys
import tempfile
from pathlib import Path

import vidmod
from vidmod.training import train


def main(footage: str, store_path: str, *settings: str) -> None:
    with tempfile.TemporaryDirectory() as folder, vidmod.open(store_path) as store:
        weights = Path(folder, "mine.safetensors")
        trained = train(
            "firstlook", [footage], weights, settings=dict(s.split("=") for s in settings)
        )
        for name, value in trained.figures.items():
            print(f"{name}: {value:.3g}")
        # The store keeps a copy of the weights.
        store.init(deployment={"extends": "default", "encoders": {"copy": {"weights": weights}}})


if __name__ == "__main__":
    main(*sys.argv[1:])
