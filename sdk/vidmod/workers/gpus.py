"""How much of a GPU a Ray task asks for. Ray hides the GPUs from a task that asks for none."""

from collections.abc import Iterable, Mapping

from vidmod.engine import Engine
from vidmod.storage.coverage import lanes_in_use

_MOST_TASKS_PER_GPU = 8  # Each worker keeps its own copy of the models in the GPU's memory.


def can_use_gpu(engine: Engine, *, checks: bool) -> bool:
    """Whether checking, or else adding, runs a component whose option `device` allows a GPU."""
    plan = engine.pipeline().plan
    lanes = list(lanes_in_use(plan, engine.catalog.held_coverages()).values())
    streams, matchers = plan.stored_by(lanes), []
    if checks:
        lanes = [lane for lane in lanes if "check" in lane.answers]
        matchers = [plan.matchers[lane.matcher] for lane in lanes]
        signals = plan.named(signal.input for signal in plan.deployment.signals.values())
        streams = [*plan.read_by(lanes), *signals]
    parts = [*plan.parts_behind(streams), *matchers]
    return any(part.device not in (None, "cpu") for part in parts)


def gpu_share(nodes: Iterable[Mapping[str, float]]) -> float:
    """The share that lets the cores of these nodes fill their GPUs. It is 0 if they have none."""
    cores_per_gpu = [node.get("CPU", 0) / node["GPU"] for node in nodes if node.get("GPU")]
    if not cores_per_gpu:
        return 0.0
    tasks = max(1, min(_MOST_TASKS_PER_GPU, int(max(cores_per_gpu))))
    return 10_000 // tasks / 10_000  # Ray counts in ten-thousandths.
