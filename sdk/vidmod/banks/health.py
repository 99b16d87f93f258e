"""A store's deployment, sizes and health."""

from vidmod.engine import Engine
from vidmod.media.sources import is_rereadable
from vidmod.results import Info
from vidmod_core import VidmodError
from vidmod_core.plan import Plan


def info(engine: Engine) -> Info:
    """Opens the indexes, which mends them. What cannot be mended is listed, not raised."""
    with engine.lock:
        catalog, database = engine.catalog, engine.catalog.database
        problems = [f"the catalog is damaged: {line}" for line in database.damage()]
        lanes, mended = {}, 0
        try:
            lanes = _lanes(engine.plan)
            engine.open_indexes()
            mended = len(engine.own_indexes.mended)
        except VidmodError as error:
            problems.append(str(error))
        videos = [record for record in catalog.records() if not record.item.is_hash_list]
        return Info(
            path=str(engine.folder.path),
            format=database.settings()["format_version"],
            catalog=str(database.place),
            lanes=lanes,
            banks=list(catalog.banks(counted=True).values()),
            catalog_bytes=database.size_bytes(),
            index_bytes=engine.folder.index_bytes(),
            without_source=sum(not is_rereadable(r.source or "") for r in videos),
            mended=mended,
            problems=problems,
        )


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
