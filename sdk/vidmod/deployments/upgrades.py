"""What a deployment that was made from an earlier `default` would gain from today's."""

from collections import defaultdict

from vidmod.deployments.load import choose_plan
from vidmod_core.components import Component
from vidmod_core.plan import Plan


def gains(plan: Plan) -> list[str]:
    """A sentence for each component that a lane has in the preset `default`, and lacks here.

    There is none for a deployment whose checks use a component that `default` does not know.
    Its user has chosen another method, and not merely an earlier one.
    """
    today = choose_plan("default")
    known = {part.component.name for part in today.parts}
    shared = [name for name in plan.main_lanes if name in today.main_lanes]
    checking = [name for name in shared if "check" in plan.main_lanes[name].answers]
    if not checking or any(_components(plan, name).keys() - known for name in checking):
        return []
    lanes_by_gain = defaultdict(list)
    for lane in shared:
        own = _components(plan, lane)
        for name, component in _components(today, lane).items():
            if name not in own:
                lanes_by_gain[name, component.summary].append(lane)
    return [
        f'"{name}" for {" and ".join(lanes)}: {summary}'
        for (name, summary), lanes in lanes_by_gain.items()
    ]


def _components(plan: Plan, lane_name: str) -> dict[str, Component]:
    """The stages and matchers of a lane, by the names of their components."""
    lane = plan.deployment.lanes[lane_name]
    sources = {stream.source for stream in plan.read_by([lane])}
    parts = [stage.part for name, stage in plan.stages.items() if name in sources]
    parts += (plan.matchers[name] for name in lane.matchers)
    return {part.component.name: part.component for part in parts}
