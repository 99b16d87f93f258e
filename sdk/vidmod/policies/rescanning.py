"""A whole rescan: judging the libraries' videos by policies, beside looking for items in them."""

import logging
from collections.abc import Iterator, Sequence
from datetime import datetime

from vidmod._support.progress import Track
from vidmod.engine import Engine
from vidmod.matching import rescanning
from vidmod.matching.judging import verdict_of
from vidmod.matching.labelling import Labelled, Rulebook
from vidmod.matching.lanes import Stretch
from vidmod.matching.scanning import stored_steps
from vidmod.matching.scope import Scopes
from vidmod.media.sources import open_unchanged
from vidmod.results import Verdict
from vidmod.storage.catalog import StoredItem
from vidmod_core import MediaError, QueryError

log = logging.getLogger(__name__)


def rescan(
    engine: Engine,
    ids: list[str] | None,
    bank: str | None,
    policies: list[str] | None,
    since: datetime | None,
    libraries: list[str] | None,
    track: Track,
) -> list[Verdict]:
    """Look for the items and policies that are named, or else for the default bank and all."""
    wants_items = ids is not None or bank is not None
    if policies is None and not wants_items:
        known = [stored.policy for stored in engine.catalog.policies.all()]
        policies = [one.name for one in known if not since or one.updated >= since.astimezone()]
        banks = Scopes(engine, engine.pipeline().plan).flagging_if_any().banks.values()
        wants_items = not known or any(one.name == "default" for one in banks)
        if banks and not wants_items:
            log.warning(
                'only policies are run, since no bank is named "default". --bank names one.'
            )
    elif not (policies or wants_items):
        raise QueryError("the list of policies is empty. Name a policy, or pass None for all.")
    with_matches = []
    if wants_items:
        items = rescanning.chosen(engine, bank or "default", ids, since)
        with_matches = rescanning.rescan(engine, items, libraries, track)
    with_labels = list(_labelled(engine, policies, libraries, track)) if policies else []
    return _joined(with_matches, with_labels)


def _labelled(
    engine: Engine, policies: Sequence[str], libraries: list[str] | None, track: Track
) -> Iterator[Verdict]:
    """A verdict for each video that breaks a policy, or that could not be judged."""
    pipeline = engine.pipeline()
    rulebook = Rulebook(engine, pipeline, policies)
    if rulebook.fault:
        raise QueryError(rulebook.fault)
    videos = rescanning.videos_in(
        engine, rescanning.library_of(Scopes(engine, pipeline.plan), libraries)
    )
    for video in track(videos, "judging", len(videos)):
        labelled, error = Labelled(rulebook), None
        try:
            _judge(engine, rulebook, labelled, video)
        except MediaError as failure:
            error = f"these policies need more than its stored features, and {failure}"
        if (labels := labelled.labels()) or error:
            facts = rescanning.facts_of(video)
            yield verdict_of(video.item.item, [], pipeline.identity, error, labels, **facts)


def _judge(engine: Engine, rulebook: Rulebook, labelled: Labelled, video: StoredItem) -> None:
    """Labellers use the stored features if they can. The video's file is read for the others."""
    pipeline, plan = rulebook.pipeline, rulebook.pipeline.plan
    labellers = [
        j for j in rulebook.labellers if j.medium == "sound" or video.item.medium != "sound"
    ]
    stored = [j for j in labellers if {s.recipe for s in rulebook.read_by([j])} <= video.coverage]
    for number in range(video.item.tracks) if stored else ():
        for step in stored_steps(
            engine, plan, rulebook.read_by(stored), Stretch(video, track=number)
        ):
            labelled.take(step, stored)
    if others := [labeller for labeller in labellers if labeller not in stored]:
        with open_unchanged(video.source, video.sha256, plan.deployment.limits) as file:
            for step in pipeline.read(file, rulebook.read_by(others)):
                labelled.take(step, others)


def _joined(with_matches: Sequence[Verdict], with_labels: Sequence[Verdict]) -> list[Verdict]:
    """One verdict for each video, in order of bank and id."""
    joined = {(verdict.query_bank, verdict.query): verdict for verdict in with_labels}
    for verdict in with_matches:
        if other := joined.get(key := (verdict.query_bank, verdict.query)):
            error = verdict.error or other.error
            changes = {"labels": other.labels, "error": error}
            verdict = verdict.model_copy(update=changes | {"status": "error" if error else "match"})
        joined[key] = verdict
    return [joined[key] for key in sorted(joined)]
