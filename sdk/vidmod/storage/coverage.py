"""Coverage: the set of features that an item has, or that a lane needs of one.

It holds the recipe of each stream that was made for the item, even if that gave no rows, and its
origin: PICTURES or HASH_LIST. A lane finds the items whose coverage includes its own.

An item that lacks a lane's features, and has those of its fallback, is also marked FALLBACK. Only
such items are in a fallback lane's index, so the lane costs nothing in a store without them. While
a store has one, new items get the fallback's features too, so that the two can be compared.
"""

from collections.abc import Iterable

from vidmod_core.deployment import Lane
from vidmod_core.plan import Plan, Stream

Coverage = frozenset[str]

PICTURES = "pictures"  # The streams were made from a video or a picture.
HASH_LIST = "hash-list"  # The stream was imported from a vPDQ list.
FALLBACK = "fallback"  # Beside PICTURES: a fallback lane finds the item.
ORIGINS = frozenset({PICTURES, HASH_LIST, FALLBACK})


def origin_of(coverage: Coverage) -> str:
    return PICTURES if PICTURES in coverage else HASH_LIST


def indexed_by(lane: Lane, plan: Plan) -> Coverage:
    """What an item must have to be in the lane's index."""
    origin = HASH_LIST if lane.hash_lists else PICTURES
    marks = {origin, FALLBACK} if lane.fallback_for else {origin}
    return frozenset({*marks, plan.streams[lane.input].recipe})


def needed_by(lane: Lane, plan: Plan, *, stored: bool = False) -> Coverage:
    """What an item must have to be found and matched by the lane, for a file or a stored query."""
    matched = plan.named(plan.deployment.matchers[lane.matcher_for(stored=stored)].input)
    return indexed_by(lane, plan) | {stream.recipe for stream in matched}


def complete(origin: str, plan: Plan) -> Coverage:
    """All that this deployment's main lanes store of an item with this origin."""
    if origin == PICTURES:
        return frozenset({PICTURES, *(s.recipe for s in plan.stored_by(plan.main_lanes.values()))})
    lanes = (needed_by(lane, plan) for lane in plan.deployment.lanes.values())
    return frozenset({origin}).union(*(needed for needed in lanes if origin in needed))


def to_make(plan: Plan, held: Iterable[Coverage]) -> Coverage:
    """What to make of a video or a picture, in a store whose items have these coverages."""
    if any(FALLBACK in coverage for coverage in held):
        return frozenset({PICTURES, *plan.recipes})
    return complete(PICTURES, plan)


def streams_of(coverage: Coverage, plan: Plan) -> list[Stream]:
    """The plan's stored streams with these recipes. Stages that are set up alike count once."""
    return list({s.recipe: s for s in plan.stored if s.recipe in coverage}.values())


def lanes_in_use(plan: Plan, held: Iterable[Coverage]) -> dict[str, Lane]:
    """The lanes of a store whose items have these coverages: the fallbacks only if needed."""
    needs_fallbacks = any(FALLBACK in coverage for coverage in held)
    return dict(plan.deployment.lanes) if needs_fallbacks else plan.main_lanes


def marked(coverage: Coverage, plan: Plan) -> Coverage:
    """The coverage with FALLBACK if a fallback lane has to find the item, and else without."""
    lanes, with_mark = plan.deployment.lanes, coverage | {FALLBACK}
    relies = any(
        needed_by(lane, plan) <= with_mark and not needed_by(lanes[main], plan) <= coverage
        for lane in lanes.values()
        if (main := lane.fallback_for)
    )
    return with_mark if relies else coverage - {FALLBACK}


def lacking(coverage: Coverage, plan: Plan) -> Coverage:
    """The recipes that this deployment stores of such an item, and that the item does not have."""
    return complete(origin_of(coverage), plan) - coverage


def can_pair(needed: Coverage, one: Coverage, other: Coverage) -> bool:
    """Whether a lane can compare two items: it finds one, and the other has its streams too."""
    return needed - ORIGINS <= one & other and (needed <= one or needed <= other)


def is_checkable(coverage: Coverage, plan: Plan) -> bool:
    """Whether `check` can find such an item. It is true too if the deployment only searches."""
    lanes = [lane for lane in plan.deployment.lanes.values() if "check" in lane.answers]
    return not lanes or any(needed_by(lane, plan) <= coverage for lane in lanes)


def trimmed(coverage: Coverage, plan: Plan) -> Coverage:
    """What to keep of an item in a store with this plan.

    An item that lacks some features keeps all that it has, since that cannot be made again.
    """
    is_complete = not lacking(coverage, plan) and bool(plan.recipes & coverage)
    return marked(coverage & {*plan.recipes, *ORIGINS} if is_complete else coverage, plan)
