"""Recording which components made a store's features, so that a refusal can say what changed."""

import json
from collections.abc import Mapping
from typing import Any

from vidmod_core.plan import Plan

Components = Mapping[str, Mapping[str, Any]]
"""For the decoder and for each sampling or stage behind the stored streams, its settings."""


def components_of(plan: Plan) -> Components:
    sources = {stream.source for stream in plan.upstream(plan.stored)}
    parts = {"decoder": plan.decoder} | {n: s.part for n, s in plan.stages.items() if n in sources}
    samplings = *plan.deployment.samplings.items(), *plan.deployment.sounds.items()
    found = {name: sampling.model_dump() for name, sampling in samplings if name in sources}
    for name, part in parts.items():
        identity: list[Any] = part.identity()
        found[name] = {"use": identity[0], "version": identity[1], **identity[2]}
    return found


def differences(before: Components, plan: Plan) -> list[str]:
    """A sentence for each component that the plan has otherwise. There is none without `before`."""
    now, sentences = components_of(plan), []
    for name in {**before, **now} if before else ():
        old, new = before.get(name, {}), now.get(name, {})
        if keys := [key for key in {**old, **new} if old.get(key) != new.get(key)]:
            sentences.append(
                f'"{name}" was {_settings(old, keys)} for those features, '
                f"and is {_settings(new, keys)} in this deployment."
            )
    return sentences


def _settings(component: Mapping[str, Any], keys: list[str]) -> str:
    shown = [f"{key} = {json.dumps(component[key])}" for key in keys if key in component]
    return ", ".join(shown) or ("without " + ", ".join(keys) if component else "absent")
