"""A store's folder: its deployment, its weights, and any embedded catalog and indexes."""

import os
import shutil
import tomllib
import uuid
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import tomlkit
from filelock import FileLock, Timeout

from vidmod._support.atomic_write import replacing
from vidmod.deployments.load import choose_plan
from vidmod.storage.database import Database
from vidmod_core import DeploymentError, StoreError
from vidmod_core.deployment import SharedCatalog
from vidmod_core.plan import Part, Plan, file_digest

_DRAFT = "catalog.draft"
_CREATION_LOCK = "creation.lock"


def settings_for(plan: Plan, generation: str) -> dict[str, Any]:
    return {"recipes": sorted(plan.recipes), "layout": plan.layout, "generation": generation}


class StoreFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.catalog = path / "catalog.sqlite"
        self.deployment = path / "deployment.toml"
        self.indexes = path / "indexes"
        self._shared_mark = path / "catalog.shared"
        self._claim = FileLock(path / "use.lock", timeout=0, thread_local=False)

    def exists(self) -> bool:
        return self.catalog.is_file() or self._shared_mark.is_file()

    def claim(self) -> None:
        """Keep other processes from the indexes of an embedded store, until `release`."""
        try:
            if not self._claim.is_locked:
                self._claim.acquire()
        except Timeout as error:
            raise StoreError(
                f"{self.path} is in use: an embedded store serves one process at a time.\n"
                "  Wait for the other to finish, use --jobs, or share the store through servers."
            ) from error
        except OSError as error:
            raise StoreError(f"cannot write to {self.path}: {error.strerror}.") from error

    def release(self) -> None:
        self._claim.release(force=True)

    def create(self, plan: Plan, *, unless_exists: bool = False) -> None:
        """The catalog appears last, so a creation that was cut off is simply done again."""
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
                with closing(Database(shared.url if shared else draft)) as database:
                    database.create(values)
                    self.check(plan, database)
                draft.rename(self._shared_mark if shared else self.catalog)
        except OSError as error:
            raise StoreError(
                f"cannot make a store at {self.path}: {error.strerror}. Choose another folder."
            ) from error

    def database(self) -> Database:
        if not self.exists():
            raise StoreError(f"no store at {self.path}. Check the path, or `vidmod add` a video.")
        if self.catalog.is_file():
            return Database(self.catalog)
        try:
            shared = tomllib.loads(self.deployment.read_text(encoding="utf-8-sig"))["catalog"]
            return Database(SharedCatalog.model_validate(shared).url)
        except (OSError, ValueError, KeyError) as error:
            raise DeploymentError(
                f"{self.deployment} must give catalog.url as postgresql://USER@HOST/DATABASE."
            ) from error

    def load(self, database: Database) -> Plan:
        """The store's plan, provided that it still describes the stored features."""
        self.adopt(database.settings()["generation"])
        plan = choose_plan(None, self.deployment)
        if bool(plan.deployment.catalog) != database.is_shared:
            raise DeploymentError(
                f"{self.deployment}: this store's catalog is its SQLite file. To move it, "
                "`vidmod export` its banks and `vidmod import` them into a new store."
            )
        self.check(plan, database)
        return plan

    def check(self, plan: Plan, database: Database) -> None:
        """Hosts settle one another's changes, so all must keep the same indexes."""
        settings = database.settings()
        self.check_recipes(plan, settings["recipes"])
        if database.is_shared and settings["layout"] != plan.layout:
            raise DeploymentError(
                f"{self.deployment}: its indexes are not those that this store's other hosts use.\n"
                "  Give every host the same, or move with `vidmod reindex --deployment FILE`."
            )

    def check_recipes(self, plan: Plan, stored: Collection[str]) -> None:
        if plan.recipes != set(stored):
            odd = [f'"{stream.key}"' for stream in plan.stored if stream.recipe not in stored]
            raise DeploymentError(
                f"{self.deployment}: {', '.join(odd) or 'the set of stored streams'} is not what "
                "this store was built with, so the two cannot be compared.\n  Undo the change to "
                "its stages, weights or plugins, or `vidmod reindex --deployment FILE`. If another "
                "host has reindexed, `vidmod init` a new folder with its deployment."
            )

    def stage(self, plan: Plan, generation: str) -> None:
        """Write a deployment that takes over once the catalog has moved to this generation."""
        self._write(plan, self.path / f"deployment.{generation}.toml")

    def adopt(self, generation: str) -> None:
        with suppress(FileNotFoundError):
            if (staged := self.path / f"deployment.{generation}.toml").exists():
                staged.replace(self.deployment)

    def tidy(self, generation: str) -> None:
        """Delete the indexes and deployments that are not in use."""
        self.adopt(generation)
        for staged in self.path.glob("deployment.????????????????????????????????.toml"):
            staged.unlink()
        for child in self.indexes.glob("*"):
            if child.name != generation:
                shutil.rmtree(child, ignore_errors=True)

    def index_bytes(self) -> int:
        total = 0
        for folder, _, names in os.walk(self.indexes):
            for name in names:
                with suppress(FileNotFoundError):  # an index may be compacting
                    total += Path(folder, name).stat().st_size
        return total

    def _check_vacant(self) -> None:
        names = {child.name for child in self.path.iterdir()} - {"lost+found", ".DS_Store"}
        if self.exists():
            return
        if self.indexes.name in names:
            raise StoreError(f"{self.catalog} is missing. Restore it from a backup.")
        if names and _CREATION_LOCK not in names:
            raise StoreError(f"{self.path} holds other files. Choose a new or empty folder.")

    def _write(self, plan: Plan, path: Path) -> None:
        """With its defaults and a copy of its weights, so that no upgrade can change it."""
        with replacing(path) as file:
            file.write(tomlkit.dumps(plan.document(self._kept)).encode())
        if choose_plan(None, path).recipes != plan.recipes:
            raise DeploymentError("an option has a value that TOML cannot hold, such as None.")

    def _kept(self, part: Part, weights: Path) -> str:
        name = f"weights/{part.component.name}-{file_digest(weights)}{weights.suffix}"
        (self.path / "weights").mkdir(exist_ok=True)
        with replacing(self.path / name) as file, weights.open("rb") as original:
            shutil.copyfileobj(original, file)
        return name
