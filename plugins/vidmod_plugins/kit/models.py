"""Finding pretrained backbones, on the model hub or in the folder that VIDMOD_MODELS names.

A model that `pins.py` lists is always loaded at its pinned commit, unless another revision is
asked for. Its copy in a folder is checked against the pinned digests.
"""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from vidmod_core import HubModel, ModelError
from vidmod_plugins.kit.pins import PINS, pinned_revision

log = logging.getLogger("vidmod.models")
_REMEDY = (
    "Where there is a network, `vidmod models FOLDER` fetches all that a store needs; "
    "then set VIDMOD_MODELS to that folder."
)


def model_source(name: str, revision: str | None = None) -> str:
    """What to pass to `from_pretrained` for a hub model: its name, or its checked folder."""
    revision = pinned_revision(name, revision)
    folder = os.environ.get("VIDMOD_MODELS")
    if not folder:
        if revision == "main":
            _warn_once(
                f'the model "{name}" is not pinned, so a change on the hub would change its '
                'features unnoticed. Set `revision = "COMMIT"` before you make a store with it.'
            )
        return name
    path = Path(folder, name).absolute()
    if not path.is_dir():
        raise ModelError(f"{path} is missing. {_REMEDY}")
    if name in PINS and revision == PINS[name].commit:
        for file, sha256 in PINS[name].sha256.items():
            _check_content(path / file, sha256)
    else:
        _check_revision(path, revision)
    return str(path)


def model_file(name: str, file: str, revision: str | None = None) -> Path:
    """One file of a hub model. Once it is cached, the network is not asked again."""
    if (source := model_source(name, revision)) != name:
        return Path(source, file)
    revision = pinned_revision(name, revision)
    cached = try_to_load_from_cache(name, file, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    log.info("downloading %s, once", name)
    return Path(hf_hub_download(name, file, revision=revision, tqdm_class=_NoBar))


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Report any failure to fetch or read a model as one error."""
    try:
        yield
    except ModelError:
        raise
    except Exception as error:  # the hub, HTTP and model libraries share no base class
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(
            f'cannot load the model "{name}": {reason}\n  Check its name and the network. {_REMEDY}'
        ) from error


def _check_content(path: Path, sha256: str) -> None:
    """Hashing a model takes a second, so a note beside it saves doing so until it changes."""
    if not path.is_file():
        raise ModelError(f"{path} is missing. {_REMEDY}")
    status, note = path.stat(), path.with_name(f".{path.name}.checked")
    state = f"{sha256} {status.st_size} {status.st_mtime_ns}".encode()
    with suppress(OSError):
        if note.read_bytes() == state:
            return
    if _sha256(path, state) != sha256:
        raise ModelError(
            f"{path} is damaged or is another version of the model, and its features could not "
            f"be compared with a store's. {_REMEDY}"
        )
    with suppress(OSError):  # A read-only folder is hashed once in each process.
        note.write_bytes(state)


@cache
def _sha256(path: Path, state: bytes) -> str:
    """`state` is only a key of the cache, so that a changed file is hashed again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _check_revision(folder: Path, revision: str) -> None:
    record = folder / HubModel.REVISION_FILE
    if not record.is_file():
        if revision != "main":
            _warn_once(f'{folder} does not say whether it holds revision "{revision}". {_REMEDY}')
    elif (held := record.read_text(encoding="utf-8").strip()) != revision:
        raise ModelError(f'{folder} holds revision "{held}", not "{revision}". {_REMEDY}')


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


class _NoBar(tqdm):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, disable=True)
