"""Checking one upload."""

from collections.abc import Iterable

from vidmod._support.progress import Progress, quiet
from vidmod.engine import Engine
from vidmod.matching.lanes import Finding, LaneRunner
from vidmod.matching.policy import judge
from vidmod.matching.scanning import Scanner, Tally
from vidmod.matching.scope import Scopes
from vidmod.media.sources import Source, name_of, open_source
from vidmod.pipeline.stages import Step
from vidmod.results import Bank, Match, Status, Verdict
from vidmod_core import DeploymentError, MediaError


class Checker:
    """One upload or stream so far. Making one raises whatever would fail every check."""

    def __init__(
        self,
        engine: Engine,
        banks: list[str] | None,
        *,
        include_weak: bool = False,
        is_live: bool = False,
    ) -> None:
        self.engine, self.names, self.include_weak = engine, banks, include_weak
        self.pipeline = engine.pipeline
        deployment, lanes = self.pipeline.plan.deployment, self.pipeline.plan.lanes_for("check")
        with engine.lock:
            scopes = Scopes(engine.catalog)
            flagging, allowing = scopes.flagging(banks), scopes.with_purpose("allowlist")
            if flagging.forms - {lane.hash_lists for lane in lanes}:
                raise DeploymentError("no lane of this deployment can check some of these items.")
            # A stream may outlast the banks as they are now.
            lanes = [n for n in lanes if is_live or flagging.needs(n) or allowing.needs(n)]
            self._lanes = [LaneRunner(lane, engine) for lane in lanes]
            engine.indexes.open(lanes)
            for lane in lanes:
                self.pipeline.load(engine.plan.matchers[lane.matcher])
        self._scanner = Scanner(self._lanes, deployment.overlap_seconds)
        self._watched = {n: engine.plan.streams[s.input] for n, s in deployment.signals.items()}
        self._banks: dict[int, Bank] = {}
        self._found, self._allowed = Tally(), Tally()
        self.wanted = {*self._watched.values(), *self._scanner.wanted}
        self.signals: dict[str, float] = {}
        self.seconds = 0.0

    def take(self, step: Step) -> None:
        self._scanner.advance(step.rows)
        with self.engine.lock:
            self._lanes[0].indexes.open([lane.lane for lane in self._lanes])
            self._scan(Scopes(self.engine.catalog))
        for name, stream in self._watched.items():
            if len(scores := step.rows[stream].vectors):
                self.signals[name] = max(self.signals.get(name, 0.0), float(scores.max()))
        self.seconds = step.end_seconds

    def matches(self) -> list[Match]:
        return self._judged(self._found.stitched())

    def retire(self, seconds: float) -> list[Match]:
        """Take out the matches that ended before this moment, so that memory stays flat."""
        ended = self._judged(self._found.retire(seconds))
        starts = [finding.segment.query_start for finding, _ in self._found.stitched()]
        self._allowed.retire(min([seconds, *starts]))
        return ended

    def _scan(self, scopes: Scopes) -> None:
        scope, copies = scopes.flagging(self.names), list[Finding]()
        self._banks |= scope.banks
        for finding, is_strong in self._scanner.scan(scope):
            copies += [finding] * is_strong
            if is_strong or self.include_weak:
                self._found.add(finding, is_strong)
        if not copies:
            return
        allowing = self._scanner.scan(scopes.with_purpose("allowlist"), with_overlap=True)
        allowed = [finding for finding, is_strong in allowing if is_strong]
        for finding in allowed:
            self._allowed.add(finding, True)
        cleared = [copy for copy in copies if allowed or copy.record.item.excluded]
        for finding in self._scanner.beside(scope, cleared):
            self._found.add(finding, True)

    def _judged(self, found: Iterable[tuple[Finding, bool]]) -> list[Match]:
        signals = self.pipeline.plan.deployment.signals
        low = [name for name, value in self.signals.items() if value < signals[name].gate]
        gate = f'the signal "{low[0]}" is below its gate' if low else None
        allowed = [finding for finding, _ in self._allowed.stitched()]
        with self.engine.lock:
            return judge(found, allowed, self._banks, self._lanes, gate)


def check(
    engine: Engine,
    source: Source,
    banks: list[str] | None,
    include_weak: bool,
    progress: Progress = quiet,
) -> Verdict:
    checker, error = Checker(engine, banks, include_weak=include_weak), None
    try:
        with open_source(source, checker.pipeline.plan.deployment.limits) as file:
            for step in checker.pipeline.read(file, checker.wanted):
                checker.take(step)
                progress(checker.seconds)
    except MediaError as failure:
        error = str(failure)
    matches = checker.matches()
    return Verdict(
        query=name_of(source),
        status=status_of(any(match.flagged for match in matches), error),
        error=error,
        matches=matches,
        seconds=checker.seconds,
        signals=checker.signals,
    )


def status_of(has_flag: bool, error: str | None) -> Status:
    return "error" if error else "match" if has_flag else "clear"
