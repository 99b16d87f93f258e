"""How a deployment's samplings are guarded against footage that was made to dodge them.

None of this is part of a recipe. It decides which frames get rows, but not what a frame's row is,
and rows carry their times. So items that were banked without it still compare with all others.
"""

import hmac
import os
import secrets

from vidmod_core import DeploymentError, GuardedSampling, Sampling
from vidmod_core.plan import Plan

_SEED_VARIABLE = "VIDMOD_SAMPLING_SEED"


def samplings_of(plan: Plan, seed: int | None) -> dict[str, Sampling]:
    """An upload that is checked has a `seed`. All else is sampled alike in every store.

    Items are sampled by shots too, where the matcher takes that. A short shot of an item can be
    copied, and a library holds past uploads, which may have been made to dodge a check.
    """
    by_shots, read = _sampled_by_shots(plan), only_read(plan)
    return {
        name: GuardedSampling(
            **plain.model_dump(),
            seed=seed or 0,
            every_shot=name in by_shots,
            keeps_blanks=name in read,
        )
        if seed is not None or name in by_shots | read
        else plain
        for name, plain in plan.deployment.samplings.items()
    }


def seed_for(secret: str, sha256: str | None) -> int:
    """The seed of an upload with this content, or of a live source, which has none yet.

    A verdict's times tell where its samples lay, but any change to the file moves them all.
    """
    if fixed := os.environ.get(_SEED_VARIABLE):
        try:
            return int(fixed)
        except ValueError:
            raise DeploymentError(
                f'${_SEED_VARIABLE} is "{fixed}". Give a whole number, or unset it.'
            ) from None
    content = sha256.encode() if sha256 else secrets.token_bytes()
    return int.from_bytes(hmac.digest(secret.encode(), content, "sha256")[:16])


def only_read(plan: Plan) -> set[str]:
    """The samplings that feed only stages that give detections. They keep their blank frames.

    One small line of text leaves a frame as good as blank.
    """
    compared = plan.named(n for m in plan.deployment.matchers.values() for n in m.query_input)
    for stage in plan.stages.values():
        if set(stage.part.component.gives.values()) != {"detections"}:
            compared += stage.inputs
    read = {stream.source for stage in plan.stages.values() for stream in stage.inputs}
    return read - {stream.source for stream in compared}


def _sampled_by_shots(plan: Plan) -> set[str]:
    """The samplings that feed a check, if every check that they feed takes uneven rows."""
    feeds: dict[bool, set[str]] = {True: set(), False: set()}
    for lane in plan.deployment.lanes.values():
        # A hash list is compared a frame at a time, so its lane has no say.
        if "check" in lane.answers and not lane.hash_lists:
            matcher = plan.deployment.matchers[lane.matcher]
            read = plan.named([lane.input, lane.query_input, *matcher.input, *matcher.query_input])
            takes = plan.matchers[lane.matcher].component.takes_every_shot
            feeds[takes] |= {stream.source for stream in plan.upstream(read)}
    return feeds[True] - feeds[False]
