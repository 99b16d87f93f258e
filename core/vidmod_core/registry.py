"""Finding the installed components."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import Distribution, EntryPoint, entry_points
from typing import get_args

import pluggy

from vidmod_core import hooks
from vidmod_core.components import Component, Kind, Options, RowKind
from vidmod_core.errors import PluginError, suggest


@dataclass(frozen=True)
class Offer:
    plugin: str
    kind: Kind
    component: Component
    package: Distribution | None = None


class Registry:
    """The components of every plugin that loads, and the reason for each that does not."""

    def __init__(self, points: Iterable[EntryPoint] | None = None) -> None:
        self.offers: list[Offer] = []
        self.broken: dict[str, str] = {}
        found = entry_points(group="vidmod") if points is None else points
        for point in sorted(found, key=lambda point: point.name):
            try:
                self.offers += _offers(point)
            except (Exception, SystemExit) as error:  # a stranger's plugin may raise anything
                self.broken[point.name] = f"{type(error).__name__}: {error}"

    @classmethod
    def of_plugin(cls, name: str) -> "Registry":
        """Only this plugin's components, which are quicker to load. Without a name, all."""
        return cls(entry_points(group="vidmod", name=name) if name else None)

    def find(self, kind: Kind, name: str) -> Component:
        of_kind = [offer for offer in self.offers if offer.kind == kind]
        claims = [offer for offer in of_kind if offer.component.name == name]
        if len(claims) > 1:
            plugins = " and ".join(f'"{claim.plugin}"' for claim in claims)
            raise PluginError(f'plugins {plugins} both offer the {kind} "{name}". Uninstall one.')
        if not claims:
            hint = suggest(name, (offer.component.name for offer in of_kind))
            broken = "".join(f' Plugin "{p}" is broken: {why}.' for p, why in self.broken.items())
            raise PluginError(
                f'no {kind} named "{name}" ({hint}).{broken} `vidmod plugins` lists them all.'
            )
        return claims[0].component

    def offer_of(self, component: Component) -> Offer:
        return next(offer for offer in self.offers if offer.component is component)

    def problems(self) -> list[str]:
        """Describe each broken plugin, and each component name that two plugins offer."""
        found = {f'plugin "{name}" is broken: {why}' for name, why in self.broken.items()}
        for offer in self.offers:
            try:
                self.find(offer.kind, offer.component.name)
            except PluginError as error:
                found.add(str(error))
        return sorted(found)


def _offers(point: EntryPoint) -> list[Offer]:
    # Each plugin gets its own manager, since one failing implementation aborts a whole hook call.
    manager = pluggy.PluginManager("vidmod")
    manager.add_hookspecs(hooks)
    plugin = point.load()
    if (version := getattr(plugin, "VIDMOD_API", 1)) != hooks.API_VERSION:
        raise PluginError(
            f"it is written for version {version!r} of the hook API, and this vidmod has version "
            f"{hooks.API_VERSION}. Upgrade the older of the two"
        )
    manager.register(plugin, name=point.name)
    manager.check_pending()
    offers = [
        Offer(point.name, kind, component, point.dist)
        for kind, hook in hooks.HOOKS.items()
        for listed in getattr(manager.hook, hook)()
        for component in listed
    ]
    if not offers or not all(isinstance(offer.component, Component) for offer in offers):
        raise TypeError("expected @hookimpl functions that return lists of Component")
    for offer in offers:
        if fault := _fault(offer.kind, offer.component):
            raise TypeError(f'its {offer.kind} "{offer.component.name}" {fault}')
    return offers


def _fault(kind: Kind, component: Component) -> str | None:
    if not (isinstance(component.options, type) and issubclass(component.options, Options)):
        return "needs a subclass of Options as `options`"
    if kind in ("encoder", "aggregator") and not (
        isinstance(component.gives, Mapping) and component.gives
    ):
        return "needs `gives`, a mapping from its outputs to their kinds"
    kinds = [*component.takes, *(component.query_takes or ()), *component.gives.values()]
    if (kind != "decoder" and not component.takes) or not set(kinds) <= set(get_args(RowKind)):
        return f"needs `takes`, a tuple, and all its kinds from: {', '.join(get_args(RowKind))}"
    is_idle = kind == "matcher" and not (component.answers or component.judges)
    return "needs `answers` or `judges`" if is_idle else None
