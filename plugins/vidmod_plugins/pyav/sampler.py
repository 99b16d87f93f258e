"""Choosing frames by time, for several samplings in one pass."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from vidmod_core import Array, Frames, MediaError, Sampling, Window, is_flat

MOST_TRACKS = 16

# A picture that stays up, as in a slide show, is sampled again while it lasts. Shorter gaps come
# from skipped frames. The repeats stop after a while, since they show nothing new and a wild
# timestamp would otherwise make endless work.
_HELD_FROM_SECONDS = 0.6
_HELD_UP_TO_SECONDS = 60.0
_RETRY_SECONDS = 0.125


@dataclass(frozen=True)
class Picture:
    """A decoded frame, not yet scaled. Without `render`, the moment at which its track ends."""

    seconds: float
    render: Callable[[Sampling], Array] | None = None
    track: int = 0
    starts_shot: bool = False  # it follows a cut; every such shot is sampled, however short
    is_incidental: bool = False  # see Window


def incidental(pictures: Iterable[Picture]) -> Iterator[Picture]:
    return (replace(picture, is_incidental=True) for picture in pictures)


def too_many_tracks() -> MediaError:
    return MediaError(
        f"it holds more than {MOST_TRACKS} pictures or video tracks that a player could show. "
        "Split it into separate files."
    )


class Sampler:
    """Cuts the pictures of one track into windows."""

    def __init__(
        self, samplings: Mapping[str, Sampling], window_seconds: float, track: int = 0
    ) -> None:
        self.samplings, self.window_seconds, self.track = samplings, window_seconds, track
        self.ticks = dict.fromkeys(samplings, -1)
        self.retries = dict.fromkeys(samplings, 0.0)
        self.samples: dict[str, list[tuple[Array, float, float]]] = {name: [] for name in samplings}
        self.previous: Picture | None = None
        self.last_starts = dict.fromkeys(samplings, -math.inf)  # of each sampling's newest sample
        self.shot_start = 0.0
        self.is_incidental = False
        self.window_end = window_seconds

    def take(self, picture: Picture) -> Iterator[Window]:
        """Yield the window that this picture closes, if any."""
        now = picture.seconds
        self.is_incidental |= picture.is_incidental
        self._repeat_held(now)
        self._sample_missed(picture)
        if picture.starts_shot:
            self.shot_start = now
        if picture.render:
            if now >= self.window_end:
                yield self._window(now)
                self.window_end = (now // self.window_seconds + 1) * self.window_seconds
            for name, sampling in self.samplings.items():
                if sampling.tick(now) > self.ticks[name] and now >= self.retries[name]:
                    image, again = picture.render(sampling), now + _RETRY_SECONDS
                    # A blank frame must not use up its turn, or a blink a second would hide all.
                    if sampling.tick(again) == sampling.tick(now) and is_flat(image):
                        self.retries[name] = again
                    else:
                        self._add(name, image, now)
        self.previous = picture

    def finish(self) -> Iterator[Window]:
        if self.previous:
            yield self._window(self.previous.seconds)

    def _repeat_held(self, now: float) -> None:
        held = self.previous
        if not held or not held.render or now - held.seconds < _HELD_FROM_SECONDS:
            return
        until = min(now, held.seconds + _HELD_UP_TO_SECONDS)
        for name, sampling in self.samplings.items():
            first = max(self.ticks[name] + 1, sampling.tick(held.seconds))
            if missed := range(first, sampling.tick(until)):
                image = held.render(sampling)
                for tick in missed:
                    self._add(name, image, max(tick / sampling.fps, held.seconds))

    def _sample_missed(self, following: Picture) -> None:
        """Sample the previous picture out of turn if its shot, or its long stay, has no sample."""
        held = self.previous
        if not held or not held.render:
            return
        ends_shot = following.starts_shot or not following.render
        for name, sampling in self.samplings.items():
            long_seconds = min(max(1 / sampling.fps, _HELD_FROM_SECONDS), _HELD_UP_TO_SECONDS)
            is_long = following.seconds - held.seconds >= long_seconds
            if is_long or ends_shot:
                since = held.seconds if is_long else self.shot_start
                if self.last_starts[name] < since and not is_flat(image := held.render(sampling)):
                    self._add(name, image, held.seconds)

    def _add(self, name: str, image: Array, seconds: float) -> None:
        sampling, samples = self.samplings[name], self.samples[name]
        if samples and samples[-1][2] > seconds and sampling.tick(seconds) == self.ticks[name]:
            samples[-1] = (*samples[-1][:2], seconds)  # the two share one turn
        self.ticks[name], self.last_starts[name] = sampling.tick(seconds), seconds
        samples.append((image, seconds, (self.ticks[name] + 1) / sampling.fps))

    def _window(self, end_seconds: float) -> Window:
        frames = {
            name: Frames.of(
                [image for image, _, _ in samples],
                [start for _, start, _ in samples],
                [min(end, end_seconds) for _, _, end in samples],
            )
            for name, samples in self.samples.items()
        }
        self.samples = {name: [] for name in self.samplings}
        return Window(frames, end_seconds, self.track, self.is_incidental)
