"""An encoder that dies on a square picture, and can be made to sleep on a tall one."""

import os
import signal
import time
from pathlib import Path

from toy_plugin import Thumbnail, ThumbnailOptions

from vidmod_core import Component, hookimpl


class Poisoned(Thumbnail):
    def encode(self, inputs, outputs):
        height, width, _ = inputs[0].images[0].shape
        if height == width:
            os.kill(os.getpid(), signal.SIGKILL)
        while height > width and Path(os.environ["SLEEP_WHILE"]).exists():
            time.sleep(0.05)
        return super().encode(inputs, outputs)


@hookimpl
def vidmod_encoders():
    how = {"options": ThumbnailOptions, "takes": ("frames",), "gives": {"vectors": "float"}}
    return [
        Component(name="poisoned", summary="For tests.", target="poison_plugin:Poisoned", **how)
    ]
