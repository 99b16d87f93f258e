"""A store's folder: its deployment, its copy of the weights, its catalog and its indexes."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from filelock import FileLock

from vidmod.catalog import Catalog
from vidmod_core import DeploymentError, StoreError
from vidmod_core.plan import Part, Plan, file_digest
from vidmod_core.registry import Registry
from vidmod_core.wiring import load_plan

_DRAFT = "catalog.draft"
_LOCK = "creation.lock"


@dataclass(frozen=True)
class StoreFolder:
    path: Path

    @property
    def catalog(self) -> Path:
        return self.path / "catalog.sqlite"

    @property
    def deployment(self) -> Path:
        return self.path / "deployment.toml"

    @property
    def indexes(self) -> Path:
        return self.path / "indexes"

    def exists(self) -> bool:
        return self.catalog.is_file()

    def create(self, plan: Plan) -> None:
        """The catalog appears last, so a creation that was cut off is simply done again."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._check_vacant()
            with FileLock(self.path / _LOCK):
                self._check_vacant()
                self.deployment.write_text(tomlkit.dumps(self._resolved(plan)), encoding="utf-8")
                (self.path / _DRAFT).unlink(missing_ok=True)
                draft = Catalog(self.path / _DRAFT)
                draft.create({stream.key: stream.recipe for stream in plan.stored})
                draft.close()
                draft.path.rename(self.catalog)
        except OSError as error:
            raise StoreError(
                f"cannot make a store at {self.path}: {error.strerror}. Choose another folder."
            ) from error

    def load(self, catalog: Catalog, registry: Registry) -> Plan:
        """The store's plan, provided that it still describes the stored features."""
        plan = load_plan(self.deployment, registry)
        recipes = catalog.setting("recipes")
        for stream in plan.stored:
            if recipes.get(stream.key) != stream.recipe:
                raise DeploymentError(
                    f'{self.deployment}: "{stream.key}" is not what this store was built with, so '
                    "the two cannot be compared.\n  Undo the change to its stages, weights or "
                    "plugins, or reindex: `vidmod init` a new store and add the items again."
                )
        if dropped := recipes.keys() - {stream.key for stream in plan.stored}:
            raise DeploymentError(
                f'{self.deployment}: no lane reads "{min(dropped)}" any more, so new items would '
                "lack it. Undo the change, or `vidmod init` a new store."
            )
        return plan

    def _check_vacant(self) -> None:
        if self.exists():
            raise StoreError(f"{self.path} is already a store. Choose another folder.")
        if self.indexes.exists():
            raise StoreError(f"{self.catalog} is missing. Restore it from a backup.")
        names = {child.name for child in self.path.iterdir()} - {"lost+found", ".DS_Store"}
        if names and _LOCK not in names:
            raise StoreError(f"{self.path} holds other files. Choose a new or empty folder.")

    def _resolved(self, plan: Plan) -> dict[str, Any]:
        """The deployment with every default written out, so that no upgrade can change it."""
        document = plan.deployment.model_dump(mode="json", exclude_none=True)
        document["decoder"] |= self._options(plan.decoder)
        for name, stage in plan.stages.items():
            document[f"{stage.part.kind}s"][name] |= self._options(stage.part)
        for table, parts in (("indexes", plan.indexes), ("matchers", plan.matchers)):
            for name, part in parts.items():
                document[table][name] |= self._options(part)
        return {key: value for key, value in document.items() if value != {}}

    def _options(self, part: Part) -> dict[str, Any]:
        options = part.options.model_dump(mode="json", exclude_none=True)
        for name, file in part.weights.items():
            options[name] = f"weights/{part.component.name}-{file_digest(file)}{file.suffix}"
            (self.path / "weights").mkdir(exist_ok=True)
            shutil.copyfile(file, self.path / options[name])
        return options
