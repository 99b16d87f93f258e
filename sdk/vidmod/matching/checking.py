"""Checking uploads against the banks."""

import logging
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing

from vidmod._support.deadline import Deadline, deadline_at
from vidmod._support.errors import StoreChangedError, failure_of_one
from vidmod._support.progress import Progress, quiet
from vidmod.engine import Engine
from vidmod.matching.allow_lists import CONTEXT_SECONDS
from vidmod.matching.checker import Checker, CheckOptions
from vidmod.matching.crowds import MOST_RIVALS
from vidmod.matching.findings import Finding
from vidmod.matching.fusing import may_count
from vidmod.matching.judging import Gate, verdict_of
from vidmod.matching.labelling import Labelled
from vidmod.matching.scanning import Scanner
from vidmod.matching.scope import Scope, Scopes
from vidmod.matching.tally import Tally
from vidmod.matching.weighing import Scales
from vidmod.media.sources import Source, is_rereadable, name_of, open_source, sha256_of
from vidmod.pipeline.short_files import read_alone, read_together
from vidmod.pipeline.stages import Step
from vidmod.pipeline.uploads import Upload
from vidmod.results import Bank, Match, Verdict
from vidmod_core import MediaError, Medium, PluginError, Window

log = logging.getLogger(__name__)


class Check:
    """One upload or live source, as far as it has been read."""

    def __init__(self, checker: Checker) -> None:
        self.checker = checker
        self.seconds = 0.0
        self.sha256: str | None = None
        self.labelled = Labelled(checker.rulebook)
        self._is_cut_short = False  # whether it had more rivals than could be compared
        self.reached: dict[Medium, float] = {}  # by the media that it has, cover art aside
        self._began = time.monotonic()
        self._signals: dict[str, float] = {}
        self._scanners: dict[tuple[Medium, int], Scanner] = {}  # by track
        self._had_copy: dict[Scanner, bool] = {}  # whether its last window held a copy
        self._seen: list[Finding] = []  # the latest picture matches, whose sound is owed a look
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
        if not step.is_incidental:
            self.reached[step.medium] = max(step.end_seconds, self.reached.get(step.medium, 0))
        scopes = self.checker.scopes()
        flagging = self.checker.flagging(scopes)
        if any(flagging.has_items_with(lane.needs) for lane in self.checker.idle_lanes):
            raise StoreChangedError("items with other features were banked meanwhile. Try again.")
        if scanner := self._scanner(step.medium, step.track):
            scanner.advance(step.rows, step.end_seconds)
            self._scan(scanner, step.medium, flagging, scopes)
        self.labelled.take(step)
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
            # They hold frames, and a batch is long.
            self._upload, self._scanners, self._had_copy = None, {}, {}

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
        matches, labels = self.matches(), []
        try:
            labels = self.labelled.labels(include_weak=self.checker.options.include_weak)
        except PluginError as failure:
            error = error or str(failure)
        flagged = sum(match.flagged for match in matches) + sum(label.flagged for label in labels)
        error = error or self.error(has_flag=flagged > 0)
        verdict = verdict_of(query, matches, self.checker.pipeline.identity, error, labels, **facts)
        took = time.monotonic() - self._began
        log.info(
            "checked %r: %s, %d flagged, %.1f s read in %.1f s",
            *(id or query, verdict.status, flagged, self.seconds, took),
            extra={"verdict": verdict},
        )
        return verdict

    def error(self, *, has_flag: bool) -> str | None:
        """What could not be checked, although all was read. Mere doubts give way to a flag."""
        if self.checker.rulebook.fault or has_flag:
            return self.checker.rulebook.fault
        if self._is_cut_short:
            return (
                f"it looks like more than {MOST_RIVALS} banked items, and only the nearest were "
                "compared. Review it, or check it against fewer banks at a time."
            )
        if self.reached.keys() == {"sound"} and not self.checker.has_use_for_sound():
            return "it holds only sound, and nothing here has sound to compare it with."
        return None

    def _start_again_in_one_pass(self, upload: Upload, progress: Progress) -> None:
        """Forget what was found, and read all of the upload's samplings together."""
        upload.close()
        self._upload, self._scanners, self._had_copy, self._is_cut_short = None, {}, {}, False
        self._found, self._allowed, self.labelled = (
            Tally(),
            Tally(),
            Labelled(self.checker.rulebook),
        )
        wanted = self.checker.wanted | self.checker.late
        with closing(read_alone(self.checker.pipeline, upload.windows(wanted), wanted)) as steps:
            for step in steps:
                self.take(step)
                progress(self.seconds)

    def _scanner(self, medium: Medium, track: int) -> Scanner | None:
        """A track's scanner. There is none if no lane reads its medium."""
        lanes = [lane for lane in self.checker.lanes if lane.medium == medium]
        if lanes and (medium, track) not in self._scanners:
            upload, samplings = self._upload, self.checker.late if medium == "picture" else ()
            late = {stream: upload.late_frames(stream, track) for stream in samplings if upload}
            self._scanners[medium, track] = Scanner(lanes, track, late)
        return self._scanners.get((medium, track))

    def _scan(self, scanner: Scanner, medium: Medium, flagging: Scope, scopes: Scopes) -> None:
        self._banks |= scopes.banks
        if medium == "sound":
            scanner.follow(self._seen)
        found = scanner.scan(flagging)
        self._is_cut_short |= scanner.is_cut_short
        copies = [finding for finding in found if finding.is_strong]
        possible = list(filter(may_count, found))
        if medium == "picture":
            self._seen = possible
        self._found.add(found if self.checker.options.include_weak else possible)
        self._found.add(scanner.other_occurrences(copies))
        # Search the allow-lists also in the window after a copy, where a report's own footage may
        # follow the quotation. Live windows are short, so search every one.
        allowed = []
        is_owed = self.checker.is_live or (medium == "picture" and self.checker.sees_for_sound)
        if possible or self._had_copy.get(scanner) or is_owed:
            self._allowed.add(allowed := scanner.scan_allowed(scopes.with_purpose("allowlist")))
        self._had_copy[scanner] = bool(possible)
        is_allowed = any(finding.is_strong for finding in allowed)
        self._found.add(scanner.beside([c for c in copies if is_allowed or c.exclusions]))

    def _judged(self, found: list[Finding]) -> list[Match]:
        engine, pipeline, options = self.checker.engine, self.checker.pipeline, self.checker.options
        signals = pipeline.plan.deployment.signals
        low = [name for name, value in self._signals.items() if value < signals[name].gate]
        gate = Gate(low[0], self.sha256) if low else None
        scales, weak = Scales(engine, pipeline, self._banks, self.sha256), options.include_weak
        allowed = self._allowed.stitched() if any(map(may_count, found)) else []
        # A live match may have been told before its rival was found, and must be told to end.
        with_losers = weak or self.checker.is_live
        return scales.matches(found, allowed, gate, include_weak=weak, with_losers=with_losers)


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
