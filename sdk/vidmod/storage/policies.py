"""The catalog's policies, and the features of their sentences and examples."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import sqlalchemy as sa

from vidmod.results import Policy, PolicyExample
from vidmod.storage.database import Database
from vidmod.storage.schema import policies, policy_rows
from vidmod_core import PolicyPart, StoreError
from vidmod_core.errors import suggest
from vidmod_core.plan import digest

PolicyRows = dict[tuple[str, str], bytes]
"""A chunk of features for each sample and recipe. `sample_of` names the samples."""


@dataclass(frozen=True)
class StoredPolicy:
    policy: Policy
    sources: Mapping[str, str] = field(default_factory=dict)  # examples' paths, by their SHA-256
    key: int = 0  # Each version of a policy has a new one.

    @property
    def examples(self) -> list[PolicyExample]:
        """The examples and the counter-examples."""
        return [*self.policy.examples, *self.policy.unlike]

    @property
    def parts(self) -> set[PolicyPart]:
        policy = self.policy
        held: dict[PolicyPart, object] = {
            "sentences": policy.sentences,
            "examples": self.examples,
            "words": policy.words,
            "classes": policy.classes,
        }
        return {part for part, values in held.items() if values}


def sample_of(described: str | PolicyExample) -> str:
    """The name under which the features of a sentence or an example are kept."""
    if isinstance(described, str):
        return digest(described)
    return digest([described.sha256, described.start, described.end])


class Policies:
    def __init__(self, database: Database) -> None:
        self.database = database

    def keys(self) -> dict[str, int]:
        """The key of each policy, in order of name."""
        return dict(sorted(self.database.rows(sa.select(policies.c.name, policies.c.key))))

    def all(self) -> list[StoredPolicy]:
        return self._where(sa.true())

    def find(self, name: str) -> StoredPolicy | None:
        key = self.keys().get(name)
        return next(iter(self._where(policies.c.key == key)), None) if key else None

    def at(self, key: int) -> StoredPolicy:
        """The policy with a key that `keys` has given in the same snapshot."""
        (stored,) = self._where(policies.c.key == key)
        return stored

    def get(self, name: str) -> StoredPolicy:
        if stored := self.find(name):
            return stored
        raise self.unknown(name)

    def unknown(self, name: str) -> StoreError:
        return StoreError(f'no policy named "{name}" ({suggest(name, self.keys())}).')

    def put(self, stored: StoredPolicy, rows: PolicyRows) -> None:
        """Add a policy, in place of any of the same name."""
        values = {
            "name": stored.policy.name,
            "definition": stored.policy.model_dump(mode="json"),
            "sources": dict(stored.sources),
        }
        with self.database.transaction() as sql:
            self.remove(stored.policy.name)
            key = sql.execute(policies.insert().values(**values)).inserted_primary_key
            assert key
            for (sample, recipe), data in rows.items():
                place = {"policy_key": key[0], "sample": sample, "recipe": recipe}
                sql.execute(policy_rows.insert(), place | {"data": data})

    def remove(self, name: str) -> None:
        with self.database.transaction() as sql:
            sql.execute(policies.delete().where(policies.c.name == name))

    def rows(self, key: int, recipes: Collection[str]) -> PolicyRows:
        where = policy_rows.c.policy_key == key, policy_rows.c.recipe.in_(recipes)
        found = self.database.rows(sa.select(policy_rows).where(*where))
        return {(row.sample, row.recipe): row.data for row in found}

    def _where(self, condition: sa.ColumnElement[bool]) -> list[StoredPolicy]:
        found = (
            StoredPolicy(Policy.model_validate(row.definition), row.sources, row.key)
            for row in self.database.rows(sa.select(policies).where(condition))
        )
        return sorted(found, key=lambda stored: stored.policy.name)
