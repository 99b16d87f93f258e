"""Sending the queued messages, as Standard Webhooks. No check ever waits for one."""

import asyncio
import json
import logging
from collections import Counter
from datetime import UTC, datetime

import httpx2
from anyio import to_thread
from standardwebhooks import Webhook as Signer

from vidmod._support.version import version
from vidmod.review.webhooks import Delivery, Webhooks
from vidmod.service.metrics import Metrics
from vidmod.service.settings import Settings
from vidmod.service.waiting import Waiters, wait_for
from vidmod_core import QueryError

log = logging.getLogger(__name__)
_MOST_AT_ONCE = 8  # for each address, so that a slow one holds up no other
_IDLE_SECONDS, _DRAIN_SECONDS = 1.0, 1.0
_GONE = 410


def _new_client() -> httpx2.AsyncClient:
    try:
        return httpx2.AsyncClient(
            follow_redirects=False,
            timeout=None,  # `_post` limits the whole exchange, which a trickle cannot get round.
            limits=httpx2.Limits(max_connections=None),
            headers={"user-agent": f"vidmod/{version()}", "content-type": "application/json"},
        )
    except (OSError, ValueError, ImportError) as error:
        raise QueryError(
            f"no webhook could be sent: {error}. Check $SSL_CERT_FILE and the proxy's variables."
        ) from error


class Courier:
    def __init__(self, webhooks: Webhooks, settings: Settings, metrics: Metrics) -> None:
        self._webhooks, self._settings, self._metrics = webhooks, settings, metrics
        self._waiters, self._is_draining = Waiters(), False
        self._sending: dict[asyncio.Task[None], Delivery] = {}
        self._client = _new_client()

    def wake(self) -> None:
        """Say that there may be a new message. Any thread may call it."""
        self._waiters.wake("news")

    async def run(self) -> None:
        async with self._client as client:
            with self._waiters.listening("news") as has_news:
                while True:
                    try:
                        await self._start_due(client)
                    except Exception:
                        log.exception("cannot read the webhooks' messages")
                    await wait_for(has_news, _IDLE_SECONDS)

    async def drain(self) -> None:
        """Let the messages under way arrive. Those that do not are sent again later."""
        self._is_draining = True
        if self._sending:
            await asyncio.wait(self._sending, timeout=_DRAIN_SECONDS)
        for task in self._sending:
            task.cancel()

    async def _start_due(self, client: httpx2.AsyncClient) -> None:
        if self._is_draining:
            return
        busy = Counter(delivery.webhook for delivery in self._sending.values())
        seconds = 2 * self._settings.webhook_seconds
        for due in await to_thread.run_sync(self._webhooks.lease, seconds, _MOST_AT_ONCE, busy):
            self._sending[task := asyncio.create_task(self._send(client, due))] = due
            task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        del self._sending[task]
        if not task.cancelled() and (error := task.exception()):
            log.error("cannot record a delivery", exc_info=error)
        self.wake()

    async def _send(self, client: httpx2.AsyncClient, delivery: Delivery) -> None:
        status, problem = 0, None
        try:
            if not 200 <= (status := await self._post(client, delivery)) < 300:
                problem = f"it answered {status}."
        except TimeoutError:
            problem = f"it did not answer within {self._settings.webhook_seconds:g} s."
        except Exception as error:
            problem = f"it cannot be reached ({type(error).__name__})."
        self._metrics.deliveries.labels("failed" if problem else "delivered").inc()
        if problem:
            facts = {"webhook": delivery.webhook, "webhook_id": delivery.id}
            log.warning("a webhook was not delivered: %s", problem, extra={"facts": facts})
        settle = self._webhooks.settle
        await to_thread.run_sync(lambda: settle(delivery, problem, is_gone=status == _GONE))

    async def _post(self, client: httpx2.AsyncClient, delivery: Delivery) -> int:
        body, now = json.dumps(delivery.body), datetime.now(UTC)
        headers = {
            "webhook-id": delivery.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Signer(delivery.secret).sign(delivery.id, now, body),
        }
        async with (
            asyncio.timeout(self._settings.webhook_seconds),
            client.stream("POST", delivery.url, content=body, headers=headers) as reply,
        ):
            return reply.status_code  # Its body is never read, since it could be of any size.
