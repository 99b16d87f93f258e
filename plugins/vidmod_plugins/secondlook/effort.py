"""How long the search for an anchor goes on.

Nearly every upload has some weak leads, and nearly all of them are chance. So what an upload costs
must follow from its best leads, and not from how many items the bank holds.
"""

from dataclasses import dataclass

from vidmod_plugins.secondlook.leads import Likeness
from vidmod_plugins.secondlook.tuning import TUNING


@dataclass(frozen=True)
class _Failure:
    item: int
    lead: Likeness
    tries: int


class Effort:
    """The poses that were tried in vain, in one window of an upload."""

    def __init__(self) -> None:
        self._failures: list[_Failure] = []

    def allowed(self, item: int, lead: Likeness) -> int:
        """The number of poses that this lead is worth, after those already tried around it.

        A weak lead is worth less for each other weak item that has failed there. A strong one is
        always worth a few tries, so that no number of other items can hide it.
        """
        near = [
            f for f in self._failures if abs(f.lead.seconds - lead.seconds) < TUNING.near_seconds
        ]
        spent = sum(failure.tries for failure in near if failure.item == item)
        doublings = (lead.promise - TUNING.weak_similarity) / TUNING.doubling_similarity
        worth = TUNING.weak_tries * 2 ** min(doublings, TUNING.most_doublings)
        if lead.is_strong:
            left = max(TUNING.weak_tries, round(worth) - spent)
        else:
            ahead = {failure.item for failure in near if not failure.lead.is_strong} - {item}
            left = max(0, round(worth * TUNING.later_share ** len(ahead)) - spent)
        return min(left, TUNING.later_tries) if spent else left

    def spend(self, item: int, lead: Likeness, tries: int) -> None:
        self._failures.append(_Failure(item, lead, tries))
