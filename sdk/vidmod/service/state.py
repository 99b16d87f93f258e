"""The parts of a running service, which every route is given."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from anyio import to_thread

from vidmod.review import tidying
from vidmod.review.desk import Desk
from vidmod.service.admission import Admission
from vidmod.service.checking import Checkers
from vidmod.service.delivering import Courier
from vidmod.service.failures import Redactor
from vidmod.service.metrics import Metrics
from vidmod.service.settings import Settings
from vidmod.service.turns import Turns
from vidmod.service.waiting import Waiters
from vidmod.store import Store
from vidmod_core import VidmodError

log = logging.getLogger(__name__)

_TIDYING_SECONDS, _STRAYS_SECONDS = 30.0, 3600.0


class Service:
    def __init__(self, store: Store, settings: Settings) -> None:
        """Makes the store if there is none. Raises what would keep the service from working."""
        self.store, self.settings, self.engine = store, settings, store._made()
        self.engine.catalog.database.check_writable()
        self.desk = desk = Desk(self.engine, settings)
        desk.media.prepare(desk.database, settings.media)
        self.stopping = threading.Event()
        self.redactor, self.metrics = Redactor(self.engine), Metrics(desk)
        self.admission, self.waiters = Admission(desk, settings), Waiters()
        self.courier = Courier(desk.webhooks, settings, self.metrics)
        self.checkers = Checkers(self)
        self.slowly = Turns("adds and searches", at_once=2, waiting=32)
        self.rescanning = Turns("rescans", at_once=1, waiting=3)

    @asynccontextmanager
    async def running(self, _: object = None) -> AsyncIterator[None]:
        # This process takes the embedded indexes, so that a worker's death does not close them.
        with suppress(VidmodError):  # The workers will report it.
            await to_thread.run_sync(self.engine.indexes.settle)
        self.checkers.start()
        tasks = [asyncio.create_task(self.courier.run()), asyncio.create_task(self._tidy())]
        try:
            yield
        finally:
            self.stopping.set()
            await to_thread.run_sync(self.checkers.stop)
            await self.courier.drain()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _tidy(self) -> None:
        desk, next_strays = self.desk, 0.0
        while True:
            try:
                await to_thread.run_sync(self.admission.touch_files)
                await to_thread.run_sync(desk.webhooks.drop_failed)
                await to_thread.run_sync(tidying.expire, desk.database, desk.media)
                if time.monotonic() >= next_strays:
                    await to_thread.run_sync(tidying.delete_strays, desk.database, desk.media)
                    next_strays = time.monotonic() + _STRAYS_SECONDS
            except Exception:
                log.exception("cannot delete old media")
            await asyncio.sleep(min(_TIDYING_SECONDS, self.settings.grace_seconds))
