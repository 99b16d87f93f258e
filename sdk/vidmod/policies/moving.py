"""Taking a store's policies along to another deployment."""

from vidmod.matching.labellers import all_labellers, recipes_of
from vidmod.pipeline.stages import Pipeline
from vidmod.policies.features import completed
from vidmod.storage.catalog import Catalog
from vidmod.storage.policies import PolicyRows
from vidmod_core import QueryError, StoreError


class PolicyMover:
    """Makes the policies' features for a new plan, and writes them in the commit that moves."""

    def __init__(self, catalog: Catalog, pipeline: Pipeline) -> None:
        self._policies, self._pipeline = catalog.policies, pipeline
        self._made: dict[int, PolicyRows] = {}  # by the key of the policy

    def prepare(self) -> None:
        """Raises StoreError if the new deployment could not judge some policy."""
        recipes = recipes_of(all_labellers(self._pipeline.plan))
        for stored in (one for one in self._policies.all() if one.key not in self._made):
            try:
                held = self._policies.rows(stored.key, recipes)
                self._made[stored.key] = completed(stored, held, self._pipeline)
            except QueryError as error:
                raise StoreError(
                    f'nothing was changed, because of the policy "{stored.policy.name}": {error}\n'
                    "  Set that policy again without that part, or remove it."
                ) from error

    def commit(self) -> None:
        self.prepare()  # for the policies that were set meanwhile
        for stored in self._policies.all():
            self._policies.put(stored, self._made[stored.key])
