"""The policies in an export of features. Examples travel as features, without their paths."""

from collections.abc import Callable, Iterator, Sequence

from vidmod.engine import Engine
from vidmod.matching.labellers import all_labellers
from vidmod.policies.features import example_streams
from vidmod.policies.limits import check_bytes, check_policy
from vidmod.policies.setting import commit
from vidmod.results import Failed, Policy
from vidmod.storage.catalog import Catalog
from vidmod.storage.chunks import pack
from vidmod.storage.policies import PolicyRows, StoredPolicy, sample_of
from vidmod_core import Embeddings, ItemError, ModelError, PluginError, QueryError
from vidmod_core.plan import Plan, Stream

ReadRows = Callable[[str, Stream], Embeddings | None]
"""Gives the checked rows in a member of the archive, or None if it has no such member."""


def members_for(catalog: Catalog, plan: Plan) -> Iterator[tuple[str, bytes]]:
    """The names and bytes of the examples' features. The importer encodes sentences itself."""
    recipes = {stream.recipe for stream in example_streams(all_labellers(plan))}
    for number, stored in enumerate(catalog.policies.all()):
        samples = set(map(sample_of, stored.examples))
        for (sample, recipe), data in catalog.policies.rows(stored.key, recipes).items():
            if sample in samples:
                yield _member(number, sample, recipe), data


def import_policies(
    engine: Engine, origin: str, policies: Sequence[Policy], read: ReadRows, overwrite: bool
) -> Iterator[Failed]:
    """Set each policy that the store does not have as it is. Yields those that fail."""
    for number, policy in enumerate(policies):
        try:
            _import(engine, number, policy, read, overwrite)
        except (ItemError, ModelError, PluginError, QueryError) as error:
            yield Failed(source=f"{origin}: {policy.name}", error=str(error))


def _import(engine: Engine, number: int, policy: Policy, read: ReadRows, overwrite: bool) -> None:
    pipeline, rows = engine.pipeline(), PolicyRows()
    old = engine.catalog.policies.find(policy.name)
    if old and old.policy == policy.model_copy(update={"updated": old.policy.updated}):
        return
    if old and not overwrite:
        raise QueryError(
            "the store has another policy of this name. To overwrite it, pass both --replace and "
            "--policies (replace=True, policies=True)."
        )
    check_policy(new := StoredPolicy(policy))
    shapes = dict[str, tuple[int, ...]]()
    for sample in map(sample_of, new.examples):
        for stream in example_streams(all_labellers(pipeline.plan)):
            if (found := read(_member(number, sample, stream.recipe), stream)) is None:
                raise QueryError(
                    "its examples were described by another deployment. Set it from their files."
                )
            if len(found):
                shape = found.vectors.shape[1:]
                usual = shapes.get(stream.recipe) or engine.catalog.features.shape(stream.recipe)
                if shapes.setdefault(stream.recipe, usual or shape) != shape:
                    raise QueryError("its features are damaged. Get a complete copy.")
            rows[sample, stream.recipe] = pack(found, stream.kind)
            check_bytes(rows)
    commit(engine, pipeline, new, rows, old)


def _member(number: int, sample: str, recipe: str) -> str:
    return f"policies/{number}/{sample}/{recipe}"
