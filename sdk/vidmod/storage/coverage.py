"""Coverage: the set of features that an item has, or that a lane needs of one.

It holds the recipe of each stream that was made for the item, even if that gave no rows, and its
origin: PICTURES or HASH_LIST. A lane finds the items whose coverage includes its own.
"""

from collections.abc import Set

from vidmod_core.deployment import Lane
from vidmod_core.plan import Plan

Coverage = frozenset[str]

PICTURES = "pictures"  # The streams were made from a video or a picture.
HASH_LIST = "hash-list"  # The stream was imported from a vPDQ list.
ORIGINS = frozenset({PICTURES, HASH_LIST})


def indexed_by(lane: Lane, plan: Plan) -> Coverage:
    """What an item must have to be in the lane's index."""
    return frozenset({HASH_LIST if lane.hash_lists else PICTURES, plan.streams[lane.input].recipe})


def needed_by(lane: Lane, plan: Plan, *, stored: bool = False) -> Coverage:
    """What an item must have to be found and matched by the lane, for a file or a stored query."""
    matched = plan.named(plan.deployment.matchers[lane.matcher_for(stored=stored)].input)
    return indexed_by(lane, plan) | {stream.recipe for stream in matched}


def complete(origin: str, plan: Plan) -> Coverage:
    """All that this deployment stores of an item with this origin."""
    if origin == PICTURES:
        return frozenset({PICTURES, *plan.recipes})
    lanes = (needed_by(lane, plan) for lane in plan.deployment.lanes.values())
    return frozenset({origin}).union(*(needed for needed in lanes if origin in needed))


def lacking(coverage: Coverage, plan: Plan) -> Coverage:
    """The recipes that this deployment stores of such an item, and that the item does not have."""
    (origin,) = coverage & ORIGINS
    return complete(origin, plan) - coverage


def is_checkable(coverage: Coverage, plan: Plan) -> bool:
    """Whether `check` can find such an item. It is true too if the deployment only searches."""
    lanes = [lane for lane in plan.deployment.lanes.values() if "check" in lane.answers]
    return not lanes or any(needed_by(lane, plan) <= coverage for lane in lanes)


def trimmed(coverage: Coverage, recipes: Set[str]) -> Coverage:
    """What to keep of an item once the store keeps only these recipes.

    An item that lacks some of them keeps all that it has, since that cannot be made again.
    """
    is_complete = recipes <= coverage if PICTURES in coverage else bool(recipes & coverage)
    return coverage & {*recipes, *ORIGINS} if is_complete else coverage
