"""Loading a transformers model: from safetensors alone, and without its chatter on stderr."""

from typing import Any

from transformers import AutoModel
from transformers.utils import logging

from vidmod_plugins.kit.models import loading, model_source


def load_transformer(name: str, **arguments: Any) -> tuple[Any, set[str]]:
    """The frozen model, and the names of the weights that its checkpoint lacks."""
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with loading(name):
            model, report = AutoModel.from_pretrained(
                model_source(name),
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
                **arguments,
            )
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()
    return model.eval().requires_grad_(False), set(report["missing_keys"])
