"""Coverage: the set of features that an item has, or that a lane needs of one.

It holds the recipe of each stream that was made for the item, even if that gave no rows, and its
origins: PICTURES, SOUND, both, or HASH_LIST. A lane finds the items whose coverage has its own.

A video has SOUND only if its sound can be found, so a store of silent videos never listens. It can
do without the streams of sound until it has had them. A sound file has no streams of pictures.

An item that lacks a lane's features, and has those of its fallback, is also marked FALLBACK. Only
such items are in a fallback lane's index, so the lane costs nothing in a store without them. While
a store has one, new items get the fallback's features too, so that the two can be compared.
"""

from collections.abc import Iterable

from vidmod.results import Media
from vidmod_core import Medium
from vidmod_core.deployment import Lane
from vidmod_core.plan import Plan, Stream

Coverage = frozenset[str]

PICTURES = "pictures"  # The streams were made from a video or a picture.
SOUND = "sound"  # The streams were made from sound.
HASH_LIST = "hash-list"  # The stream was imported from a vPDQ list.
FALLBACK = "fallback"  # Beside PICTURES: a fallback lane finds the item.
ORIGINS = frozenset({PICTURES, SOUND, HASH_LIST, FALLBACK})
ORIGIN_OF: dict[Medium, str] = {"picture": PICTURES, "sound": SOUND}


def is_sound_file(coverage: Coverage) -> bool:
    return SOUND in coverage and PICTURES not in coverage


def medium_of(coverage: Coverage) -> Media:
    if SOUND not in coverage:
        return "picture"
    return "both" if PICTURES in coverage else "sound"


def indexed_by(lane: Lane, plan: Plan) -> Coverage:
    """What an item must have to be in the lane's index."""
    origin = HASH_LIST if lane.hash_lists else ORIGIN_OF[plan.medium_of(lane)]
    marks = {origin, FALLBACK} if lane.fallback_for else {origin}
    return frozenset({*marks, plan.streams[lane.input].recipe})


def needed_by(lane: Lane, plan: Plan, *, stored: bool = False) -> Coverage:
    """What an item must have to be found and matched by the lane, for a file or a stored query."""
    matched = plan.named(plan.deployment.matchers[lane.matcher_for(stored=stored)].input)
    return indexed_by(lane, plan) | {stream.recipe for stream in matched}


def complete(origin: str, plan: Plan) -> Coverage:
    """All that this deployment's main lanes store of an item with this origin."""
    if origin != HASH_LIST:
        streams = [*plan.stored_by(plan.main_lanes.values()), *plan.kept]
        return frozenset({origin, *(s.recipe for s in streams if ORIGIN_OF[s.medium] == origin)})
    lanes = (needed_by(lane, plan) for lane in plan.deployment.lanes.values())
    return frozenset({origin}).union(*(needed for needed in lanes if origin in needed))


def to_make(plan: Plan, held: Iterable[Coverage]) -> Coverage:
    """The recipes to make of a file, in a store whose items have these coverages."""
    if any(FALLBACK in coverage for coverage in held):
        return frozenset(plan.recipes)
    return (complete(PICTURES, plan) | complete(SOUND, plan)) - ORIGINS


def fitting(recipes: Coverage, coverage: Coverage, plan: Plan) -> Coverage:
    """Those of the recipes that an item with this coverage can have."""
    if not is_sound_file(coverage):
        return recipes
    return recipes & {stream.recipe for stream in plan.stored if stream.medium == "sound"}


def as_read(
    recipes: Coverage, has_pictures: bool, with_rows: Iterable[str], plan: Plan
) -> Coverage:
    """The coverage of a file of which these recipes were made, and `with_rows` gave rows."""
    of_sound = fitting(recipes, frozenset({SOUND}), plan)
    if of_sound and not (has_pictures and recipes - of_sound):
        return of_sound | {SOUND}
    return recipes | {PICTURES} | sound_mark(with_rows, plan)


def sound_mark(with_rows: Iterable[str], plan: Plan) -> Coverage:
    """SOUND, if a lane indexes one of these recipes as sound. Otherwise nothing."""
    indexed = plan.named(lane.input for lane in plan.deployment.lanes.values())
    of_sound = {stream.recipe for stream in indexed if stream.medium == "sound"}
    return frozenset({SOUND} if of_sound.intersection(with_rows) else ())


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
    origins = coverage & {PICTURES, SOUND, HASH_LIST}
    return frozenset[str]().union(*(complete(origin, plan) for origin in origins)) - coverage


def is_unheard(coverage: Coverage, plan: Plan) -> bool:
    """Whether this deployment has not read the item's sound, if the item has any."""
    recipes = complete(SOUND, plan) - ORIGINS
    return HASH_LIST not in coverage and not (recipes and recipes <= coverage)


def can_pair(needed: Coverage, one: Coverage, other: Coverage) -> bool:
    """Whether a lane can compare two items: it finds one, and the other has its streams too."""
    return needed - ORIGINS <= one & other and (needed <= one or needed <= other)


def is_checkable(coverage: Coverage, plan: Plan) -> bool:
    """Whether `check` can find such an item. It is true too if the deployment only searches.

    A video must be found by its pictures, since its sound alone may not flag.
    """
    lanes = [lane for lane in plan.deployment.lanes.values() if "check" in lane.answers]
    return not lanes or any(
        needed_by(lane, plan) <= coverage
        for lane in lanes
        if is_sound_file(coverage) or plan.medium_of(lane) == "picture"
    )


def trimmed(coverage: Coverage, plan: Plan) -> Coverage:
    """What to keep of an item in a store with this plan.

    An item that lacks some features keeps all that it has, since that cannot be made again.
    """
    is_complete = not lacking(coverage, plan) and bool(plan.recipes & coverage)
    origins = ORIGINS - {SOUND} if is_unheard(coverage, plan) else ORIGINS
    return marked(coverage & {*plan.recipes, *origins} if is_complete else coverage, plan)
