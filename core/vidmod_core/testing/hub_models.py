"""The contract of `Options.hub_models`, which a component of any kind may override."""

from collections.abc import Iterator

from vidmod_core.components import HubModel, Options
from vidmod_core.testing.harness import CheckFunction, Harness


def checks(harness: Harness) -> Iterator[CheckFunction]:
    if harness.component.options.hub_models is not Options.hub_models:
        yield names_its_hub_models


def names_its_hub_models(harness: Harness) -> None:
    """Only the form of the list is checked. Nothing is downloaded."""
    for model in harness.part.options.hub_models():
        harness.require(isinstance(model, HubModel), f"lists {model!r}, which is not a HubModel")
        harness.require(model.name and model.revision, f"lists {model} without a name or revision")
        harness.require(
            model.files and not isinstance(model.files, str),
            f'lists {model}, whose `files` must be a tuple of names, such as ("config.json",)',
        )
