"""The contract of each kind of component, as checks that a plugin's author can run.

```python
@pytest.mark.parametrize("check", checks_for("encoder", "palette"), ids=str)
def test_contract(check):
    check()
```
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vidmod_core.components import Component, Kind
from vidmod_core.plan import Part
from vidmod_core.registry import Registry
from vidmod_core.sound import Medium
from vidmod_core.testing import (
    aggregators,
    decoders,
    encoders,
    hub_models,
    indexes,
    matchers,
    policy_matchers,
    sound_decoders,
    sound_stages,
)
from vidmod_core.testing.harness import CheckFunction, ContractError, Harness, MakeInputs

__all__ = ["Check", "ContractError", "checks_for"]


@dataclass(frozen=True)
class Check:
    """One property of one component. Calling it raises `ContractError` if that does not hold."""

    test: CheckFunction
    trial: Harness

    def __call__(self) -> None:
        try:
            self.test(self.trial)
        except ContractError:
            raise
        except Exception as error:
            raise ContractError(f"{self.trial.part} raised {error!r}") from error

    def __str__(self) -> str:
        return self.test.__name__


def checks_for(
    kind: Kind,
    component: str | Component,
    options: Mapping[str, Any] | None = None,
    *,
    sample: str | Path | None = None,
    inputs: MakeInputs | None = None,
    medium: Medium | None = None,
) -> list[Check]:
    """List the checks of a component, or of the installed one with this name, without running them.

    An optional method or declaration is checked only if the component has it. To see which methods
    it has, its class is imported, but not built.

    A decoder needs `sample`: a file of five seconds or more that it can read. If the decoder has
    `follow`, the file must be readable without seeking, and if it reads sound, the file must have
    some. Other components get made-up rows of the kinds that they take. If those will not do,
    `inputs(frames, as_query)` must return what the component is given for these colour frames.

    With `medium="sound"`, rows are made from music, and `inputs` is given a Sound at 16,000 samples
    a second. That is the default for a component that takes sound.
    """
    found = Registry().find(kind, component) if isinstance(component, str) else component
    part = Part(kind, found, found.options.model_validate(options or {}))
    medium = medium or ("sound" if "sound" in found.takes else "picture")
    harness = Harness(part, Path(sample) if sample else None, inputs, medium)
    return [Check(test, harness) for test in _applicable(harness)]


def _applicable(harness: Harness) -> Iterator[CheckFunction]:
    of_kind = {
        "decoder": decoders.checks,
        "encoder": encoders.checks,
        "aggregator": aggregators.checks,
        "index": indexes.checks,
        "matcher": policy_matchers.checks if harness.component.judges else matchers.checks,
    }
    yield from of_kind[harness.part.kind](harness)
    yield from sound_decoders.checks(harness)
    yield from sound_stages.checks(harness)
    yield from hub_models.checks(harness)
