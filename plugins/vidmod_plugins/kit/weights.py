"""Reading the weights files that `vidmod train` writes."""

from pathlib import Path

from safetensors import SafetensorError, safe_open

from vidmod_core import Array, ModelError


def load_weights(path: Path, *components: str) -> dict[str, Array]:
    """The tensors of a file that was trained for one of `components`."""
    retrain = f"Make one with `vidmod train {components[0]}`."
    try:
        with safe_open(path, "numpy") as file:
            owner = (file.metadata() or {}).get("component", "no component")
            if owner not in components:
                raise ModelError(f'{path} holds weights for "{owner}". {retrain}')
            return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{path} is not a weights file: {error}. {retrain}") from error
