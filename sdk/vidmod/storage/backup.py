"""Copying a store that is in use."""

import shutil
import uuid
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sa

from vidmod.storage import review_schema, schema
from vidmod.storage.database import Database
from vidmod.storage.folder import StoreFolder
from vidmod_core import QueryError
from vidmod_core.plan import Plan

_ROWS_AT_A_TIME = 64
_TABLES = [
    table
    for table in (*schema.tables.sorted_tables, *review_schema.tables.sorted_tables)
    if table not in (schema.settings, schema.pending, review_schema.sessions)
]


def write_backup(source: Database, plan: Plan, original: Path, path: Path) -> None:
    """Copy what the open snapshot shows into a new embedded store, which appears whole or not.

    The copy gets indexes of its own, which it builds when it is first used. So using it can never
    change the original's, even if those are on a server. The service's media is not copied.
    """
    path = path.resolve()
    if path.is_relative_to(original.resolve()):
        raise QueryError(f"{path} is inside the store. Name a folder elsewhere.")
    if not path.parent.is_dir() or (path.exists() and (not path.is_dir() or any(path.iterdir()))):
        raise QueryError(f"cannot write {path}: name a new or empty folder whose parent exists.")
    # It is not hidden, since a kill leaves it behind with items that may later be removed.
    draft = StoreFolder(path.with_name(f"{path.name}.unfinished-{uuid.uuid4().hex[:8]}"))
    try:
        embedded = plan.deployment.model_copy(update={"catalog": None})
        draft.create(replace(plan, deployment=embedded))
        with (
            closing(draft.database()) as copy,
            source.transaction() as reader,
            copy.transaction() as writer,
        ):
            for table in _TABLES:
                query = sa.select(table).execution_options(yield_per=_ROWS_AT_A_TIME)
                for rows in reader.execute(query).mappings().partitions():
                    writer.execute(table.insert(), list(map(dict, rows)))
            # A copy that is served as a drill must not send its errors to the live addresses.
            writer.execute(review_schema.webhooks.update().values(enabled=False))
            writer.execute(review_schema.deliveries.update().values(due=None))
            # With the original's secret, it samples each upload as the original does.
            for name in ("store_id", "revision"):
                copy.set(name, source.settings()[name])
        draft.path.replace(path)
    finally:
        shutil.rmtree(draft.path, ignore_errors=True)
