"""The store: the SDK's one object."""

import math
import os
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from vidmod._support.progress import Progress, Track, quiet, untracked
from vidmod.banks import adding, health, reindexing, shared_stretches
from vidmod.banks import settings as curating
from vidmod.deployments.load import DeploymentLike, choose_plan
from vidmod.engine import Engine
from vidmod.matching import checking, rescanning, searching, watching
from vidmod.matching.scope import Banks, listed
from vidmod.media.live import LiveSource
from vidmod.media.sources import PathLike, Source, as_text, path_of
from vidmod.media.walk import Files, Listing, walk
from vidmod.pipeline.stages import Pipeline
from vidmod.report import Report
from vidmod.results import Added, Bank, Event, Failed, Hit, Info, Item, Purpose, Verdict
from vidmod.sharing import exchange
from vidmod.sharing.exchange import ExportFormat
from vidmod.workers.batch import Batch
from vidmod_core import ItemError, QueryError, Question
from vidmod_core.plan import Plan


class Store:
    """Banks of items, and the questions that they answer. Safe to use from many threads."""

    def __init__(self, path: PathLike) -> None:
        self._engine = Engine(Path(path).expanduser().absolute())

    @property
    def path(self) -> Path:
        """The store's folder."""
        return self._engine.folder.path

    @property
    def plan(self) -> Plan:
        """The store's deployment, with its components found."""
        return self._engine.plan

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the store, so that another process can use it. It reopens if used again."""
        self._engine.close()

    def init(self, *, preset: str | None = None, deployment: DeploymentLike | None = None) -> None:
        """Make the store, from a preset or a deployment. `add` makes a default one."""
        self._engine.folder.create(choose_plan(preset, deployment))

    def add(
        self,
        source: Source,
        *,
        bank: str = "default",
        id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        purpose: Purpose | None = None,
        replace: bool = False,
        progress: Progress = quiet,
    ) -> Added:
        """Bank a video or picture, whole or not at all. `id` defaults to the file's name.

        A new bank gets `purpose`, or is a blocklist. Raises MediaError for a file that cannot be
        read to its end, and ItemError if the id is taken by something else without `replace`.
        """
        path = path_of(source)
        if id is None:
            if path is None:
                raise ItemError("this source has no file name. Pass id=.")
            id = as_text(path.name)
        request = adding.prepare(bank, id, metadata, purpose, replace)
        added = adding.add(self._made(), source, request, progress)
        return shared_stretches.with_shared(self._engine, added)

    def add_many(
        self,
        files: Files,
        *,
        bank: str = "default",
        metadata: Mapping[str, Any] | None = None,
        purpose: Purpose | None = None,
        replace: bool = False,
        jobs: int = 1,
        ray: str | None = None,
        progress: Progress = quiet,
        track: Track = untracked,
    ) -> list[Added | Failed]:
        """Bank files, folders or the rows of `read_manifest`. One bad file stops no other.

        `jobs` is a number of processes, and `ray` the address of a Ray cluster, or "local".
        """
        entries = self.walk(files).entries
        adding.prepare(bank, "any", metadata, purpose, replace)
        batch = Batch(self._made(), entries, jobs, ray, progress)
        adds = batch.add(bank, purpose, metadata or {}, replace)
        outcomes = list(track(adds, "adding", len(entries)))
        return [
            shared_stretches.with_shared(self._engine, outcome)
            if isinstance(outcome, Added)
            else outcome
            for outcome in track(outcomes, "comparing", len(outcomes))
        ]

    def check(
        self,
        source: Source,
        *,
        banks: Banks = None,
        include_weak: bool = False,
        progress: Progress = quiet,
    ) -> Verdict:
        """Find copies of the items in the blocklists and rights catalogues, or in the banks named.

        A file that cannot be read to its end gets the status "error", with the matches found
        before it broke. A missing or empty store, an unknown bank or a failed index raises
        StoreError. `include_weak` adds the candidates below the threshold.
        """
        return checking.check(self._engine, source, listed(banks), include_weak, progress)

    def check_many(
        self,
        files: Files,
        *,
        banks: Banks = None,
        include_weak: bool = False,
        jobs: int = 1,
        ray: str | None = None,
        resume: PathLike | None = None,
        progress: Progress = quiet,
    ) -> Generator[Verdict, None, None]:
        """Check files and folders, and yield their verdicts in order.

        With `resume`, verdicts are kept in that file, and a rerun repeats them without the work.
        """
        self.ready("check", banks=(names := listed(banks)))
        batch = Batch(self._engine, self.walk(files).entries, jobs, ray, progress)
        return batch.check(names, include_weak, Path(resume) if resume else None)

    def watch(
        self, stream: LiveSource, *, banks: Banks = None, idle_seconds: float = 30.0
    ) -> Generator[Event, None, None]:
        """Check a pipe, a growing file or a URL as it plays. The last event is always "end".

        A stream that sends nothing for `idle_seconds` has dropped; a file has then ended.
        """
        if not 0 < idle_seconds <= 86_400:
            raise QueryError(
                f"idle_seconds is {idle_seconds}; it must be over 0, and at most a day."
            )
        checker = checking.Checker(self._engine, listed(banks), is_live=True)
        return watching.watch(checker, stream, idle_seconds)

    def rescan(
        self,
        ids: str | Iterable[str] | None = None,
        *,
        bank: str = "default",
        since: datetime | None = None,
        libraries: Banks = None,
        track: Track = untracked,
    ) -> list[Verdict]:
        """Find a bank's items among the libraries' videos, reading no file.

        `ids` and `since`, the time of adding, narrow the items. There is a verdict for each video
        that has a match.
        """
        records = rescanning.chosen(self._engine, bank, listed(ids), since)
        return rescanning.rescan(self._engine, records, listed(libraries), track)

    def search(
        self,
        *,
        text: str | None = None,
        image: Source | None = None,
        video: Source | None = None,
        banks: Banks = None,
        top: int = 10,
        lane: str | None = None,
        progress: Progress = quiet,
    ) -> list[Hit]:
        """The best stretch of each of the `top` items that best fit a text, image or video.

        `lane` names one lane of the deployment to ask, in place of the usual ones.
        """
        if sum(query is not None for query in (text, image, video)) != 1:
            raise QueryError("give exactly one of text, image and video.")
        searching.check_top(top)
        question: Question = "text" if text is not None else "video" if image is None else "image"
        searcher = searching.Searcher(self._engine, question, listed(banks), lane)
        media = video if image is None else image
        if media is None:
            return searcher.by_text(text or "", top)
        return searcher.by_media(media, top, progress)

    def ready(
        self, question: Question = "check", *, banks: Banks = None, lane: str | None = None
    ) -> None:
        """Open the catalog and indexes, and raise now whatever would fail every such question."""
        if question == "check":
            checking.Checker(self._engine, listed(banks))
        else:
            searching.Searcher(self._engine, question, listed(banks), lane)

    def report(self, path: PathLike) -> Report:
        """An HTML page of evidence: `add` verdicts to it inside a `with` block."""
        return Report(self._engine, Path(path))

    def banks(self) -> list[Bank]:
        """Every bank, by name."""
        with self._engine.lock:
            return list(self._engine.catalog.banks(counted=True).values())

    def set_bank(self, name: str, **settings: Any) -> Bank:
        """Make a bank, or change its `purpose`, `threshold` or `thumbnails`.

        `threshold=None` returns to the deployment's. Turning thumbnails off erases them.
        """
        curating.changed_bank(Bank.model_construct(name=name), settings)
        with self._made().editing() as catalog:
            return curating.set_bank(catalog, name, settings)

    def items(self, *, banks: Banks = None) -> list[Item]:
        """Every item, or those of the banks named, by bank and id."""
        with self._engine.lock:
            catalog, names = self._engine.catalog, listed(banks)
            found = (
                catalog.records() if names is None else catalog.records_in(catalog.bank_keys(names))
            )
            return [record.item for record in found]

    def item(self, id: str, *, bank: str = "default") -> Item:
        """One item. Raises ItemError if there is none."""
        with self._engine.lock:
            return self._engine.catalog.get(bank, as_text(id)).item

    def disable(self, id: str, *, bank: str = "default") -> Item:
        """Keep an item, but leave it out of every question."""
        with self._engine.editing() as catalog:
            return curating.set_item(catalog, bank, as_text(id), enabled=False)

    def enable(self, id: str, *, bank: str = "default") -> Item:
        """Undo `disable`."""
        with self._engine.editing() as catalog:
            return curating.set_item(catalog, bank, as_text(id), enabled=True)

    def exclude(
        self,
        id: str,
        start: float,
        end: float = math.inf,
        *,
        bank: str = "default",
        reason: str = "",
    ) -> Item:
        """Let these seconds of an item flag nothing. Matches there are listed as suppressed."""
        with self._engine.editing() as catalog:
            return curating.exclude(catalog, bank, as_text(id), start, end, reason)

    def clear_exclusions(self, id: str, *, bank: str = "default") -> Item:
        """Undo every `exclude` of an item."""
        with self._engine.editing() as catalog:
            return curating.set_item(catalog, bank, as_text(id), excluded=[])

    def remove(self, ids: str | Iterable[str], *, bank: str = "default") -> None:
        """Erase one item or several. If any is unknown, raises ItemError and erases none."""
        with self._engine.changing(self.plan) as catalog:
            for id in dict.fromkeys(listed(ids) or []):
                catalog.remove(catalog.get(bank, as_text(id)))

    def export_bank(
        self, path: PathLike, *, bank: str = "default", format: ExportFormat = "features"
    ) -> int:
        """Write a bank without its media: features as one file, or vPDQ lists in a folder.

        Returns the number of items written.
        """
        return exchange.export_bank(self._engine, bank, Path(path), format)

    def import_bank(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        bank: str | None = None,
        purpose: Purpose | None = None,
        replace: bool = False,
    ) -> list[Added | Failed]:
        """Bank exported features, vPDQ lists, or folders of them. One bad item stops no other.

        Without `bank`, features keep the name of theirs, and lists go to "default".
        """
        given = [paths] if isinstance(paths, str | os.PathLike) else paths
        return list(exchange.import_all(self._made(), given, bank, purpose, replace))

    def reindex(
        self,
        *,
        preset: str | None = None,
        deployment: DeploymentLike | None = None,
        track: Track = untracked,
    ) -> None:
        """Rebuild the indexes from the catalog, or move to another deployment. All or nothing.

        What the other deployment stores differently is made from the items' source files.
        """
        is_move = preset is not None or deployment is not None
        plan = choose_plan(preset, deployment) if is_move else self.plan
        reindexing.reindex(self._engine, plan, track)

    def info(self) -> Info:
        """The store's deployment, sizes and health."""
        return health.info(self._engine)

    def walk(self, paths: Files) -> Listing:
        """The files named, and the videos and pictures in the folders named, each with an id."""
        if self._engine.folder.exists():
            return walk(paths, self._engine.pipeline.decoder, without=self.path)
        with closing(Pipeline(choose_plan()).decoder) as decoder:
            return walk(paths, decoder, without=self.path)

    def _made(self) -> Engine:
        if not self._engine.folder.exists():
            self._engine.folder.create(choose_plan(), unless_exists=True)
        return self._engine
