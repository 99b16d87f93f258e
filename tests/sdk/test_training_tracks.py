"""Training reads the picture that most players show, and no other track."""

import av
import numpy as np
from clips import save, scene
from helpers import toy_with

from vidmod.training import train


def with_tracks(path, *sources):
    """Put each source's picture into one file as a track of its own, without encoding it again."""
    with av.open(path, "w") as target:
        opened = [av.open(source) for source in sources]
        tracks = [target.add_stream_from_template(one.streams.video[0]) for one in opened]
        for one, track in zip(opened, tracks, strict=True):
            with one:
                for packet in one.demux(video=0):
                    if packet.dts is not None:
                        packet.stream = track
                        target.mux(packet)
    return path


def test_a_second_track_changes_nothing_that_is_learned(tmp_path):
    main, other = (save(tmp_path / f"{seed}.mp4", scene(seed, 10)) for seed in (1, 2))
    both = with_tracks(tmp_path / "both.mp4", main, other)
    stage = '[encoders.fair]\nuse = "background"\ninput = "look"\n[indexes'
    deployment = toy_with(tmp_path, ("[indexes", stage))

    def learned(file):
        return train("background", [file], file.with_suffix(".w"), deployment=deployment).tensors

    np.testing.assert_equal(dict(learned(both)), dict(learned(main)))
