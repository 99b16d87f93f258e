"""Letting requests wait for their checks without a thread each."""

import asyncio
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress


class Waiters:
    def __init__(self) -> None:
        self._waiting: dict[asyncio.Event, tuple[Hashable, asyncio.AbstractEventLoop]] = {}

    @contextmanager
    def listening(self, name: Hashable) -> Iterator[asyncio.Event]:
        """An event that is set when `wake` is called with this name."""
        self._waiting[event := asyncio.Event()] = name, asyncio.get_running_loop()
        try:
            yield event
        finally:
            del self._waiting[event]

    def wake(self, *names: Hashable) -> None:
        """Any thread may call it."""
        for event, (name, loop) in self._waiting.copy().items():
            if name in names:
                with suppress(RuntimeError):  # The loop has closed.
                    loop.call_soon_threadsafe(event.set)


async def wait_for(event: asyncio.Event, seconds: float) -> None:
    """Return when the event is set or the time is up, and clear the event."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()
