"""Measure false flags and recall as uploads grow longer.

python benchmarks/policies_at_length.py FOOTAGE [--planted FOLDER] [--deployment FILE]

Each video of FOOTAGE is described once, and uploads are joined from the rows of several. They are
judged by the sentences of policy_sentences.txt, which ordinary footage seldom shows. FOLDER has a
subfolder of photos for some starter policies; each photo is shown for three seconds of an upload.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

import vidmod
from vidmod.deployments.load import choose_plan
from vidmod.pipeline.stages import Pipeline, gather_tracks
from vidmod_core import Embeddings, Inputs, PolicyInputs

SENTENCES = Path(__file__).with_name("policy_sentences.txt")
UPLOADS, SHOWN_SECONDS, THRESHOLD = 60, 3, 0.5


class Bench:
    """The labeller `looks` of a deployment, without a store around it."""

    def __init__(self, deployment: Path | None) -> None:
        plan = choose_plan(None, deployment)
        choice, self.pipeline = plan.deployment.labellers["looks"], Pipeline(plan)
        self.inputs, self.text = plan.named(choice.input), plan.streams[str(choice.text)]
        self.matcher = plan.labellers["looks"].build()

    def rows(self, path: Path) -> Inputs:
        with path.open("rb") as file:
            track = gather_tracks(self.pipeline.read(file, self.inputs), self.inputs)[0]
        return [track[stream] for stream in self.inputs]

    def policy(self, sentence: str) -> Any:
        prompts = self.matcher.prompts(sentence)
        rows = Embeddings.join(
            [self.pipeline.read_text(p, [self.text])[self.text] for p in prompts]
        )
        return self.matcher.prepare(PolicyInputs(threshold=THRESHOLD, sentences=[rows]))

    def flags(self, policies: Sequence[Any], videos: Sequence[Inputs]) -> list[float]:
        """For each policy, the end of the last stretch that it flags in these videos, or 0."""
        labelling, now = self.matcher.begin(policies), 0.0
        for video in videos:
            labelling.push([replace(r, starts=r.starts + now, ends=r.ends + now) for r in video])
            now += seconds_of([video])
        return [
            max((one.end for one in sightings if one.score >= THRESHOLD), default=0.0)
            for sightings in labelling.sightings()
        ]


def seconds_of(videos: Sequence[Inputs]) -> float:
    return float(sum(video[0].ends[-1] for video in videos))


def held(photo: Inputs) -> Inputs:
    starts = np.arange(SHOWN_SECONDS)
    vectors = photo[0].vectors[:1].repeat(SHOWN_SECONDS, axis=0)
    return [Embeddings.spanning(vectors, starts, starts + 1), Embeddings.empty()]


def print_table(bench: Bench, videos: Sequence[Inputs], planted: list[tuple[Any, Inputs]]) -> None:
    policies = [bench.policy(line) for line in SENTENCES.read_text(encoding="utf-8").splitlines()]
    print(f"{len(videos)} videos, {len(policies)} sentences, {len(planted)} planted photos")
    print(f"{'videos':>7}{'seconds':>9}{'flagged':>9}{'sentences never flagging':>26}{'recall':>8}")
    chance = Random(0)
    for count in sorted({min(count, len(videos)) for count in (1, 4, 16, 64)}):
        uploads = [chance.sample(videos, count) for _ in range(UPLOADS)]
        uploads = [[video] for video in videos] if count == 1 else uploads
        flags = np.array([bench.flags(policies, upload) for upload in uploads]) > 0
        caught = [
            bench.flags([policy], [*upload, photo])[0] > seconds_of(upload)
            for policy, photo in planted
            for upload in [chance.choice(uploads)]
        ]
        print(
            f"{count:7}{np.mean(list(map(seconds_of, uploads))):9.0f}{flags.mean():9.2%}"
            f"{(~flags.any(axis=0)).sum():26}{np.mean(caught) if caught else np.nan:8.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--planted", type=Path)
    parser.add_argument("--deployment", type=Path, help="in place of the default preset")
    options = parser.parse_args()
    bench, planted = Bench(options.deployment), []
    videos = [
        rows for file in sorted(options.footage.iterdir()) if len((rows := bench.rows(file))[0])
    ]
    for name, keywords in vidmod.read_policies().items() if options.planted else ():
        if photos := sorted((options.planted / name).glob("*.jpg")):
            policy = bench.policy(keywords["sentences"][0])
            planted += [(policy, held(bench.rows(photo))) for photo in photos]
    print_table(bench, videos, planted)


if __name__ == "__main__":
    main()
