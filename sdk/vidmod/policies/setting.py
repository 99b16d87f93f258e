"""Setting and removing policies."""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from vidmod._support.errors import StoreChangedError
from vidmod._support.progress import Track
from vidmod.engine import Engine
from vidmod.matching.labellers import all_labellers, recipes_of
from vidmod.media.sources import Source, is_rereadable, name_of, open_source, path_of, sha256_of
from vidmod.media.walk import walk
from vidmod.pipeline.stages import Pipeline
from vidmod.policies.features import completed, example_streams, of_example
from vidmod.policies.limits import MOST_OF, MOST_POLICIES, check_policy, check_sizes
from vidmod.results import Policy, PolicyExample
from vidmod.storage import audit
from vidmod.storage.policies import PolicyRows, StoredPolicy, sample_of
from vidmod_core import MediaError, QueryError
from vidmod_core.deployment import problems_in
from vidmod_core.plan import Plan

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Excerpt:
    """Some seconds of a file, as an example for a policy."""

    source: Source
    start: float = 0.0
    end: float | None = None
    """None means the end of the file."""
    name: str | None = None
    """What to call it, if not by the name of its file."""


Examples = Source | Excerpt | Iterable[Source | Excerpt]


@dataclass(frozen=True)
class Change:
    """What is to be set of a policy. Whatever it does not name stays as it is."""

    name: str
    values: dict[str, Any]  # by the fields of Policy
    files: dict[str, Examples]  # by role: "examples" or "unlike"
    extend: bool = False  # whether lists are added to the policy's, and do not replace them


def _excerpts(examples: Examples, pipeline: Pipeline) -> list[Excerpt]:
    """The examples one by one, with each folder replaced by the files in it."""
    is_one = isinstance(examples, str | bytes | os.PathLike | Excerpt) or hasattr(examples, "read")
    found = []
    for example in list[Any]([examples] if is_one else examples):  # type: ignore[arg-type]
        if isinstance(example, Excerpt):
            found.append(example)
        elif path := path_of(example):
            for entry in walk([path], pipeline.decoder).entries:
                if entry.error:
                    raise MediaError(f"{entry.name}: {entry.error}")
                found.append(Excerpt(entry.path, name=entry.id))
        else:
            found.append(Excerpt(example))
    return found


def set_policy(engine: Engine, change: Change, track: Track) -> Policy:
    """Each file is read once, however often another process's change makes this start again."""
    engine.catalog.database.check_writable()
    pipeline, rows, sources = engine.pipeline(), PolicyRows(), dict[str, str]()
    files = {role: _excerpts(examples, pipeline) for role, examples in change.files.items()}
    check_sizes(change.values | files)
    values = change.values | {
        role: [_read(one, pipeline, rows, sources) for one in track(some, "reading", len(some))]
        for role, some in files.items()
    }

    def attempt() -> Policy:
        old = engine.catalog.policies.find(change.name)
        policy = _merged(old.policy if old else None, change, values, pipeline.plan)
        used = {example.sha256 for example in (*policy.examples, *policy.unlike)}
        known = {**(old.sources if old else {}), **sources}
        stored = StoredPolicy(policy, {sha: path for sha, path in known.items() if sha in used})
        recipes = recipes_of(all_labellers(pipeline.plan))
        kept = engine.catalog.policies.rows(old.key, recipes) if old else {}
        return commit(engine, pipeline, stored, kept | rows, old)

    return engine.repeating(attempt)


def commit(
    engine: Engine,
    pipeline: Pipeline,
    new: StoredPolicy,
    rows: PolicyRows,
    old: StoredPolicy | None,
) -> Policy:
    """Put a policy in force, in place of `old`. Raises QueryError if it could not be judged."""
    name = new.policy.name
    try:
        check_policy(new)
        rows = completed(new, rows, pipeline)
    except QueryError as error:
        raise QueryError(f'policy "{name}": {error}') from error
    for labeller in all_labellers(pipeline.plan):
        if unreadable := labeller.unreadable(new, pipeline):
            log.warning(
                'the reader "%s" does not know the letters of %d of these patterns, such as "%s", '
                "and will never find them.",
                *(labeller.name, len(unreadable), unreadable[0]),
            )
    with engine.editing() as catalog, engine.snapshot(pipeline.plan):
        keys = catalog.policies.keys()
        if keys.get(name) != (old.key if old else None):
            raise StoreChangedError(f'the policy "{name}" was changed meanwhile. Try again.')
        if not old and len(keys) >= MOST_POLICIES:
            raise QueryError(f"the store has {MOST_POLICIES:,} policies, which is the limit.")
        now = new.policy.model_copy(update={"updated": datetime.now(UTC)})
        catalog.policies.put(StoredPolicy(now, new.sources), rows)
        # Only their numbers are recorded, since a policy's words must be erased with it.
        sizes = {key: len(part) for key in MOST_OF if (part := getattr(now, key))}
        details = sizes | {"threshold": now.threshold}
        audit.record(catalog.database, "policy.set", {"policy": name}, details)
    if old:
        engine.erase_deleted()
    log.info("set policy %r", name)
    return now


def remove_policy(engine: Engine, name: str) -> None:
    with engine.editing() as catalog:
        catalog.policies.remove(catalog.policies.get(name).policy.name)
        audit.record(catalog.database, "policy.removed", {"policy": name})
    engine.erase_deleted()
    log.info("removed policy %r", name)


def _read(
    excerpt: Excerpt, pipeline: Pipeline, rows: PolicyRows, sources: dict[str, str]
) -> PolicyExample:
    """Describe an example. Its features are added to `rows`, and its path to `sources`."""
    path, plan = path_of(excerpt.source), pipeline.plan
    name = excerpt.name or name_of(excerpt.source)
    try:
        if not (excerpt.start >= 0 and (excerpt.end is None or excerpt.end >= excerpt.start)):
            raise MediaError("give a start of 0 or more, and an end that is no earlier.")
        with open_source(excerpt.source, plan.deployment.limits) as file:
            span = {"start": excerpt.start, "end": excerpt.end}
            example = PolicyExample.model_validate({"name": name, "sha256": sha256_of(file)} | span)
            if streams := example_streams(all_labellers(plan)):
                rows |= of_example(example, file, streams, pipeline)
    except MediaError as error:
        raise MediaError(f"{name}: {error}") from error
    if path and is_rereadable(path):
        sources[example.sha256] = os.fspath(path.absolute())
    return example


def _merged(old: Policy | None, change: Change, values: dict[str, Any], plan: Plan) -> Policy:
    merged = dict(old or Policy.model_construct(name=change.name))
    # A file that is given in one role leaves the other, so that a wrong label can be put right.
    for role, other in (("examples", "unlike"), ("unlike", "examples")):
        moved = set(map(sample_of, values.get(role, ())))
        merged[other] = [example for example in merged[other] if sample_of(example) not in moved]
    for key, value in values.items():
        if isinstance(value, list):
            listed = [*merged[key], *value] if change.extend else value
            value = list({sample_of(one): one for one in listed}.values())
        merged[key] = value
    if not merged["words"] and values.get("readers"):
        raise QueryError(f'policy "{change.name}": it has readers, but no words to look for.')
    merged["readers"] = (merged["readers"] or _able_readers(plan)) if merged["words"] else []
    try:
        return Policy.model_validate(merged)
    except ValidationError as error:
        raise QueryError(f'policy "{change.name}": {"; ".join(problems_in(error))}.') from error


def _able_readers(plan: Plan) -> list[str]:
    """The policy records them, so that a host that lacks one of them cannot call a file clear."""
    readers = [labeller for labeller in all_labellers(plan) if "words" in labeller.judges]
    for labeller in (labeller for labeller in readers if labeller.obstacle):
        log.warning(
            'its words are not looked for in "%s", because %s\n  Then set it with --clear reader.',
            *(labeller.name, labeller.obstacle),
        )
    return [labeller.name for labeller in readers if not labeller.obstacle]
