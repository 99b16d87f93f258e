"""Finding the installed components."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points

import pluggy

from vidmod_core import hooks
from vidmod_core.components import Component, Kind
from vidmod_core.errors import PluginError, suggest


@dataclass(frozen=True)
class Offer:
    plugin: str
    kind: Kind
    component: Component


class Registry:
    """The components of every plugin that loads, and the reason for each that does not."""

    def __init__(self, points: Iterable[EntryPoint] | None = None) -> None:
        self.offers: list[Offer] = []
        self.broken: dict[str, str] = {}
        found = entry_points(group="vidmod") if points is None else points
        for point in sorted(found, key=lambda point: point.name):
            try:
                self.offers += _offers(point)
            except Exception as error:  # a stranger's plugin may raise anything
                self.broken[point.name] = f"{type(error).__name__}: {error}"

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


def _offers(point: EntryPoint) -> list[Offer]:
    # A manager for each plugin, since one failing implementation aborts a whole hook call.
    manager = pluggy.PluginManager("vidmod")
    manager.add_hookspecs(hooks)
    manager.register(point.load(), name=point.name)
    manager.check_pending()
    offers = [
        Offer(point.name, kind, component)
        for kind, hook in hooks.HOOKS.items()
        for listed in getattr(manager.hook, hook)()
        for component in listed
    ]
    if not offers or not all(isinstance(offer.component, Component) for offer in offers):
        raise TypeError("expected @hookimpl functions that return lists of Component")
    return offers
