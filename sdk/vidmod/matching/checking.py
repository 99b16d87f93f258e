"""Checking uploads against the banks."""

import logging
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from vidmod._support.deadline import Deadline, deadline_at
from vidmod._support.errors import StoreChangedError, failure_of_one
from vidmod._support.progress import Progress, quiet
from vidmod.engine import Engine
from vidmod.matching.allow_lists import CONTEXT_SECONDS, AllowLists
from vidmod.matching.comparing import Comparer
from vidmod.matching.crowds import MOST_RIVALS
from vidmod.matching.findings import Finding
from vidmod.matching.judging import Gate, judge, verdict_of
from vidmod.matching.lanes import lanes_for
from vidmod.matching.scanning import Scanner
from vidmod.matching.scope import Scopes
from vidmod.matching.tally import Tally
from vidmod.media.sources import Source, is_rereadable, name_of, open_source, sha256_of
from vidmod.pipeline.samplings import seed_for
from vidmod.pipeline.short_files import read_alone, read_together
from vidmod.pipeline.stages import Step
from vidmod.pipeline.uploads import Upload
from vidmod.results import Bank, Match, Verdict
from vidmod_core import DeploymentError, MediaError, QueryError, Window
from vidmod_core.plan import Stream

log = logging.getLogger(__name__)
# An index may search more thoroughly when given few vectors. Very short queries need that, so they
# are not batched.
_FEWEST_ROWS_TO_BATCH = 4


@dataclass(frozen=True)
class CheckOptions:
    banks: list[str] | None = None
    include_weak: bool = False
    deadline_seconds: float | None = None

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
        lanes = lanes_for(engine, pipeline, "check")
        self._scopes = scopes = Scopes(engine, pipeline.plan)
        self._secret: str = scopes.settings["store_id"]
        flagging, allowing = scopes.flagging(options.banks), scopes.with_purpose("allowlist")
        if not all(any(lane.needs <= has for lane in lanes) for has in flagging.coverages):
            raise DeploymentError(
                "some items lack the features that this deployment checks with. "
                "Run `vidmod reindex`, or disable them."
            )
        # Items of any kind may be added while a live source plays, so it runs every main lane.
        self.lanes = [
            lane
            for lane in lanes
            if (is_live and not lane.lane.fallback_for)
            or flagging.has_items_with(lane.needs)
            or allowing.has_items_with(lane.needs)
        ]
        self.idle_lanes = [lane for lane in lanes if lane not in self.lanes]
        signals = pipeline.plan.deployment.signals
        self.signals = {name: pipeline.plan.streams[s.input] for name, s in signals.items()}
        self.wanted = {*self.signals.values(), *(s for lane in self.lanes for s in lane.wanted)}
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

    def seed(self, sha256: str | None) -> int:
        """What places the samples of an upload with this content, or of a live source."""
        return seed_for(self._secret, sha256)

    def look_up_together(self, steps: Sequence[Step]) -> None:
        """Ask each lane's index about several files in one call."""
        scope = self.scopes().flagging(self.options.banks)
        for lane in (lane for lane in self.lanes if scope.has_items_with(lane.needs)):
            batch = [step.rows[lane.lookup].vectors for step in steps]
            if len(batch := [rows for rows in batch if len(rows) >= _FEWEST_ROWS_TO_BATCH]) > 1:
                lane.look_up_together(batch, scope)

    def _samplings_that_can_wait(self) -> set[Stream]:
        """Those that only matchers read, and all of them lazily."""
        at_once = (stream for lane in self.lanes for stream in lane.wanted - lane.may_wait)
        return self.wanted - self.pipeline.plan.upstream([*self.signals.values(), *at_once])


class Check:
    """One upload or live source, as far as it has been read."""

    def __init__(self, checker: Checker) -> None:
        self.checker = checker
        self.seconds = 0.0
        self.sha256: str | None = None
        self.doubt: str | None = None  # why it cannot be called clear, even if nothing is flagged
        self._began = time.monotonic()
        self._signals: dict[str, float] = {}
        self._scanners: dict[int, Scanner] = {}  # by track
        self._had_copy: dict[int, bool] = {}  # by track: whether its last window held a copy
        self._banks: dict[int, Bank] = {}
        self._found, self._allowed = Tally(), Tally()
        self._upload: Upload | None = None

    def open(self, source: Source, stack: ExitStack) -> Generator[Window, None, None]:
        """The windows of an upload's first pass. It stays open as long as `stack`."""
        checker, pipeline = self.checker, self.checker.pipeline
        file = stack.enter_context(open_source(source, pipeline.plan.deployment.limits))
        self.sha256 = sha256_of(file)
        self._upload = Upload(pipeline, file, checker.seed(self.sha256))
        return self._upload.windows(checker.wanted)

    def take(self, step: Step) -> None:
        if step.track not in self._scanners:
            self._scanners[step.track] = self._scanner(step.track)
        self._scanners[step.track].advance(step.rows, step.end_seconds)
        self._scan(self._scanners[step.track], self.checker.scopes())
        for name, stream in self.checker.signals.items():
            if len(scores := step.rows[stream].vectors):
                self._signals[name] = max(self._signals.get(name, 0.0), float(scores.max()))
        self.seconds = max(self.seconds, step.end_seconds)

    def take_all(self, steps: Iterable[Step], progress: Progress) -> None:
        """Take the steps of the upload that `open` has opened."""
        upload = self._upload
        assert upload
        try:
            for step in steps:
                self.take(step)
                progress(self.seconds)
                if upload.may_mix_up_tracks:
                    self._start_again_in_one_pass(upload, progress)
                    return
            upload.raise_failure()
        finally:
            upload.close()
            self._upload, self._scanners = None, {}  # They hold frames, and a batch is long.

    def matches(self) -> list[Match]:
        return self._judged(self._found.stitched())

    def retire(self, seconds: float) -> list[Match]:
        """Take out the matches that ended before this moment, so that memory stays flat."""
        ended = self._judged(self._found.retire(seconds))
        starts = [finding.segment.query_start for finding in self._found.stitched()]
        self._allowed.retire(min([seconds, *starts]) - CONTEXT_SECONDS)
        return ended

    def verdict(self, query: str, error: str | None, id: str | None = None) -> Verdict:
        facts = {"id": id, "sha256": self.sha256, "seconds": self.seconds, "signals": self._signals}
        matches = self.matches()
        flagged = sum(match.flagged for match in matches)
        error = error or (None if flagged else self.doubt)
        verdict = verdict_of(query, matches, self.checker.pipeline.identity, error, **facts)
        took = time.monotonic() - self._began
        log.info(
            "checked %r: %s, %d flagged, %.1f s read in %.1f s",
            *(id or query, verdict.status, flagged, self.seconds, took),
            extra={"verdict": verdict},
        )
        return verdict

    def _start_again_in_one_pass(self, upload: Upload, progress: Progress) -> None:
        """Forget what was found, and read all of the upload's samplings together."""
        upload.close()
        self._upload, self._scanners, self._had_copy, self.doubt = None, {}, {}, None
        self._found, self._allowed = Tally(), Tally()
        wanted = self.checker.wanted | self.checker.late
        with closing(read_alone(self.checker.pipeline, upload.windows(wanted), wanted)) as steps:
            for step in steps:
                self.take(step)
                progress(self.seconds)

    def _scanner(self, track: int) -> Scanner:
        upload, samplings = self._upload, self.checker.late
        late = {stream: upload.late_frames(stream, track) for stream in samplings} if upload else {}
        return Scanner(self.checker.lanes, track, late)

    def _scan(self, scanner: Scanner, scopes: Scopes) -> None:
        self._banks |= scopes.banks
        flagging = scopes.flagging(self.checker.options.banks)
        if any(flagging.has_items_with(lane.needs) for lane in self.checker.idle_lanes):
            raise StoreChangedError("items with other features were banked meanwhile. Try again.")
        found = scanner.scan(flagging)
        if scanner.is_cut_short:
            self.doubt = (
                f"it looks like more than {MOST_RIVALS} banked items, and only the nearest were "
                "compared. Review it, or check it against fewer banks at a time."
            )
        copies = [finding for finding in found if finding.is_strong]
        self._found.add(found if self.checker.options.include_weak else copies)
        self._found.add(scanner.other_occurrences(copies))
        # Search the allow-lists also in the window after a copy, where a report's own footage may
        # follow the quotation. Live windows are short, so search every one.
        allowed = []
        if copies or self._had_copy.get(scanner.track) or self.checker.is_live:
            self._allowed.add(allowed := scanner.scan_allowed(scopes.with_purpose("allowlist")))
        self._had_copy[scanner.track] = bool(copies)
        self._found.add(scanner.beside([c for c in copies if allowed or c.stored.item.excluded]))

    def _judged(self, found: list[Finding]) -> list[Match]:
        engine, pipeline = self.checker.engine, self.checker.pipeline
        signals = pipeline.plan.deployment.signals
        low = [name for name, value in self._signals.items() if value < signals[name].gate]
        allow_lists = None
        if copies := [finding for finding in found if finding.is_strong]:
            allowed, comparer = self._allowed.stitched(), Comparer(engine, pipeline)
            allow_lists = AllowLists(allowed, copies, self._banks, comparer, self.sha256)
        gate = Gate(low[0], self.sha256) if low else None
        # A live match may have been told before its rival was found, and must be told to end.
        with_losers = self.checker.options.include_weak or self.checker.is_live
        return judge(found, self._banks, allow_lists, gate, with_losers=with_losers)


def check(
    engine: Engine,
    source: Source,
    options: CheckOptions,
    progress: Progress = quiet,
    *,
    name: str | None = None,
    id: str | None = None,
) -> Verdict:
    """Check one upload. `name` is what its verdict calls it, if not the name of its file."""
    query = name or name_of(source)

    def attempt() -> Verdict:
        upload = None
        try:
            with deadline_at(deadline), ExitStack() as stack:
                upload = Check(checker := Checker(engine, options))
                steps = read_alone(checker.pipeline, upload.open(source, stack), checker.wanted)
                upload.take_all(stack.enter_context(closing(steps)), progress)
        except MediaError as error:
            if upload is None:  # The deadline has passed while the store was being opened.
                return verdict_of(query, [], engine.pipeline().identity, str(error), id=id)
            return upload.verdict(query, str(error), id)
        return upload.verdict(query, None, id)

    deadline = Deadline(options.deadline_seconds) if options.deadline_seconds else None
    return engine.repeating(attempt, can_repeat=is_rereadable(source))


def check_together(
    engine: Engine, uploads: Sequence[tuple[str, Source]], options: CheckOptions, progress: Progress
) -> list[Verdict]:
    """Check some short, named uploads, with batches and lookups that span them."""
    checker = Checker(engine, options)
    checks, errors, files = [Check(checker) for _ in uploads], dict[int, str](), {}
    with ExitStack() as stack:
        for number, (_, source) in enumerate(uploads):
            try:
                files[number] = checks[number].open(source, stack)
            except MediaError as error:
                errors[number] = str(error)
        batches = read_together(checker.pipeline, files, checker.wanted)
        for batch in stack.enter_context(closing(batches)):
            made = [steps for steps in batch.values() if isinstance(steps, list)]
            try:
                checker.look_up_together([step for steps in made for step in steps])
            except Exception as error:  # Each file is then looked up by itself.
                failure_of_one(error)
            for number, steps in batch.items():
                try:
                    checks[number].take_all(steps, progress)
                except Exception as error:  # One bad file must not fail the others.
                    errors[number] = failure_of_one(error)
    return [checks[n].verdict(name, errors.get(n)) for n, (name, _) in enumerate(uploads)]
