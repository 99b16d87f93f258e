"""Reading text on screen with the PP-OCR networks that come in RapidOCR's package."""

from pydantic import Field

from vidmod_core import Component, Options, hookimpl


class OcrOptions(Options):
    size: int = Field(
        default=640,
        ge=160,
        le=2048,
        description="Lines are looked for at this longest side, and read at the frame's own.",
    )


@hookimpl
def vidmod_aggregators() -> list[Component]:
    return [
        Component(
            name="ocr",
            summary="Lines of Latin, Greek, Chinese and Japanese text, for a policy's words.",
            target="vidmod_plugins.ocr.aggregator:OcrAggregator",
            options=OcrOptions,
            takes=("grey",),
            gives={"texts": "detections"},
            thread_safe=True,
            extra="ocr",
        )
    ]
