"""Which items a question is about."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from vidmod.engine import Engine
from vidmod.results import Bank
from vidmod.storage.coverage import Coverage
from vidmod_core import StoreError
from vidmod_core.plan import Plan

Banks = str | Iterable[str] | None
FLAGGING = ("blocklist", "rights")


@dataclass(frozen=True)
class Scope:
    banks: Mapping[int, Bank]
    skip: frozenset[int]  # the keys of the items that are left out
    coverages: frozenset[Coverage]  # the sets of features that its enabled items have

    def has_items_with(self, needed: Coverage) -> bool:
        return any(needed <= coverage for coverage in self.coverages)


class Scopes:
    """The banks that hold an enabled item, as they all stood at one moment."""

    def __init__(self, engine: Engine, plan: Plan) -> None:
        """Raises if the store has left this plan, whose lanes would then seem to have no items."""
        with engine.snapshot(plan) as catalog:
            self._catalog = catalog
            self.settings = catalog.database.settings()  # Every commit changes their revision.
            self._skip = frozenset(catalog.disabled())
            self._coverages = catalog.coverages_by_bank(only_enabled=True)
            self.banks = catalog.banks()

    def of(self, keys: Iterable[int]) -> Scope:
        banks = {key: self.banks[key] for key in keys if key in self._coverages}
        coverages = frozenset(coverage for key in banks for coverage in self._coverages[key])
        return Scope(banks, self._skip, coverages)

    def with_purpose(self, *purposes: str) -> Scope:
        return self.of(key for key, bank in self.banks.items() if bank.purpose in purposes)

    def named(self, names: list[str] | None) -> Scope:
        """These banks, or all. One with nothing to compare is an error, or all would seem clear."""
        if not self._coverages:
            self.refuse_if_disabled(self.banks, "the store")
            raise StoreError("the store is empty. `vidmod add` a video first.")
        if names is None:
            return self.of(self.banks)
        if not names:
            raise StoreError("the list of banks is empty. Name a bank, or pass None for all.")
        keys = self._catalog.bank_keys(names)
        for name, key in zip(names, keys, strict=True):
            if key not in self._coverages:
                self.refuse_if_disabled([key], f'bank "{name}"')
                raise StoreError(f'bank "{name}" is empty. `vidmod add` a video to it.')
        return self.of(keys)

    def flagging(self, names: list[str] | None) -> Scope:
        """What `check` reads: the blocklists and rights catalogues, and a library if named."""
        purposes = FLAGGING if names is None else (*FLAGGING, "library")
        scope = self.of(k for k, b in self.named(names).banks.items() if b.purpose in purposes)
        if not scope.banks:
            if names is None:
                self.flagging_if_any()
            raise StoreError(
                "there is no blocklist or rights catalogue to check against. "
                "Add one, or name a library with --bank. Allow-lists only clear matches."
            )
        return scope

    def flagging_if_any(self) -> Scope:
        """The blocklists and rights catalogues. They may be empty, but not wholly disabled."""
        if not (scope := self.with_purpose(*FLAGGING)).banks:
            keys = [key for key, bank in self.banks.items() if bank.purpose in FLAGGING]
            self.refuse_if_disabled(keys, "the blocklists and rights catalogues")
        return scope

    def refuse_if_disabled(self, keys: Iterable[int], title: str) -> None:
        """For banks without an enabled item: raise StoreError if they hold disabled ones."""
        if self._catalog.coverages_by_bank(only_enabled=False).keys() & set(keys):
            raise StoreError(
                f"every item of {title} is disabled, so there is nothing to compare. "
                "`vidmod enable` an item, or add one."
            )


def listed(banks: Banks) -> list[str] | None:
    return None if banks is None else [banks] if isinstance(banks, str) else list(banks)
