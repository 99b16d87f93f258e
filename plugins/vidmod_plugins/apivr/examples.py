"""APIVR's training set: photos and bags of proposals, each with the class of its folder."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from vidmod_core import Array, Embeddings, TrainingError, Workshop
from vidmod_plugins.apivr import ApivrOptions, ApivrSettings
from vidmod_plugins.apivr.proposals import is_still, propose
from vidmod_plugins.kit.jitter import jittered
from vidmod_plugins.kit.stretches import Stretches

# A class needs this many photos and videos: one of each to learn from and one to measure on.
_FEWEST = 2


@dataclass(frozen=True)
class Example:
    label: str
    is_photo: bool
    # There is an (N, width) bag for each stretch of each variant. The first is unedited.
    bags: list[Array]


def read_examples(workshop: Workshop, settings: ApivrSettings) -> list[Example]:
    examples = []
    for file in workshop.track(workshop.files, "describing", len(workshop.files)):
        variants = (jittered(file, n, seconds=settings.seconds) for n in range(settings.variants))
        read = [rows[rows.is_whole] for v in variants if len(rows := workshop.features(file, v)[0])]
        if read:
            bags = [bag for rows in read for bag in _bags(rows, workshop.options)]
            examples.append(Example(workshop.label(file), is_still(read[0]), bags))
    return examples


def split(
    examples: Sequence[Example], share: float, rng: Random
) -> tuple[list[Example], list[Example]]:
    """Split the examples into a part to learn from and a part to measure on.

    Each part has both photos and videos of at least two classes.
    """
    groups: dict[tuple[str, bool], list[Example]] = defaultdict(list)
    for example in examples:
        groups[example.label, example.is_photo].append(example)
    videos, photos = (
        {label for (label, kind), group in groups.items() if kind == k and len(group) >= _FEWEST}
        for k in (False, True)
    )
    if len(videos & photos) < 2:
        raise TrainingError(
            f"2 or more classes need {_FEWEST} videos and {_FEWEST} photos each, in folders of the "
            "same name, as in videos/wave/ and photos/wave/.\n"
            f"  Classes with enough videos: {', '.join(sorted(videos)) or 'none'}\n"
            f"  Classes with enough photos: {', '.join(sorted(photos)) or 'none'}"
        )
    learned, spare = [], []
    for group in groups.values():
        shuffled, count = rng.sample(group, len(group)), max(1, round(share * len(group)))
        count *= len(group) >= _FEWEST
        learned += shuffled[count:]
        spare += shuffled[:count]
    return learned, spare


def _bags(frames: Embeddings, options: ApivrOptions) -> list[Array]:
    cutter = Stretches(options.bag_seconds, options.bag_seconds)
    stretches = [*cutter.push(frames), *cutter.finish()]
    return [propose(stretch, options.proposal_seconds).vectors for stretch in stretches]
