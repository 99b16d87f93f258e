"""How one host of the service runs."""

from dataclasses import dataclass
from pathlib import Path

from vidmod.review.terms import Terms


@dataclass(frozen=True)
class Settings(Terms):
    host: str = "127.0.0.1"
    port: int = 8000
    jobs: int = 1
    media: Path | None = None
    max_bytes: int = 2_000_000_000  # of one upload
    max_queue: int = 10_000
    rate: int = 6000  # uploads a minute, for each token
    spare_bytes: int = 256 << 20  # Uploads leave this much of their disk free.
    stall_seconds: float = 60.0  # A request whose body pauses for this long is ended.
    webhook_seconds: float = 15.0  # how long an address may take to answer
    stop_seconds: float = 8.0  # how long the work in hand may take, once told to stop
