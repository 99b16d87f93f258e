"""Erasing the indexes that `reindex` has replaced, or that a killed `reindex` left behind.

They may be on a server, and the deployment that names them may be gone. So the catalog notes how
to reach them before they are made or given up, and any process can then erase them.
"""

import logging
from contextlib import AbstractContextManager
from typing import Any

from vidmod.pipeline.output_checks import calling
from vidmod.storage.database import Database
from vidmod.storage.folder import StoreFolder
from vidmod.storage.indexes.generation import Generation
from vidmod_core import IndexSite, VidmodError
from vidmod_core.plan import Part
from vidmod_core.registry import Registry

log = logging.getLogger(__name__)


def note_abandoned(generation: Generation) -> None:
    """Note that these indexes are to be erased, unless they are the ones in use."""
    database, notes = generation.catalog.database, []
    for place in generation.places:
        part = generation.plan.indexes[place.index]
        component = {"use": part.component.name, "options": part.options.model_dump(mode="json")}
        notes.append(component | {"name": place.site.name, "binary": place.site.binary})
    database.set("abandoned", database.settings()["abandoned"] | {generation.name: notes})


def erase_abandoned(
    database: Database, folder: StoreFolder, component_lock: AbstractContextManager[Any]
) -> bool:
    """Returns False if an index could not be reached. Does nothing while a `reindex` runs."""
    with database.reindexing(wait_seconds=0) as has_turn:
        if not has_turn:
            return True
        settings, remaining = database.settings(), {}
        for generation, notes in settings["abandoned"].items():
            try:
                for note in notes if generation != settings["generation"] else ():
                    where = folder.indexes / generation, note["name"], note["binary"]
                    _drop(note, IndexSite(*where, database.is_shared), component_lock)
            except (VidmodError, ValueError) as error:
                log.warning("an index that is no longer used could not be erased: %s", error)
                remaining[generation] = notes
        folder.delete_leftovers(settings["generation"])
        if remaining != settings["abandoned"]:
            database.set("abandoned", remaining)
        return not remaining


def _drop(note: dict[str, Any], site: IndexSite, lock: AbstractContextManager[Any]) -> None:
    component = Registry().find("index", note["use"])
    part = Part("index", component, component.options.model_validate(note["options"]))
    with calling(part, lock):
        index = part.build()
        index.open(site)
        index.drop()
