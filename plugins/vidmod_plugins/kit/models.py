"""Finding pretrained backbones: on the model hub, or in the folder that VIDMOD_MODELS names."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from vidmod_core import ModelError

log = logging.getLogger("vidmod.models")
_REMEDY = (
    "Where there is a network, `vidmod models FOLDER` fetches all that a store needs; "
    "then set VIDMOD_MODELS to that folder."
)


def model_source(name: str) -> str:
    """What to pass to `from_pretrained` for a hub model."""
    folder = os.environ.get("VIDMOD_MODELS")
    if not folder:
        return name
    path = Path(folder, name).absolute()
    if not path.is_dir():
        raise ModelError(f"{path} is missing. {_REMEDY}")
    return str(path)


def model_file(name: str, file: str) -> Path:
    """One file of a hub model. Once it is cached, the network is not asked again."""
    if (source := model_source(name)) != name:
        return Path(source, file)
    cached = try_to_load_from_cache(name, file)
    if isinstance(cached, str):
        return Path(cached)
    log.info("downloading %s, once", name)
    return Path(hf_hub_download(name, file, tqdm_class=_NoBar))


class _NoBar(tqdm):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, disable=True)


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
