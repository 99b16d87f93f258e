"""Short, playable previews of a case's upload and items.

A browser never gets a stranger's file, only frames and sound that the isolated decoder gave and
that were encoded afresh. A preview is made for one request and is kept nowhere.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from vidmod._support.deadline import Deadline, deadline_at, seconds_left
from vidmod.engine import Engine
from vidmod.media.sources import Source, open_source
from vidmod.report.sides import ItemSide
from vidmod.results import Match, Seconds
from vidmod.service.pages import footage as reading
from vidmod.service.pages import mp4
from vidmod.service.pages.footage import Footage, Stretch
from vidmod.storage.catalog import StoredItem
from vidmod_core import MediaError

DEADLINE_SECONDS = 60.0
_LOUDNESS_BARS = 96
_LONGEST_NOTE = 300  # The facts travel in a header, which proxies keep short.
_REMEMBERED_ITEMS = 256


class Facts(BaseModel):
    """What a page needs to know of a preview, besides its bytes."""

    has_pictures: bool
    loudness: list[int] | None
    """From 0 to 99, in even steps through the preview. None if it has no sound."""
    tracks: list[int]
    """The picture tracks that were met on the way. A file may have more."""
    sound_tracks: list[int]
    read_seconds: Seconds
    """How far the wanted tracks were read."""
    goes_on: bool
    """Whether they last beyond the preview."""
    damage: str | None
    """Why the reading stopped early."""
    thumbnails_because: str | None
    """Why an item is shown by its thumbnails, and not from its file."""


@dataclass(frozen=True)
class Preview:
    mp4: bytes
    facts: Facts


class Previews:
    """Each method raises MediaError, with the reason, if there is nothing to show."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._sides: dict[Hashable, ItemSide] = {}

    def of_upload(self, path: Path, stretch: Stretch) -> Preview:
        return _preview(self._footage(path, stretch), backwards=False)

    def of_item(self, match: Match, stretch: Stretch, *, backwards: bool) -> Preview:
        """It comes from the item's file if that is unchanged, or else from its thumbnails."""
        catalog = self._engine.catalog
        if (stored := catalog.find(match.bank, match.item)) is None:
            raise MediaError("it is no longer in the store.")
        if match.item_sha256 not in (None, stored.sha256):
            raise MediaError("it has been replaced since the check.")
        try:
            return _preview(self._footage(self._source_of(stored), stretch), backwards=backwards)
        except MediaError as error:
            footage = reading.from_thumbnails(catalog.thumbnails, stored.key, stretch)
            if not footage.frames:
                raise MediaError(f"{error} The store keeps no thumbnails of it.") from error
            return _preview(footage, backwards=backwards, thumbnails_because=str(error))

    def _source_of(self, stored: StoredItem) -> Source:
        """Sides are remembered, since each hashes its file once, which for a film takes seconds."""
        if len(self._sides) > _REMEMBERED_ITEMS:
            self._sides.clear()
        side = ItemSide(self._engine, self._engine.pipeline(), stored, 0)
        return self._sides.setdefault((stored.sha256, stored.source, stored.key), side).file()

    def _footage(self, source: Source, stretch: Stretch) -> Footage:
        pipeline = self._engine.pipeline()
        limits = pipeline.plan.deployment.limits
        late = f"reading it took over {DEADLINE_SECONDS:g} s. Try an earlier part."
        with deadline_at(Deadline(DEADLINE_SECONDS)), open_source(source, limits) as file:
            try:
                footage = reading.from_file(pipeline, file, stretch)
            except MediaError as error:
                raise MediaError(str(error) if seconds_left() else late) from error
            # The last picture that was reached in time must not pass for the one that is wanted.
            if not seconds_left() and footage.pictures.damage:
                raise MediaError(late)
            if not seconds_left() and footage.sound.damage:
                footage.sound.damage = late
            return footage


def _preview(
    footage: Footage, *, backwards: bool, thumbnails_because: str | None = None
) -> Preview:
    pictures, sound = footage.pictures, footage.sound
    loudness, damage = _loudness(footage), pictures.damage or sound.damage
    facts = Facts(
        has_pictures=bool(footage.frames),
        loudness=loudness[::-1] if loudness and backwards else loudness,
        tracks=sorted(pictures.tracks),
        sound_tracks=sorted(sound.tracks),
        read_seconds=max(pictures.end_seconds, sound.end_seconds),
        goes_on=pictures.goes_on or sound.goes_on,
        damage=damage and damage[:_LONGEST_NOTE],
        thumbnails_because=thumbnails_because and thumbnails_because[:_LONGEST_NOTE],
    )
    return Preview(mp4.encode(footage, backwards=backwards), facts)


def _loudness(footage: Footage) -> list[int] | None:
    if footage.samples is None:
        return None
    levels = np.array([bar.std() for bar in np.array_split(footage.samples, _LOUDNESS_BARS)])
    return [round(99 * level / max(levels.max(), 0.01)) for level in levels.tolist()]
