"""Which items a question is about."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from vidmod.results import Bank
from vidmod.storage.catalog import Catalog
from vidmod_core import StoreError
from vidmod_core.deployment import Lane

Banks = str | Iterable[str] | None
FLAGGING = ("blocklist", "rights")


@dataclass(frozen=True)
class Scope:
    banks: Mapping[int, Bank]
    skip: frozenset[int]  # items
    forms: frozenset[bool]  # whether they hold hash lists, other items, or both

    def needs(self, lane: Lane) -> bool:
        return lane.hash_lists in self.forms

    def threshold(self, bank_key: int, lane: Lane) -> float:
        return self.banks[bank_key].threshold or lane.threshold


class Scopes:
    """The banks that hold anything, as they stand now."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._skip = catalog, frozenset(catalog.disabled())
        self._holding = {form: catalog.holding(hash_lists=form) for form in (False, True)}
        filled = self._holding[False] | self._holding[True]
        self._banks = {key: bank for key, bank in catalog.banks().items() if key in filled}

    def of(self, keys: Iterable[int]) -> Scope:
        banks = {key: self._banks[key] for key in keys if key in self._banks}
        forms = frozenset(form for form, held in self._holding.items() if held & banks.keys())
        return Scope(banks, self._skip, forms)

    def with_purpose(self, *purposes: str) -> Scope:
        return self.of(key for key, bank in self._banks.items() if bank.purpose in purposes)

    def named(self, names: list[str] | None) -> Scope:
        """These banks, or all. An empty or unknown one is an error, since it would seem clear."""
        if not self._banks:
            raise StoreError("the store is empty. `vidmod add` a video first.")
        if names is None:
            return self.of(self._banks)
        if not names:
            raise StoreError("the list of banks is empty. Name a bank, or pass None for all.")
        keys = self._catalog.bank_keys(names)
        for name, key in zip(names, keys, strict=True):
            if key not in self._banks:
                raise StoreError(f'bank "{name}" is empty. `vidmod add` a video to it.')
        return self.of(keys)

    def flagging(self, names: list[str] | None) -> Scope:
        """What `check` reads: the blocklists and rights catalogues, and a library if named."""
        purposes = FLAGGING if names is None else (*FLAGGING, "library")
        scope = self.of(k for k, b in self.named(names).banks.items() if b.purpose in purposes)
        if not scope.banks:
            raise StoreError(
                "there is no blocklist or rights catalogue to check against. "
                "Add one, or name a library with --bank. Allow-lists only clear matches."
            )
        return scope


def listed(banks: Banks) -> list[str] | None:
    return None if banks is None else [banks] if isinstance(banks, str) else list(banks)
