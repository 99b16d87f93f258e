"""Putting the page together."""

import base64
import json
import shutil
import tempfile
from collections import Counter
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from vidmod._support.atomic_write import check_output, replacing
from vidmod._support.escaping import printable
from vidmod.engine import Engine
from vidmod.media.sources import Source, is_rereadable
from vidmod.pipeline.stages import Pipeline
from vidmod.report.section import Section
from vidmod.report.sides import FileSide, ItemSide, KnownFile, MissingSide, Side
from vidmod.results import Match, Verdict
from vidmod_core import MediaError

if TYPE_CHECKING:
    from jinja2 import Environment

_OPENING = b"<!doctype html>"


class Report:
    """Evidence for reviewers. The page is written, for its owner alone, when the block ends."""

    def __init__(self, engine: Engine, path: Path) -> None:
        check_output(path, (".html", ".htm"), _OPENING)
        self._engine, self._path = engine, path
        self._sections = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115
        self._items: dict[tuple[int, int], ItemSide] = {}
        self._listed: list[Verdict] = []
        self._statuses: Counter[str] = Counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._sections:
            if failure is None or self._statuses:
                self._write(is_whole=failure is None)

    def add(self, verdict: Verdict, source: Source | None = None) -> None:
        """`source` is what was checked, to show and play. A verdict of `rescan` needs none."""
        self._statuses[verdict.status] += 1
        self._listed.append(verdict)
        if not _has_section(verdict):
            return
        pipeline, upload = self._engine.pipeline(), None
        if source is not None and is_rereadable(source):
            upload = KnownFile(source, verdict.sha256)

        def item_side(match: Match) -> Side:
            name = match.bank, match.item
            return self._item_side(pipeline, name, match.item_sha256, match.item_track)

        query_side = partial(self._query_side, pipeline, verdict, upload)
        section = Section(pipeline, verdict, query_side, item_side)
        values = {"verdict": verdict, "number": len(self._listed), "section": section}
        self._sections.write(self._render("upload.html", **values))

    def _query_side(
        self, pipeline: Pipeline, verdict: Verdict, upload: KnownFile | None, track: int
    ) -> Side:
        if verdict.query_bank is not None:
            name = verdict.query_bank, verdict.query
            return self._item_side(pipeline, name, verdict.sha256, track)
        if upload is None:
            return MissingSide("the upload cannot be read a second time.")
        try:
            if not upload.is_unchanged(pipeline):
                return MissingSide("the file has changed since it was checked.")
        except MediaError as error:
            return MissingSide(str(error))
        return FileSide(pipeline, upload.source, track)

    def _item_side(
        self, pipeline: Pipeline, name: tuple[str, str], sha256: str | None, track: int
    ) -> Side:
        """`name` is a bank and an id, and `sha256` the hash of the content that was matched."""
        if (stored := self._engine.catalog.find(*name)) is None:
            return MissingSide("it is no longer in the store.")
        if sha256 not in (None, stored.sha256):
            return MissingSide("it has been replaced since the check.")
        side = ItemSide(self._engine, pipeline, stored, track)
        return self._items.setdefault((stored.key, track), side)

    def _write(self, *, is_whole: bool) -> None:
        values = {"verdicts": self._listed, "statuses": self._statuses, "is_whole": is_whole}
        with replacing(self._path, 0o600) as file:
            file.write(self._render("head.html", **values))
            self._sections.seek(0)
            shutil.copyfileobj(self._sections, file)

    def _render(self, template: str, **values: Any) -> bytes:
        return self._templates.get_template(template).render(values).encode()

    @cached_property
    def _templates(self) -> "Environment":
        import jinja2

        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("vidmod.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters |= {
            "text": lambda v: printable(
                v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)
            ),
            "base64": lambda data: base64.b64encode(data).decode(),
            "clock": _clock,
            "percent": lambda share: f"{100 * min(1, max(0, share)):.2f}%",
        }
        templates.tests["shown"] = _has_section
        return templates


def _has_section(verdict: Verdict) -> bool:
    return bool(verdict.matches or verdict.labels or verdict.error)


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"
