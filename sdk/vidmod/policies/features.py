"""Making the features of a policy's sentences and examples, which are all that is kept of them."""

import math
from collections.abc import Collection, Iterator
from contextlib import closing
from typing import BinaryIO

from vidmod.matching.labellers import Labeller, labellers_of
from vidmod.media.sources import open_unchanged
from vidmod.pipeline.stages import Pipeline, Step, gather, join
from vidmod.policies.limits import check_bytes
from vidmod.results import PolicyExample
from vidmod.storage.chunks import pack
from vidmod.storage.policies import PolicyRows, StoredPolicy, sample_of
from vidmod_core import MediaError, QueryError
from vidmod_core.plan import Stream

MOST_EXAMPLE_SECONDS = 300


def example_streams(labellers: Collection[Labeller]) -> set[Stream]:
    return {
        stream
        for labeller in labellers
        if "examples" in labeller.judges
        for stream in labeller.inputs
    }


def completed(stored: StoredPolicy, rows: PolicyRows, pipeline: Pipeline) -> PolicyRows:
    """All the features of a policy. Those that `rows` lacks are made from its sentences and files.

    Raises QueryError, or the error of a model, unless the policy can then be judged.
    """
    plan, rows = pipeline.plan, dict(rows)
    labellers = labellers_of(stored, plan)
    for labeller in labellers:
        if labeller.obstacle:
            raise QueryError(labeller.obstacle)
        for sentence in stored.policy.sentences:
            if labeller.text and (place := (sample_of(sentence), labeller.text.recipe)) not in rows:
                rows[place] = _of_sentence(sentence, labeller, labeller.text, pipeline)
    streams = example_streams(labellers)
    for example in stored.examples:
        if missing := [s for s in streams if (sample_of(example), s.recipe) not in rows]:
            source, limits = stored.sources.get(example.sha256), plan.deployment.limits
            try:
                with open_unchanged(source, example.sha256, limits) as file:
                    rows |= of_example(example, file, missing, pipeline)
            except MediaError as error:
                raise QueryError(
                    f'its example "{example.name}" has to be read again, but {error}'
                ) from error
    texts = [labeller.text for labeller in labellers if labeller.text]
    places = {(sample_of(one), text.recipe) for one in stored.policy.sentences for text in texts}
    places |= {(sample_of(one), stream.recipe) for one in stored.examples for stream in streams}
    check_bytes(rows := {place: rows[place] for place in sorted(places)})
    for labeller in labellers:
        labeller.prepare(stored, rows, pipeline)
    return rows


def of_example(
    example: PolicyExample, file: BinaryIO, streams: Collection[Stream], pipeline: Pipeline
) -> PolicyRows:
    """Describe what most players show of a file. Raises MediaError if it is blank or too long."""
    rows = gather(_steps(example, file, streams, pipeline), streams)
    start, end = example.start, math.inf if example.end is None else example.end
    rows = {stream: some.between(start, end) for stream, some in rows.items()}
    if not any(map(len, rows.values())):
        raise MediaError("it shows nothing there. Choose another example.")
    return {(sample_of(example), s.recipe): pack(some, s.kind) for s, some in rows.items()}


def _steps(
    example: PolicyExample, file: BinaryIO, streams: Collection[Stream], pipeline: Pipeline
) -> Iterator[Step]:
    samplings, seconds = pipeline.samplings(streams), pipeline.plan.deployment.window_seconds
    sounds, end = pipeline.sounds(streams), math.inf if example.end is None else example.end
    windows = pipeline.decoder.decode(file, samplings, seconds, example.start, sounds=sounds)
    with closing(windows):
        main = (w for w in windows if w.track == 0 and w.end_seconds >= example.start)
        for step in pipeline.run(main, streams):
            if min(end, step.end_seconds) - example.start > MOST_EXAMPLE_SECONDS:
                raise MediaError(
                    f"it lasts over {MOST_EXAMPLE_SECONDS} s. Cut it to the part that matters."
                )
            yield step
            if step.end_seconds > end + seconds:  # Stages may hold rows back for a while.
                return


def _of_sentence(sentence: str, labeller: Labeller, text: Stream, pipeline: Pipeline) -> bytes:
    with pipeline.using(labeller.part) as matcher:
        prompts = list(matcher.prompts(sentence)) if hasattr(matcher, "prompts") else [sentence]
    return pack(join([pipeline.read_text(prompt, [text])[text] for prompt in prompts]), text.kind)
