"""Weighing the sound and the pictures of one item together."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from vidmod.matching.clearing import Clearance, pieces
from vidmod.matching.findings import Finding
from vidmod.matching.stitching import drift
from vidmod_core import spans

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
    seconds = seen.query_end - seen.query_start
    return (
        picture.stored.key == sound.stored.key
        and spans.common_seconds(seen.query_span, heard.query_span) > _MOST_OF_IT * seconds
        and drift(seen, heard) <= _IN_STEP_SECONDS
        and (
            seen.speed is None
            or heard.speed is None
            or math.isclose(seen.speed, heard.speed, rel_tol=_SAME_SPEED)
        )
    )


def sound_could_decide(finding: Finding) -> bool:
    """Whether it is a picture match that is too weak alone, but would do with its item's sound."""
    is_open = finding.medium == "picture" and finding.stored.item.medium == "both"
    return is_open and not finding.is_strong and _with_sound(finding).is_strong


def strengthened(found: Sequence[Finding]) -> list[Finding]:
    """The findings, with a higher score for each picture match that sound agrees with."""
    sounds = [finding for finding in found if finding.medium == "sound"]
    return [_with_sound(one) if any(agree(one, s) for s in sounds) else one for one in found]


def with_sound_evidence(picture: Finding, sound: Finding) -> Finding:
    heard = {key: value for key, value in sound.segment.evidence.items() if key != "speed"}
    evidence = {**heard, **picture.segment.evidence, "sound": sound.segment.score}
    return replace(picture, segment=replace(picture.segment, evidence=evidence), has_sound=True)


def beyond(sound: Finding, pictures: Sequence[Finding]) -> Iterator[Finding]:
    """The parts of a sound match that play without these pictures."""
    covered = [Clearance(picture.segment.query_span, "both") for picture in pictures]
    for piece, reason in pieces(sound.segment, covered):
        if not reason:
            yield replace(sound, segment=piece)


def _with_sound(finding: Finding) -> Finding:
    score = finding.segment.score
    raised = score * _ODDS_FROM_SOUND / (score * _ODDS_FROM_SOUND + 1 - score)
    return replace(finding, segment=replace(finding.segment, score=raised))
