"""Loading a transformers model from safetensors files only, without messages on stderr."""

from typing import Any

from transformers import AutoModel
from transformers.utils import logging

from vidmod_plugins.kit.models import loading, model_source
from vidmod_plugins.kit.pins import pinned_revision


def load_transformer(
    name: str, revision: str | None = None, **arguments: Any
) -> tuple[Any, set[str]]:
    """Return the frozen model, and the names of the weights that its checkpoint lacks."""
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with loading(name):
            model, report = AutoModel.from_pretrained(
                model_source(name, revision),
                revision=pinned_revision(name, revision),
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
