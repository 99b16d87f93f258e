"""Finding pretrained backbones: on the model hub, or in the folder that VIDMOD_MODELS names."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from vidmod_core import ModelError


def model_source(name: str) -> str:
    """What to pass to `from_pretrained` for a hub model."""
    folder = os.environ.get("VIDMOD_MODELS")
    if not folder:
        return name
    path = Path(folder, name).absolute()
    if not path.is_dir():
        raise ModelError(
            f"{path} is missing. Fill it with `hf download {name} --local-dir {path}`, "
            "or unset VIDMOD_MODELS."
        )
    return str(path)


def model_file(name: str, file: str) -> Path:
    """One file of a hub model. Once it is cached, the network is not asked again."""
    if (source := model_source(name)) != name:
        return Path(source, file)
    cached = try_to_load_from_cache(name, file)
    return Path(cached if isinstance(cached, str) else hf_hub_download(name, file))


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
            f'cannot load the model "{name}": {reason}\n'
            "  Check its name and the network, or set VIDMOD_MODELS to a folder that holds it."
        ) from error
