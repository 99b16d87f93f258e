"""The store: the SDK's one object."""

import threading
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from vidmod import adding, checking, searching
from vidmod.catalog import Catalog
from vidmod.folder import StoreFolder
from vidmod.indexes import Indexes
from vidmod.lanes import LaneRunner
from vidmod.pipeline import Pipeline
from vidmod.presets import choose_plan
from vidmod.progress import Progress, quiet
from vidmod.results import Added, Hit, Item, Verdict
from vidmod.sources import Listing, PathLike, Source, as_text, open_source, path_of, walk
from vidmod_core import ItemError, QueryError, Question, StoreError
from vidmod_core.errors import suggest
from vidmod_core.plan import Plan
from vidmod_core.registry import Registry

Banks = str | Iterable[str] | None


class Store:
    """A catalog of banked items and its indexes. Calls from several threads take turns."""

    def __init__(self, path: PathLike) -> None:
        self._folder = StoreFolder(Path(path).expanduser().absolute())
        self._lock = threading.RLock()

    @property
    def path(self) -> Path:
        return self._folder.path

    @property
    def plan(self) -> Plan:
        """The store's deployment, with its components found."""
        with self._lock:
            return self._pipeline.plan

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the indexes, so that another process can use them."""
        with self._lock:
            for name in ("_indexes", "_catalog"):
                if opened := vars(self).pop(name, None):
                    opened.close()

    def init(self, *, preset: str | None = None, deployment: PathLike | None = None) -> None:
        """Make the store, from a preset or a deployment file. `add` makes a default one."""
        with self._lock:
            self._folder.create(choose_plan(preset, deployment, Registry()))

    def add(
        self,
        source: Source,
        *,
        bank: str = "default",
        id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        replace: bool = False,
        progress: Progress = quiet,
    ) -> Added:
        """Bank a video or picture, whole or not at all. `id` defaults to the file's name.

        Raises MediaError for a file that cannot be read to its end, and ItemError if the id is
        taken by something else and `replace` is not set.
        """
        path = path_of(source)
        if id is None:
            if path is None:
                raise ItemError("this source has no file name. Pass id=.")
            id = as_text(path.name)
        with self._lock, open_source(source) as file:
            item = adding.describe(bank, id, metadata)
            if not self._folder.exists():
                self.init()
            origin = as_text(path.absolute()) if path else None
            parts = self._pipeline, self._catalog, self._indexes
            return adding.add(file, item, origin, replace, *parts, progress)

    def check(
        self,
        source: Source,
        *,
        banks: Banks = None,
        include_weak: bool = False,
        progress: Progress = quiet,
    ) -> Verdict:
        """Find copies of banked items, in every bank or in those named.

        A file that cannot be read to its end gets the status "error", with the matches found
        before it broke. A missing or empty store, an unknown bank or a failed index raises
        StoreError. `include_weak` adds the candidates below the threshold.
        """
        with self._lock:
            lanes = self._lanes("check", banks)
            return checking.check(source, self._pipeline, lanes, include_weak, progress)

    def search(
        self,
        *,
        text: str | None = None,
        image: Source | None = None,
        video: Source | None = None,
        banks: Banks = None,
        top: int = 10,
        lane: str | None = None,
    ) -> list[Hit]:
        """The best stretch of each of the `top` items that best fit a text, image or video.

        `lane` names one lane of the deployment to ask, in place of the usual ones.
        """
        if sum(query is not None for query in (text, image, video)) != 1:
            raise QueryError("give exactly one of text, image and video.")
        searching.check_top(top)
        with self._lock:
            if image is not None:
                return searching.search_media(image, self._lanes("image", banks, lane), top)
            if video is not None:
                return searching.search_media(video, self._lanes("video", banks, lane), top)
            return searching.search_text(text or "", self._lanes("text", banks, lane), top)

    def ready(
        self, question: Question = "check", *, banks: Banks = None, lane: str | None = None
    ) -> None:
        """Open the catalog and indexes, and raise now whatever would fail every such question."""
        with self._lock:
            self._lanes(question, banks, lane)

    def items(self) -> list[Item]:
        """Every item, by bank and id."""
        with self._lock:
            return [record.item for record in self._catalog.records()]

    def remove(self, id: str, *, bank: str = "default") -> None:
        """Delete an item and its features. Raises ItemError if there is none."""
        with self._lock:
            record = self._catalog.find(bank, as_text(id))
            if record is None:
                raise ItemError(f'bank "{bank}" has no such item. `vidmod list` shows the ids.')
            with self._indexes.writing():
                self._catalog.remove(record.key)
                self._indexes.remove(record)

    def walk(self, paths: Iterable[PathLike]) -> Listing:
        """The files named, and the videos and pictures in the folders named, each with an id."""
        with self._lock:
            exists = self._folder.exists()
            pipeline = self._pipeline if exists else Pipeline(choose_plan(None, None, Registry()))
            return walk(paths, pipeline.decoder, without=self.path)

    @cached_property
    def _catalog(self) -> Catalog:
        if not self._folder.exists():
            raise StoreError(f"no store at {self.path}. Check the path, or `vidmod add` a video.")
        catalog = Catalog(self._folder.catalog)
        catalog.check_format()
        return catalog

    @cached_property
    def _pipeline(self) -> Pipeline:
        return Pipeline(self._folder.load(self._catalog, Registry()))

    @cached_property
    def _indexes(self) -> Indexes:
        return Indexes(self._pipeline.plan, self._catalog, self._folder.indexes)

    def _bank_keys(self, banks: Banks) -> list[int]:
        known = self._catalog.banks()
        if not known:
            raise StoreError(f"the store at {self.path} is empty. `vidmod add` a video first.")
        names = list(known if banks is None else [banks] if isinstance(banks, str) else banks)
        if not names:
            raise StoreError("the list of banks is empty. Name a bank, or pass None for all.")
        for name in names:
            if name not in known:
                raise StoreError(f'no bank named "{name}" holds an item ({suggest(name, known)}).')
        return [known[name] for name in names]

    def _lanes(self, question: Question, banks: Banks, name: str | None = None) -> list[LaneRunner]:
        keys = self._bank_keys(banks)
        lanes = self.plan.lanes_for(question, name)
        return [LaneRunner(n, self._pipeline, self._catalog, self._indexes, keys) for n in lanes]
