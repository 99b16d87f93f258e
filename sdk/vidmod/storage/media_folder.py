"""The service's files, in the folder `media` of the store. That may be a link to another disk."""

import hashlib
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from vidmod._support.atomic_write import copy_whole, replacing
from vidmod.storage.database import Database
from vidmod.storage.schema import items, policies, settings
from vidmod_core import StoreError

_HOLD_SECONDS = 86_400  # for a file whose process died while banking it


class MediaFolder:
    def __init__(self, store: Path) -> None:
        self.path = store / "media"
        self.uploads = self.path / "uploads"  # those that a check or a case needs
        self.kept = self.path / "kept"  # the files of items and examples, where that was asked for

    def prepare(self, database: Database, place: Path | None = None) -> None:
        """Make the folder, at `place` if one is given. Raises StoreError if it is the wrong one."""
        try:
            if place:
                self._link_to(place.expanduser().resolve())
            elif database.is_shared and not self.path.exists():
                raise StoreError(
                    "any host of a shared store may check an upload or play it. Pass --media DIR, "
                    "a folder that they all mount at the same path."
                )
            try:
                self.path.mkdir(mode=0o700, exist_ok=True)
                self._check_mark(database)
            except StoreError:
                if place and self.path.is_symlink():
                    self.path.unlink()
                raise
            for folder in (self.uploads, self.kept):
                folder.mkdir(exist_ok=True)
            sync_folder(self.path)
        except OSError as error:
            raise StoreError(f"cannot keep uploads in {place or self.path}: {error}.") from error

    def delete(self, name: str) -> None:
        (self.uploads / name).unlink(missing_ok=True)

    @contextmanager
    def keeping(self, upload: Path, database: Database) -> Iterator[Path]:
        """A lasting copy of an upload. It stays for as long as an item or an example names it."""
        copy = self.kept.resolve() / uuid.uuid4().hex
        (hold := copy.with_suffix(".hold")).touch()
        try:
            try:
                copy.hardlink_to(upload)
            except OSError:  # Some file systems have no links.
                copy_whole(upload, copy)
            sync_folder(copy.parent)
            yield copy
        finally:
            hold.unlink()
            self.erase_unused(database)

    def erase_unused(self, database: Database) -> None:
        """Delete the kept files that no item and no policy's example came from."""
        # Holds are read before the catalog, since a hold ends only after its item is committed.
        unheld = [path for path in self.kept.glob("[0-9a-f]" * 32) if not _is_held(path)]
        if not unheld:
            return
        sources = database.rows(sa.select(items.c.source).where(items.c.source.is_not(None)))
        used = {os.fsdecode(source)[-32:] for (source,) in sources}
        for (examples,) in database.rows(sa.select(policies.c.sources)):
            used |= {source[-32:] for source in examples.values()}
        for path in (path for path in unheld if path.name not in used):
            path.unlink(missing_ok=True)
            path.with_suffix(".hold").unlink(missing_ok=True)

    def _link_to(self, place: Path) -> None:
        if self.path.resolve() == place:
            return
        if self.path.exists() or self.path.is_symlink():
            raise StoreError(
                f"this store keeps its media in {self.path.resolve()}. To change that, stop the "
                f"service, move that folder's files to {place}, and delete {self.path}."
            )
        place.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.symlink_to(place, target_is_directory=True)

    def _check_mark(self, database: Database) -> None:
        """The mark shows that the disk is mounted, the same on each host, and no other store's."""
        mark, place = self.path / "store.id", self.path.resolve()
        with database.recording() as sql:
            known = database.settings()
            own = hashlib.sha256(f"media of {known['store_id']}".encode()).hexdigest()
            if mark.exists():
                if mark.read_text().strip() != own:
                    raise StoreError(f"{place} holds the media of another store. Name another.")
            elif "has_media" in known:
                raise StoreError(
                    f"{place} is not the folder that holds this store's media. Mount that one. "
                    f"If it is lost for good, write {own} to {place / mark.name}."
                )
            elif any(path.name[0] != "." and path.name != "lost+found" for path in place.iterdir()):
                raise StoreError(f"{place} holds other files. Name a new or empty folder.")
            else:
                with replacing(mark) as file:
                    file.write(own.encode())
            if "has_media" not in known:
                sql.execute(settings.insert().values(name="has_media", value=True))


def sync_folder(path: Path) -> None:
    """Make the names of a folder's new files survive a loss of power."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _is_held(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - path.with_suffix(".hold").stat().st_mtime < _HOLD_SECONDS
    return False
