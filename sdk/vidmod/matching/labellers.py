"""Which labellers judge a policy, and what each is given of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from vidmod.pipeline.stages import Pipeline
from vidmod.results import PolicyExample
from vidmod.storage.chunks import unpack
from vidmod.storage.policies import PolicyRows, StoredPolicy, sample_of
from vidmod_core import Embeddings, Medium, PolicyInputs, PolicyPart, QueryError
from vidmod_core.errors import suggest
from vidmod_core.plan import Part, Plan, Stream


@dataclass(frozen=True)
class Labeller:
    """One labeller of a deployment."""

    name: str
    plan: Plan = field(compare=False)

    @property
    def part(self) -> Part:
        return self.plan.labellers[self.name]

    @property
    def judges(self) -> Collection[PolicyPart]:
        return self.part.component.judges

    @property
    def inputs(self) -> list[Stream]:
        return self.plan.named(self.plan.deployment.labellers[self.name].input)

    @property
    def text(self) -> Stream | None:
        name = self.plan.deployment.labellers[self.name].text
        return self.plan.streams[name] if name else None

    @property
    def medium(self) -> Medium:
        return self.inputs[0].medium

    @property
    def obstacle(self) -> str:
        """Why it cannot run here, such as an extra that is not installed. Mostly it is empty."""
        parts = [*self.plan.parts_behind(self.inputs), self.part]
        return next((part.obstacle for part in parts if part.obstacle), "")

    def parts_of(self, stored: StoredPolicy) -> set[PolicyPart]:
        parts = stored.parts.intersection(self.judges)
        return parts if self.name in stored.policy.readers else parts - {"words"}

    def threshold_of(self, stored: StoredPolicy) -> float:
        return stored.policy.threshold or self.plan.deployment.labellers[self.name].threshold

    def prepare(self, stored: StoredPolicy, rows: PolicyRows, pipeline: Pipeline) -> Any:
        """What its matcher makes of a policy. Raises QueryError if it cannot use the policy."""
        policy, parts, text = stored.policy, self.parts_of(stored), self.text

        def of_files(examples: Sequence[PolicyExample]) -> list[list[Embeddings]]:
            chosen = examples if "examples" in parts else ()
            return [[_features(rows, one, stream) for stream in self.inputs] for one in chosen]

        inputs = PolicyInputs(
            threshold=self.threshold_of(stored),
            sentences=[_features(rows, one, text) for one in policy.sentences] if text else (),
            examples=of_files(policy.examples),
            unlike=of_files(policy.unlike),
            words=policy.words if "words" in parts else (),
            classes=policy.classes if "classes" in parts else (),
            known_classes=self._known_classes(pipeline) if "classes" in parts else None,
        )
        with pipeline.using(self.part) as matcher:
            return matcher.prepare(inputs)

    def unreadable(self, stored: StoredPolicy, pipeline: Pipeline) -> list[str]:
        """Those of a policy's words that are in a script which its reader does not know."""
        words = [pattern for pattern in stored.policy.words if not pattern.isascii()]
        if not (words and "words" in self.parts_of(stored)):
            return []
        with pipeline.using(self.plan.stages[self.inputs[0].source].part) as reader:
            return [w for w in words if hasattr(reader, "can_read") and not reader.can_read(w)]

    def _known_classes(self, pipeline: Pipeline) -> Sequence[str] | None:
        with pipeline.using(self.plan.stages[self.inputs[0].source].part) as classifier:
            return getattr(classifier, "names", None)

    def inputs_for(self, prepared: Any, pipeline: Pipeline) -> set[Stream]:
        """Those of its inputs that it needs of an upload for one policy."""
        with pipeline.using(self.part) as matcher:
            if not hasattr(matcher, "reads"):
                return set(self.inputs)
            return {self.inputs[place] for place in (0, *matcher.reads(prepared))}


def all_labellers(plan: Plan) -> list[Labeller]:
    return [Labeller(name, plan) for name in plan.labellers]


def labellers_of(stored: StoredPolicy, plan: Plan) -> list[Labeller]:
    """The labellers that share a policy between them. Raises QueryError if a part has none."""
    labellers = [labeller for labeller in all_labellers(plan) if labeller.parts_of(stored)]
    readers = [labeller.name for labeller in all_labellers(plan) if "words" in labeller.judges]
    for name in stored.policy.readers:
        if readers and name not in readers:
            raise QueryError(f'this deployment has no reader "{name}" ({suggest(name, readers)}).')
    if unjudged := stored.parts.difference(*(labeller.parts_of(stored) for labeller in labellers)):
        part = min(unjudged)
        remedy = (
            "Add an image classifier to it, as the guide to policies shows."
            if part == "classes"
            else "The default preset does. A store from version 0.1.0 needs `vidmod reindex`."
        )
        raise QueryError(f"no labeller of this deployment judges {part}. {remedy}")
    return labellers


def recipes_of(labellers: Collection[Labeller]) -> set[str]:
    """Those of the streams that these labellers read of sentences and examples."""
    return {stream.recipe for one in labellers for stream in (*one.inputs, one.text) if stream}


def _features(rows: PolicyRows, described: str | PolicyExample, stream: Stream) -> Embeddings:
    if (data := rows.get((sample_of(described), stream.recipe))) is None:
        raise QueryError("its features were made for another deployment. Run `vidmod reindex`.")
    return unpack(data, stream.space)
