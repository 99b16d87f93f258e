"""A store's folder: its deployment, its weights, and any embedded catalog and indexes."""

import os
import shutil
import uuid
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from vidmod._support.atomic_write import copy_whole, replacing
from vidmod.deployments.load import choose_plan, read_document
from vidmod.storage.database import Database
from vidmod.storage.disk import full_disk_error, write_error
from vidmod.storage.postgresql import PostgresDatabase
from vidmod.storage.provenance import components_of, differences
from vidmod.storage.sqlite import SqliteDatabase, open_sqlite
from vidmod_core import DeploymentError, StoreError
from vidmod_core.deployment import SharedCatalog
from vidmod_core.plan import Part, Plan, file_digest

_DRAFT = "catalog.draft"
_CREATION_LOCK = "creation.lock"
_ANY_GENERATION = "?" * 32

Settings = Mapping[str, Any]
"""The catalog's settings, which `schema.py` lists."""


def settings_for(plan: Plan, generation: str) -> Settings:
    return {
        "recipes": sorted(plan.recipes),
        "components": components_of(plan),
        "layout": plan.layout,
        "generation": generation,
    }


class StoreFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.catalog = path / "catalog.sqlite"
        self.deployment = path / "deployment.toml"
        self.indexes = path / "indexes"
        self._shared_mark = path / "catalog.shared"

    def exists(self) -> bool:
        return self.catalog.is_file() or self._shared_mark.is_file()

    def create(self, plan: Plan, *, unless_exists: bool = False) -> None:
        """The catalog appears last, so a creation that was cut off is simply done again."""
        plan.require_runnable()
        values = settings_for(plan, uuid.uuid4().hex)
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._check_vacant()
            with FileLock(self.path / _CREATION_LOCK):
                if self.exists():
                    if unless_exists:
                        return
                    raise StoreError(f"{self.path} is already a store. Choose another folder.")
                self._write(plan, self.deployment)
                draft, shared = self.path / _DRAFT, plan.deployment.catalog
                draft.write_bytes(b"")
                database = PostgresDatabase(shared.url) if shared else SqliteDatabase(draft)
                with closing(database):
                    database.create(values)
                    self._check(plan, database.settings())
                draft.rename(self._shared_mark if shared else self.catalog)
        except OSError as error:
            raise full_disk_error(error, self.path) or StoreError(
                f"cannot make a store at {self.path}: {error.strerror}. Choose another folder."
            ) from error

    def database(self) -> Database:
        if not self.exists():
            raise StoreError(f"no store at {self.path}. Check the path, or `vidmod add` a video.")
        if self.catalog.is_file():
            return open_sqlite(self.catalog)
        try:
            shared = SharedCatalog.model_validate(read_document(self.deployment)["catalog"])
        except (ValueError, KeyError) as error:
            raise DeploymentError(
                f"{self.deployment} must give catalog.url as postgresql://USER@HOST/DATABASE."
            ) from error
        return PostgresDatabase(shared.url)

    def load(self, settings: Settings) -> Plan:
        """The store's plan, provided that it still describes the stored features."""
        plan = choose_plan(None, self._adopt(settings["generation"]))
        if bool(plan.deployment.catalog) == self.catalog.is_file():
            raise DeploymentError(
                f"{self.deployment}: its `catalog` does not match where this store keeps its "
                "catalog. To move that, "
                "`vidmod export` its banks and `vidmod import` them into a new store."
            )
        self._check(plan, settings)
        return plan

    def _check_recipes(self, plan: Plan, settings: Settings) -> None:
        """Raise DeploymentError unless the plan makes the features that the store holds."""
        if plan.recipes == set(stored := settings["recipes"]):
            return
        odd = [f'"{stream.key}"' for stream in plan.stored if stream.recipe not in stored]
        lines = [
            f"{self.deployment}: the store's features were made with other settings for "
            f"{', '.join(odd) or 'the stored streams'}, so the two cannot be compared.",
            *differences(settings["components"], plan),
            "Undo the change to its stages, weights or plugins, or `vidmod reindex --deployment "
            "FILE`. If another host has reindexed, `vidmod init` a new folder with its deployment.",
        ]
        raise DeploymentError("\n  ".join(lines))

    def stage(self, plan: Plan, generation: str) -> None:
        """Write a deployment that takes over once the catalog has moved to this generation."""
        try:
            self._write(plan, self._staged(generation))
        except OSError as error:
            raise write_error(error, self.path) from error

    def leftovers(self, generation: str) -> list[Path]:
        """The indexes and staged deployments of other generations."""
        found = [*self.path.glob(self._staged(_ANY_GENERATION).name), *self.indexes.glob("*")]
        return [path for path in found if generation not in path.name]

    def delete_leftovers(self, generation: str) -> None:
        for path in self.leftovers(generation):
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)

    def index_bytes(self) -> int:
        total = 0
        for folder, _, names in os.walk(self.indexes):
            for name in names:
                with suppress(FileNotFoundError):  # An index may be compacting its files.
                    total += Path(folder, name).stat().st_size
        return total

    def _staged(self, generation: str) -> Path:
        return self.path / f"deployment.{generation}.toml"

    def _adopt(self, generation: str) -> Path:
        """Put this generation's staged deployment in place, if any. Returns the file to read."""
        staged = self._staged(generation)
        with suppress(OSError):  # There is usually none, and the folder may be read-only.
            staged.replace(self.deployment)
        return staged if staged.exists() else self.deployment

    def _check(self, plan: Plan, settings: Settings) -> None:
        self._check_recipes(plan, settings)
        # Hosts finish one another's writes, so they must all keep the same indexes.
        if plan.deployment.catalog and settings["layout"] != plan.layout:
            raise DeploymentError(
                f"{self.deployment}: its indexes are not those that this store's other hosts use.\n"
                "  Give every host the same, or move with `vidmod reindex --deployment FILE`."
            )

    def _check_vacant(self) -> None:
        names = {child.name for child in self.path.iterdir()} - {"lost+found", ".DS_Store"}
        if self.exists():
            return
        if self.indexes.name in names:
            raise StoreError(f"{self.catalog} is missing. Restore it from a backup.")
        if names and _CREATION_LOCK not in names:
            raise StoreError(f"{self.path} holds other files. Choose a new or empty folder.")

    def _write(self, plan: Plan, path: Path) -> None:
        """Write a deployment with its defaults and its weights, so that no upgrade changes it."""
        import tomlkit  # Most commands only read a deployment.

        with replacing(path) as file:
            file.write(tomlkit.dumps(plan.document(self._keep_weights)).encode())
        if choose_plan(None, path).recipes != plan.recipes:
            raise DeploymentError("an option has a value that TOML cannot hold, such as None.")

    def _keep_weights(self, part: Part, weights: Path) -> str:
        name = f"weights/{part.component.name}-{file_digest(weights)}{weights.suffix}"
        copy_whole(weights, self.path / name)
        return name
