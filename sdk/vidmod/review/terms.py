"""How long things last."""

from dataclasses import dataclass

DAY = 86_400.0


@dataclass(frozen=True)
class Terms:
    # How long a confirmed case can be appealed. Its upload is kept that long.
    appeal_days: float = 30.0
    # How long a clear check is remembered, and so how long its id cannot be used again.
    keep_days: float = 30.0
    # How long any other closed case keeps its upload, so that its reviewer can bank or allow it.
    grace_seconds: float = 3600.0
    claim_seconds: float = 600.0
    session_seconds: float = 12 * 3600.0
    # A running check whose host has been silent for this long goes back to the queue.
    lease_seconds: float = 30.0
    # The waits before each further try of a webhook, as Standard Webhooks suggests them.
    retry_seconds: tuple[float, ...] = (5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, DAY)
