"""What a command costs, with all the processes that it starts."""

import resource
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil


@dataclass
class Cost:
    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0
    peak_bytes: int = 0


def measure(command: Sequence[object], *, statuses: Sequence[int] = (0,)) -> tuple[Cost, str]:
    """The cost and the output of a command, which must end with one of `statuses`."""
    before, began, peak = _children_seconds(), time.monotonic(), 0
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        root = psutil.Process(process.pid)
        while True:
            with suppress(psutil.Error):
                family = [root, *root.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(subprocess.TimeoutExpired):
                output, _ = process.communicate(timeout=0.1)
                break
    if process.returncode not in statuses:
        raise SystemExit(f"{command[0]} ended with status {process.returncode}")
    return Cost(_children_seconds() - before, time.monotonic() - began, peak), output


def print_costs(costs: Mapping[str, Cost], unit: str) -> None:
    """A table, with each CPU time also as a ratio to that of the row `unit`."""
    print(f"{'':38}{'CPU s':>8}{'wall s':>8}{'peak MB':>9}  CPU / {unit}")
    for name, cost in costs.items():
        ratio = cost.cpu_seconds / costs[unit].cpu_seconds
        figures = f"{cost.cpu_seconds:8.2f}{cost.wall_seconds:8.1f}{cost.peak_bytes / 1e6:9.0f}"
        print(f"{name:38}{figures}  {ratio:.2f}", flush=True)


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
