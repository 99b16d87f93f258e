"""A store's deployment, sizes and health."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence

from vidmod.deployments.upgrades import gains
from vidmod.engine import Engine
from vidmod.matching.labelling import Rulebook
from vidmod.media.sources import is_rereadable
from vidmod.results import Info
from vidmod.storage.catalog import StoredItem
from vidmod.storage.coverage import (
    HASH_LIST,
    Coverage,
    fitting,
    is_unheard,
    lacking,
    lanes_in_use,
    to_make,
)
from vidmod_core import VidmodError
from vidmod_core.deployment import Lane
from vidmod_core.plan import Plan


def info(engine: Engine) -> Info:
    """Loads the models and opens the indexes, which mends them. Faults are listed, not raised."""
    catalog, database = engine.catalog, engine.catalog.database
    problems = [f"the catalog is damaged: {line}" for line in database.damage()]
    items, lanes, deployment, mended, incomplete = catalog.items(), {}, None, 0, 0
    videos = [stored for stored in items if HASH_LIST not in stored.coverage]
    with_source = [stored for stored in videos if is_rereadable(stored.source or "")]
    gained, options, unheard = list[str](), list[str](), 0
    try:
        pipeline = engine.pipeline()
        plan, deployment = pipeline.plan, pipeline.identity
        counts = Counter(stored.coverage for stored in items)
        used = lanes_in_use(plan, counts)
        lanes = _described(used, plan)
        incomplete = sum(count for coverage, count in counts.items() if lacking(coverage, plan))
        unheard = sum(count for coverage, count in counts.items() if is_unheard(coverage, plan))
        if gained := gains(plan):
            options = ["--deployment", "FILE"] if database.is_shared else ["--preset", "default"]
            options += ["--skip-missing"] if len(with_source) < len(videos) else []
        else:
            gained = _gains_in_place(with_source, plan, to_make(plan, counts))
        mended = engine.indexes.open(list(used.values()))
        signals = plan.named(signal.input for signal in plan.deployment.signals.values())
        matchers = {name for lane in used.values() for name in lane.matchers}
        pipeline.load({*plan.read_by(used.values()), *signals}, matchers)
        problems += filter(None, [Rulebook(engine, pipeline, None).fault])
    except VidmodError as error:
        problems.append(str(error))
    command = ["vidmod", "--store", str(engine.folder.path), "reindex", *options]
    return Info(
        path=str(engine.folder.path),
        format=database.settings()["format_version"],
        catalog=str(database.place),
        lanes=lanes,
        banks=list(catalog.banks(counted=True).values()),
        catalog_bytes=database.size_bytes(),
        index_bytes=engine.folder.index_bytes(),
        without_source=len(videos) - len(with_source),
        mended=mended,
        problems=problems,
        deployment=deployment,
        incomplete=incomplete,
        without_sound=unheard,
        policies=len(catalog.policies.keys()),
        reindex_gains=gained,
        reindex_command=shlex.join(command) if gained else None,
    )


def _gains_in_place(with_source: Sequence[StoredItem], plan: Plan, wanted: Coverage) -> list[str]:
    """What a `reindex` that keeps the deployment would gain."""
    counts = Counter(stored.coverage for stored in with_source)
    if not (count := sum(n for has, n in counts.items() if not fitting(wanted, has, plan) <= has)):
        return []
    return [
        f"The features that {count} of the items lack. Until then, their sound may go unheard, "
        "and `rescan` and allow-lists may be unable to compare them with other items."
    ]


def _described(lanes: Mapping[str, Lane], plan: Plan) -> dict[str, str]:
    described = {}
    for name, lane in lanes.items():
        sources = {stream.source for stream in plan.upstream([plan.streams[lane.input]])}
        stages = [stage.part for key, stage in plan.stages.items() if key in sources]
        parts = [plan.decoder, *stages, plan.indexes[lane.index], plan.matchers[lane.matcher]]
        described[name] = f"{', '.join(lane.answers)}: " + " > ".join(
            p.component.name for p in parts
        )
    return described
