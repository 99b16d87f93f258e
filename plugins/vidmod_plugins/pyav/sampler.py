"""Choosing frames by time, for several samplings in one pass."""

import math
from collections.abc import Iterator, Mapping

from vidmod_core import Array, Frames, GuardedSampling, Sampling, Window, is_flat
from vidmod_plugins.pyav.pictures import Picture
from vidmod_plugins.pyav.short_shots import ShortShots, is_sudden

# A picture that stays up, as in a slide show, is sampled again while it lasts. Shorter gaps come
# from skipped frames. The repeats stop after a while, since they show nothing new and a wild
# timestamp would otherwise make endless work.
_HELD_FROM_SECONDS = 0.6
_HELD_UP_TO_SECONDS = 60.0
_RETRY_SECONDS = 0.125
_UNSAMPLED_END_TURNS = 0.5

_SHORTEST_SHOT_SECONDS = 0.24
_GLANCES_FPS = 8  # so that the shortest shot gets two


class Sampler:
    """Cuts the pictures of one track into windows."""

    def __init__(
        self, samplings: Mapping[str, Sampling], window_seconds: float, track: int = 0
    ) -> None:
        self.window_seconds, self.track = window_seconds, track
        self.choices = {name: _choice_for(sampling) for name, sampling in samplings.items()}
        self.previous: Picture | None = None
        self.shot_start = 0.0
        self.is_incidental = False
        self.window_end = window_seconds

    def take(self, picture: Picture) -> Iterator[Window]:
        """Yield the window that this picture closes, if any."""
        now = picture.seconds
        self.is_incidental |= picture.is_incidental
        if self.previous and self.previous.render:
            for choice in self.choices.values():
                choice.leave(self.previous, picture, self.shot_start)
        if picture.starts_shot:
            self.shot_start = now
        if picture.render:
            if now >= self.window_end:
                yield self._window(now)
                self.window_end = (now // self.window_seconds + 1) * self.window_seconds
            for choice in self.choices.values():
                choice.offer(picture)
        self.previous = picture

    def finish(self) -> Iterator[Window]:
        if self.previous:
            yield self._window(self.previous.seconds)

    def _window(self, end_seconds: float) -> Window:
        frames = {name: choice.collect(end_seconds) for name, choice in self.choices.items()}
        return Window(frames, end_seconds, self.track, self.is_incidental)


class _Choice:
    """The samples of one sampling: the first frame at or after each tick.

    A frame that stays up for `long_seconds` is sampled even if no tick falls on it. With
    `samples_end`, so is the last frame if the last tick came well before it, as in a short file.
    """

    def __init__(
        self, sampling: Sampling, long_seconds: float | None = None, *, samples_end: bool = False
    ) -> None:
        self.sampling, self.samples_end = sampling, samples_end
        turn_seconds = min(max(1 / sampling.fps, _HELD_FROM_SECONDS), _HELD_UP_TO_SECONDS)
        self.long_seconds = long_seconds or turn_seconds
        self.samples: list[tuple[Array, float, float]] = []  # with their starts and ends
        self.tick, self.last_start = -1, -math.inf  # of the newest sample
        self.retry_at = 0.0

    def offer(self, picture: Picture) -> None:
        sampling, now = self.sampling, picture.seconds
        if picture.render and (tick := sampling.tick(now)) > self.tick and now >= self.retry_at:
            image, again = picture.render(sampling), now + _RETRY_SECONDS
            # A blank frame must not use up its turn, or a blink a second would hide all.
            if sampling.tick(again) == tick and self._is_blank(image):
                self.retry_at = again
            else:
                self.add(picture, image, now)

    def leave(self, held: Picture, following: Picture, shot_start: float) -> None:
        """Sample a picture that gives way, if its long stay or its shot calls for that."""
        lasted = following.seconds - held.seconds
        if lasted >= _HELD_FROM_SECONDS:
            self._repeat(held, min(following.seconds, held.seconds + _HELD_UP_TO_SECONDS))
        if lasted >= self.long_seconds:
            self._make_up(held, held.seconds)
        elif self.samples_end and not following.render:
            self._make_up(
                held, max(shot_start, held.seconds - _UNSAMPLED_END_TURNS / self.sampling.fps)
            )
        elif following.starts_shot or not following.render:
            self._make_up(held, shot_start)

    def add(self, picture: Picture, image: Array, seconds: float) -> None:
        tick = self.sampling.tick(seconds)
        if self.samples and self.samples[-1][2] > seconds:  # the two share one turn
            self.samples[-1] = (*self.samples[-1][:2], seconds)
        self.tick, self.last_start = tick, seconds
        self.samples.append((image, seconds, self.sampling.instant(tick + 1)))

    def collect(self, end_seconds: float) -> Frames:
        samples, self.samples = self.samples, []
        return Frames.of(
            [image for image, _, _ in samples],
            [start for _, start, _ in samples],
            [min(end, end_seconds) for _, _, end in samples],
        )

    def _is_blank(self, image: Array) -> bool:
        keeps_blanks = isinstance(self.sampling, GuardedSampling) and self.sampling.keeps_blanks
        return not keeps_blanks and is_flat(image)

    def _repeat(self, held: Picture, until_seconds: float) -> None:
        sampling = self.sampling
        first = max(self.tick + 1, sampling.tick(held.seconds))
        if held.render and (missed := range(first, sampling.tick(until_seconds))):
            image = held.render(sampling)
            for tick in missed:
                self.add(held, image, max(sampling.instant(tick), held.seconds))

    def _make_up(self, held: Picture, since_seconds: float) -> None:
        """Sample this picture out of turn, unless there has been a sample since then."""
        is_missed = self.last_start < since_seconds
        if is_missed and held.render and not self._is_blank(image := held.render(self.sampling)):
            self.add(held, image, held.seconds)


class _ChoiceByShots(_Choice):
    """Also samples the shots that lie between two ticks.

    It chooses among the frames that a sampling of 8 a second takes, so that a matcher finds each
    of its samples in such a stream too.
    """

    def __init__(self, sampling: GuardedSampling) -> None:
        super().__init__(sampling, long_seconds=_HELD_FROM_SECONDS)
        self.shots = ShortShots()
        self.glances = GuardedSampling(fps=_GLANCES_FPS, seed=sampling.seed)
        self.glance_tick, self.glanced_at = -1, -math.inf
        self.after_gap: Picture | None = None  # the first frame, until there has been a glance

    def offer(self, picture: Picture) -> None:
        if not picture.draw_sketch:  # An animation tells its own shots.
            super().offer(picture)
        elif (tick := self.glances.tick(picture.seconds)) > self.glance_tick:
            self.glance_tick = tick
            self._leave_gap(picture)
            super().offer(picture)
            self._glance(picture)

    def leave(self, held: Picture, following: Picture, shot_start: float) -> None:
        if following.follows_gap or not following.render:
            self._leave_gap(None)
        if following.follows_gap:
            self._enter_gap(held, following)
            return
        if following.seconds - held.seconds >= _SHORTEST_SHOT_SECONDS:
            self._glance(held)
        super().leave(held, following, shot_start)

    def add(self, picture: Picture, image: Array, seconds: float) -> None:
        self._add_missed(picture)
        super().add(picture, image, seconds)
        self.shots.note_sample(picture)

    def collect(self, end_seconds: float) -> Frames:
        self._add_missed(None)
        return super().collect(end_seconds)

    def _enter_gap(self, last: Picture, following: Picture) -> None:
        """A shot may show in no other frame than the last before a gap."""
        is_last_turn = not following.render and self.sampling.tick(following.seconds) > self.tick
        if is_last_turn or is_sudden(last.sketch, self.shots.before(last)):
            self._make_up(last, last.seconds)
        else:
            self._glance(last)
        # The denser sampling has mostly had this glance's frame within the gap.
        self.glance_tick = self.glances.tick(following.seconds)
        self.after_gap = following

    def _leave_gap(self, glance: Picture | None) -> None:
        """A shot may also show in no other frame than the first after a gap."""
        first, self.after_gap = self.after_gap, None
        if first and (glance is None or is_sudden(first.sketch, glance.sketch)):
            self._add_missed(None)  # A glance at that shot is better, since a matcher has it too.
            self._make_up(first, first.seconds)

    def _glance(self, picture: Picture) -> None:
        if picture.seconds > max(self.last_start, self.glanced_at):
            if self.shots.is_full:
                self._add_missed(picture)
            self.shots.glance(picture)
            self.glanced_at = picture.seconds

    def _add_missed(self, following: Picture | None) -> None:
        for picture in self.shots.missed(following):
            if picture.render:
                super().add(picture, picture.render(self.sampling), picture.seconds)


def _choice_for(sampling: Sampling) -> _Choice:
    if not isinstance(sampling, GuardedSampling):
        return _Choice(sampling)
    if not sampling.every_shot:
        return _Choice(sampling, samples_end=bool(sampling.seed))
    if sampling.fps <= _GLANCES_FPS / 2:
        return _ChoiceByShots(sampling)
    return _Choice(sampling, long_seconds=_SHORTEST_SHOT_SECONDS)
