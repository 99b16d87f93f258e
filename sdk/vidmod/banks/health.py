"""A store's deployment, sizes and health."""

from collections import Counter

from vidmod.engine import Engine
from vidmod.media.sources import is_rereadable
from vidmod.results import Info
from vidmod.storage.coverage import PICTURES, lacking
from vidmod_core import VidmodError
from vidmod_core.plan import Plan, Stream


def info(engine: Engine) -> Info:
    """Loads the models and opens the indexes, which mends them. Faults are listed, not raised."""
    catalog, database = engine.catalog, engine.catalog.database
    problems = [f"the catalog is damaged: {line}" for line in database.damage()]
    items, lanes, deployment, mended, incomplete = catalog.items(), {}, None, 0, 0
    try:
        pipeline = engine.pipeline()
        plan, deployment = pipeline.plan, pipeline.identity
        lanes = _lanes(plan)
        counts = Counter(stored.coverage for stored in items)
        incomplete = sum(count for coverage, count in counts.items() if lacking(coverage, plan))
        mended = engine.indexes.open(list(plan.deployment.lanes.values()))
        matchers = {name for lane in plan.deployment.lanes.values() for name in lane.matchers}
        pipeline.load(_used_streams(plan), matchers)
    except VidmodError as error:
        problems.append(str(error))
    videos = [stored for stored in items if PICTURES in stored.coverage]
    return Info(
        path=str(engine.folder.path),
        format=database.settings()["format_version"],
        catalog=str(database.place),
        lanes=lanes,
        banks=list(catalog.banks(counted=True).values()),
        catalog_bytes=database.size_bytes(),
        index_bytes=engine.folder.index_bytes(),
        without_source=sum(not is_rereadable(stored.source or "") for stored in videos),
        mended=mended,
        problems=problems,
        deployment=deployment,
        incomplete=incomplete,
    )


def _used_streams(plan: Plan) -> list[Stream]:
    deployment = plan.deployment
    names = [signal.input for signal in deployment.signals.values()]
    for lane in deployment.lanes.values():
        names += [lane.query_input, *deployment.matchers[lane.matcher].query_input]
    return [*plan.stored, *plan.named(names)]


def _lanes(plan: Plan) -> dict[str, str]:
    described = {}
    for name, lane in plan.deployment.lanes.items():
        sources = {stream.source for stream in plan.upstream([plan.streams[lane.input]])}
        stages = [stage.part for key, stage in plan.stages.items() if key in sources]
        parts = [plan.decoder, *stages, plan.indexes[lane.index], plan.matchers[lane.matcher]]
        described[name] = f"{', '.join(lane.answers)}: " + " > ".join(
            p.component.name for p in parts
        )
    return described
