"""Sound crosses from the decoder's process as checked numbers."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest
from muxing import SAMPLINGS, Audio, Video, film, mux
from sounds import RATE, SOUNDS, hear, tune

from vidmod.media.decoding import wire
from vidmod.media.decoding.isolated import IsolatedDecoder
from vidmod_core import PluginError, Sound, Window
from vidmod_core.deployment import Limits
from vidmod_core.plan import Part
from vidmod_core.registry import Registry

SONG = tune(1, 2.5)


def test_a_decoders_process_gives_the_same_sound_from_a_file_and_a_pipe():
    data = mux("matroska", Video(film(1, 2)), Audio(SONG, "flac", pauses={1: 5}))
    component = Registry().find("decoder", "pyav")
    decoder = IsolatedDecoder(Part("decoder", component, component.options()), Limits())
    expected = list(hear(data).tracks[0].runs())
    for pictures, sound in (
        decoder.decode(io.BytesIO(data), SAMPLINGS, 60, sounds=SOUNDS),
        decoder.decode(io.BytesIO(data), {}, 60, 1, sounds=SOUNDS),
        decoder.follow(io.BytesIO(data), SAMPLINGS, 60, 5, sounds=SOUNDS),
    ):
        assert (pictures.medium, sound.medium) == ("picture", "sound")
        np.testing.assert_equal(list(sound.sounds["sound"].runs()), expected)
    assert [w.medium for w in decoder.decode(io.BytesIO(data), SAMPLINGS, 60)] == ["picture"]
    decoder.close()


def carried(sound, change=lambda table: table):
    wire.send_window(pipe := io.BytesIO(), Window({}, 3, sounds={"sound": sound}))
    pipe.seek(0)
    message = json.loads(pipe.readline())
    message["sounds"]["sound"] = change(message["sounds"]["sound"])
    return wire.receive_window(pipe, message).sounds["sound"]


def test_a_window_may_hold_no_sound():
    assert len(carried(Sound.of(SONG[:0], RATE))) == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: [RATE, [RATE + 1], [0], [1]], "longer than a second"),
        (lambda table: [RATE, [-1], [0], [1]], "empty"),
        (lambda table: [10**9, [10**9], [0], [1]], "longer than a second"),
        (lambda table: [RATE, [RATE] * 10**5, [0], [1]], "1,600,000,000 samples"),
        (lambda table: [*table[:3], [1, 2, 9]], "do not last as long"),
        (lambda table: [*table[:2], [0, 0, 0], [1, 1, 0.5]], "overlap"),
    ],
)
def test_sizes_and_times_are_checked(change, message):
    with pytest.raises(ValueError, match=message):
        carried(Sound.of(SONG, RATE), change)


def test_samples_are_checked():
    with pytest.raises(ValueError, match="not finite"):
        carried(Sound.of(SONG * np.nan, RATE))
    sound = Sound.of(SONG, RATE)
    wide = np.fromiter((piece.astype(float) for piece in sound.samples), object)
    with pytest.raises(PluginError, match="float64"):
        carried(replace(sound, samples=wide))
