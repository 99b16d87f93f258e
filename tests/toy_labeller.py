"""A policy matcher that needs no model: a frame breaks a policy if it is like an example."""

import numpy as np

from vidmod_core import Sighting, spans


class Alike:
    def __init__(self, options):
        pass

    def prepare(self, policy):
        return [_vectors(policy.examples), _vectors(policy.unlike), policy.threshold]

    def begin(self, policies):
        return _Labelling(policies)


class Faulty(Alike):
    def begin(self, policies):
        return self

    def push(self, inputs):
        pass

    def sightings(self):
        return [[Sighting(score=float("nan"), start=0, end=1)]]


class _Labelling:
    def __init__(self, policies):
        self.policies, self.seen = policies, [[] for _ in policies]

    def push(self, inputs):
        rows = inputs[0]
        for (examples, unlike, _), seen in zip(self.policies, self.seen, strict=True):
            near, other = (_nearest(rows.vectors, some) for some in (examples, unlike))
            scores = np.where(near > other, near, 0).clip(0, 1) ** 3
            seen += zip(scores.tolist(), rows.starts.tolist(), rows.ends.tolist(), strict=True)

    def sightings(self):
        return [_stretches(seen, p[2]) for p, seen in zip(self.policies, self.seen, strict=True)]


def _stretches(seen, threshold):
    score, *best = max(seen)
    over = spans.merged(((start, end) for one, start, end in seen if one >= threshold), gap=0.5)
    return [Sighting(score=score, start=start, end=end) for start, end in over or [best]]


def _vectors(files):
    return [vector for (rows,) in files for vector in rows.vectors]


def _nearest(vectors, others):
    return (vectors @ np.transpose(others)).max(axis=1) if others else np.zeros(len(vectors))
