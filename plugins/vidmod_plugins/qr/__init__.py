"""Reading QR codes and other square codes with ZXing."""

from vidmod_core import Component, hookimpl


@hookimpl
def vidmod_encoders() -> list[Component]:
    return [
        Component(
            name="qr",
            summary="The texts of QR, Data Matrix and Aztec codes, for a policy's words.",
            target="vidmod_plugins.qr.encoder:QrEncoder",
            takes=("grey",),
            gives={"texts": "detections"},
            thread_safe=True,
        )
    ]
