"""Weighing the sound and the pictures of one item together."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from vidmod.matching.clearing import Clearance, pieces
from vidmod.matching.findings import Finding
from vidmod.matching.stitching import drift
from vidmod_core import Segment, Span, spans

# Sound multiplies the odds of a picture match by this. It is modest, since a dance or a lip sync
# is also in step with its song, and looks a little like the original.
_ODDS_FROM_SOUND = 6.0
_IN_STEP_SECONDS = 1.0
_SAME_SPEED = 0.15
_MOST_OF_IT = 0.5


def agree(picture: Finding, sound: Finding) -> bool:
    """Whether the item's sound is copied too, and in step, for most of this picture match."""
    if (picture.medium, sound.medium) != ("picture", "sound") or not sound.is_strong:
        return False
    seen, heard = picture.segment, sound.segment
    return (
        picture.stored.key == sound.stored.key
        and is_mostly_within(seen, [heard.query_span])
        and drift(seen, heard) <= _IN_STEP_SECONDS
        and (
            seen.speed is None
            or heard.speed is None
            or math.isclose(seen.speed, heard.speed, rel_tol=_SAME_SPEED)
        )
    )


def is_mostly_within(segment: Segment, others: Iterable[Span]) -> bool:
    """Whether these seconds of the query cover most of a segment."""
    outside = spans.length(spans.without(segment.query_span, others))
    return outside < _MOST_OF_IT * (segment.query_end - segment.query_start)


def may_count(finding: Finding) -> bool:
    """Whether it is strong, or is a picture match that its item's sound could make so."""
    has_sound = finding.stored.item.medium == "both"
    return (lifted(finding) if has_sound else finding).is_strong


def strengthened(found: Iterable[Finding], sounds: Sequence[Finding]) -> list[Finding]:
    """The findings, with a higher score for each picture match that one of `sounds` agrees with."""
    return [lifted(one) if any(agree(one, sound) for sound in sounds) else one for one in found]


def with_sound_evidence(picture: Finding, sound: Finding) -> Finding:
    heard = {key: value for key, value in sound.segment.evidence.items() if key != "speed"}
    evidence = {**heard, **picture.segment.evidence, "sound": sound.segment.score}
    if sound.query_track or sound.item_track:
        evidence |= {"query_sound_track": sound.query_track, "item_sound_track": sound.item_track}
    return replace(picture, segment=replace(picture.segment, evidence=evidence), has_sound=True)


def beyond(sound: Finding, pictures: Sequence[Finding]) -> Iterator[Finding]:
    """The parts of a sound match that play without these pictures."""
    covered = [Clearance(picture.segment.query_span, "both") for picture in pictures]
    for piece, reason in pieces(sound.segment, covered):
        if not reason:
            yield replace(sound, segment=piece)


def lifted(finding: Finding) -> Finding:
    """A picture match with the score that it has where sound agrees. Sound itself gains nothing."""
    if finding.medium == "sound":
        return finding
    score = finding.segment.score
    raised = score * _ODDS_FROM_SOUND / (score * _ODDS_FROM_SOUND + 1 - score)
    return replace(finding, segment=replace(finding.segment, score=raised))
