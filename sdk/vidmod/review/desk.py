"""The parts of review, put together on one store."""

from vidmod.engine import Engine
from vidmod.matching.scope import FLAGGING
from vidmod.review.cases import Cases
from vidmod.review.checks import Checks
from vidmod.review.deciding import Deciding
from vidmod.review.queue import Queue
from vidmod.review.terms import Terms
from vidmod.review.tokens import Tokens
from vidmod.review.webhooks import Webhooks

NOTHING_TO_CHECK = "there is nothing to check uploads against. Bank an item, or set a policy."


class Desk:
    """Many threads may share one, and many hosts may each have their own on one catalog."""

    def __init__(self, engine: Engine, terms: Terms) -> None:
        self._catalog, self.media = engine.catalog, engine.media
        self.database = database = engine.catalog.database
        self.tokens, self.checks = Tokens(database), Checks(database)
        self.webhooks = Webhooks(database, terms)
        self.queue = Queue(database, self.media, self.webhooks, terms)
        self.cases = Cases(database, self.media, terms)
        self.deciding = Deciding(self._catalog, self.cases, self.webhooks, terms)

    def can_flag(self) -> bool:
        """Whether the store has any item or policy that could flag an upload."""
        banks, held = self._catalog.banks(), self._catalog.coverages_by_bank(only_enabled=True)
        has_items = any(bank.purpose in FLAGGING and key in held for key, bank in banks.items())
        return has_items or bool(self._catalog.policies.keys())
