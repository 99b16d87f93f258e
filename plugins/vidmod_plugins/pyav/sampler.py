"""Choosing frames by time, for several samplings in one pass."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from vidmod_core import Array, Frames, MediaError, Sampling, Window, is_flat

MOST_TRACKS = 16

# A picture that stays up, as in a slide show, is sampled again while it lasts. Shorter gaps come
# from skipped frames, and the cap keeps a wild timestamp from making endless work.
_HELD_FROM_SECONDS = 0.6
_HELD_UP_TO_SECONDS = 60.0
_RETRY_SECONDS = 0.125


@dataclass(frozen=True)
class Picture:
    """A decoded frame, not yet scaled. Without `render`, the moment at which its track ends."""

    seconds: float
    render: Callable[[Sampling], Array] | None = None
    track: int = 0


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
        self.window_end = window_seconds

    def take(self, picture: Picture) -> Iterator[Window]:
        """Yield the window that this picture closes, if any."""
        now = picture.seconds
        self._repeat_held(now)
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
            if missed := range(self.ticks[name] + 1, sampling.tick(until)):
                image = held.render(sampling)
                for tick in missed:
                    self._add(name, image, tick / sampling.fps)

    def _add(self, name: str, image: Array, seconds: float) -> None:
        sampling = self.samplings[name]
        self.ticks[name] = sampling.tick(seconds)
        self.samples[name].append((image, seconds, (self.ticks[name] + 1) / sampling.fps))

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
        return Window(frames, end_seconds, track=self.track)
