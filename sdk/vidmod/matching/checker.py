"""What the checks of a batch share: the lanes and policies that run, and the streams they need."""

from collections.abc import Sequence
from dataclasses import dataclass

from vidmod.engine import Engine
from vidmod.matching.labelling import Rulebook
from vidmod.matching.lanes import lanes_for
from vidmod.matching.scope import Scope, Scopes
from vidmod.pipeline.samplings import seed_for
from vidmod.pipeline.stages import Step
from vidmod.storage.coverage import PICTURES, SOUND, is_checkable
from vidmod_core import DeploymentError, QueryError
from vidmod_core.plan import Stream

# An index may search more thoroughly when given few vectors. Very short queries need that, so they
# are not batched.
_FEWEST_ROWS_TO_BATCH = 4


@dataclass(frozen=True)
class CheckOptions:
    banks: list[str] | None = None
    include_weak: bool = False
    deadline_seconds: float | None = None
    policies: list[str] | None = None

    def __post_init__(self) -> None:
        if self.deadline_seconds is not None and not self.deadline_seconds > 0:
            raise QueryError(f"the deadline is {self.deadline_seconds} s; it must be over 0.")


class Checker:
    """State shared by the checks of a batch.

    The constructor raises any error that would fail every check.
    """

    def __init__(self, engine: Engine, options: CheckOptions, *, is_live: bool = False) -> None:
        self.engine, self.options, self.is_live = engine, options, is_live
        self.pipeline = pipeline = engine.pipeline()
        self.rulebook = Rulebook(engine, pipeline, options.policies)
        is_able = any("check" in lane.answers for lane in pipeline.plan.deployment.lanes.values())
        lanes = lanes_for(engine, pipeline, "check") if is_able or not self.rulebook.names else []
        self._scopes = scopes = Scopes(engine, pipeline.plan)
        self._secret: str = scopes.settings["store_id"]
        flagging, allowing = self.flagging(scopes), scopes.with_purpose("allowlist")
        if flagging.banks and not is_able:
            pipeline.plan.lanes_for("check")  # This raises the error.
        if not all(is_checkable(has, pipeline.plan) for has in flagging.coverages):
            raise DeploymentError(
                "some items lack the features that this deployment checks with. "
                "Run `vidmod reindex`, or disable them."
            )
        media = {lane.medium for lane in lanes if flagging.has_items_with(lane.needs)}
        # An allowed video clears its sound only where the upload shows its pictures too.
        self.sees_for_sound = "sound" in media and allowing.has_items_with(
            frozenset({PICTURES, SOUND})
        )
        media |= {"picture"} if self.sees_for_sound else set()
        # Items of any kind may be added while a live source plays, so it runs every main lane.
        self.lanes = [
            lane
            for lane in lanes
            if (is_live and not lane.lane.fallback_for)
            or flagging.has_items_with(lane.needs)
            or (lane.medium in media and allowing.has_items_with(lane.needs))
        ]
        self.idle_lanes = [lane for lane in lanes if lane not in self.lanes]
        signals = pipeline.plan.deployment.signals
        self.signals = {name: pipeline.plan.streams[s.input] for name, s in signals.items()}
        self.wanted = {*self.signals.values(), *(s for lane in self.lanes for s in lane.wanted)}
        self.wanted |= self.rulebook.wanted
        # A live source cannot be read twice, so none of its frames can wait.
        self.late = set() if is_live else self._samplings_that_can_wait()
        self.wanted -= self.late
        pipeline.load(self.wanted, [lane.lane.matcher for lane in self.lanes])
        engine.indexes.open([lane.lane for lane in self.lanes])

    def scopes(self) -> Scopes:
        """The banks as they are now. They are read again only after a commit."""
        if self.engine.catalog.database.settings() != self._scopes.settings:
            self._scopes = Scopes(self.engine, self.pipeline.plan)
        return self._scopes

    def flagging(self, scopes: Scopes) -> Scope:
        """The banks that can flag. There need be none if a policy can."""
        banks, has_policies = self.options.banks, bool(self.rulebook.names)
        if has_policies and banks is None:
            return scopes.flagging_if_any()
        # An empty list of banks is mostly a mistake, so it counts only beside named policies.
        return scopes.of([]) if self.options.policies and not banks else scopes.flagging(banks)

    def has_use_for_sound(self) -> bool:
        """Whether an upload's sound is compared with any item, or judged by any policy."""
        is_heard = any(stream.medium == "sound" for stream in self.rulebook.wanted)
        return is_heard or self.flagging(self.scopes()).has_items_with(frozenset({SOUND}))

    def seed(self, sha256: str | None) -> int:
        """What places the samples of an upload with this content, or of a live source.

        The very file of a banked item is sampled as that item was, so that it always matches.
        """
        banks = self.flagging(self.scopes()).banks
        same = self.engine.catalog.with_content(sha256, banks) if sha256 and banks else []
        if any(stored.item.enabled and not stored.item.excluded for stored in same):
            return 0
        return seed_for(self._secret, sha256)

    def look_up_together(self, steps: Sequence[Step]) -> None:
        """Ask each lane's index about several files in one call."""
        scope = self.flagging(self.scopes())
        for lane in (lane for lane in self.lanes if scope.has_items_with(lane.needs)):
            batch = [step.rows[lane.lookup].vectors for step in steps]
            if len(batch := [rows for rows in batch if len(rows) >= _FEWEST_ROWS_TO_BATCH]) > 1:
                lane.look_up_together(batch, scope)

    def _samplings_that_can_wait(self) -> set[Stream]:
        """Those that only matchers read, and all of them lazily."""
        at_once = [stream for lane in self.lanes for stream in lane.wanted - lane.may_wait]
        at_once += [*self.signals.values(), *self.rulebook.wanted]
        return self.wanted - self.pipeline.plan.upstream(at_once)
