"""Policies as matrices, so that any number of them are scored at once.

A frame's margin is in log-odds, and is 0 where a photo would just be flagged.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from vidmod_core import Array
from vidmod_plugins.zeroshot.background import SHARPNESS, Background, Looks
from vidmod_plugins.zeroshot.pace import BRISK, calmness

_CHANCE_WEIGHT = 0.5  # The highest of n ordinary margins grows by about this much times log(n).
# Among many looks, one is likely to fit a part of a sentence's meaning. Such margins have a longer
# tail, so from this many looks on the bar rises faster, by this much more.
_MANY_LOOKS, _MANY_LOOKS_WEIGHT = 8, 0.35
_PACE_WEIGHT = 0.3


@dataclass(frozen=True)
class Rules:
    """P policies with K sentences between them. A policy's sentences are adjacent."""

    counts: Array  # (P,) how many sentences each policy has
    texts: Array  # (K, D)
    rivals: Array  # (K, V) 1 for the entries of the vocabulary that the sentence has to beat
    briskness: Array  # (K,) how much calm footage counts against the sentence
    bars: Array  # (K,)
    probes: Array  # (P, D + 1) what the examples add, as weights of `features`
    biases: Array  # (P,)

    @classmethod
    def of_texts(cls, texts: Array, rivals: Array, briskness: Array) -> "Rules":
        """One policy that is broken by any of these texts, and is not yet calibrated."""
        bars, bias = np.zeros(len(texts), np.float32), np.zeros(1, np.float32)
        probe = np.zeros((1, texts.shape[1] + 1), np.float32)
        return cls(np.array([len(texts)]), texts, rivals.T, briskness, bars, probe, bias)

    @classmethod
    def join(cls, parts: Sequence["Rules"]) -> "Rules":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def widened(self, other: "Rules") -> "Rules":
        """One policy that is broken by the sentences of either. Neither has a probe yet."""
        both = Rules.join([self, other])
        counts = self.counts + other.counts
        return replace(both, counts=counts, probes=self.probes, biases=self.biases)

    @property
    def reads_motion(self) -> bool:
        return bool(self.briskness.any() or self.probes[:, -1].any())

    def margins(self, looks: Looks) -> Array:
        """(N, P): how far each frame is over each policy's bar."""
        learned = features(looks) @ self.probes.T + self.biases
        return np.asarray(self.best_of(self.odds(looks)) + learned)

    def odds(self, looks: Looks) -> Array:
        """(N, K): the log-odds of each sentence against all of its rivals together."""
        against = looks.best_fits + np.log((looks.shares @ self.rivals.T).clip(1e-30))
        fits = SHARPNESS * (looks.vectors @ self.texts.T)
        return np.asarray(fits - against - np.outer(calmness(looks.paces), self.briskness))

    def best_of(self, odds: Array) -> Array:
        """(N, P): the margins that the sentences alone give."""
        return np.maximum.reduceat(odds - self.bars, self.counts.cumsum() - self.counts, axis=1)

    def calibrated(self, background: Background, floor: float) -> tuple["Rules", Array]:
        """One policy with its sentences' bars set, and the margins of the ordinary frames."""
        odds = self.odds(background.ordinary)
        bars = np.maximum(background.bar(odds), floor) + allowance(len(self.texts))
        rules = replace(self, bars=bars)
        return rules, rules.best_of(odds)[:, 0]


def allowance(chances: float) -> float:
    """How much higher a bar must be for this many chances to pass it."""
    return _CHANCE_WEIGHT * math.log(max(1.0, chances))


def allowance_for_looks(looks: float) -> float:
    """How much higher a bar must be for an upload with this many distinct looks."""
    return allowance(looks) + _MANY_LOOKS_WEIGHT * math.log(max(1.0, looks / _MANY_LOOKS))


def features(looks: Looks) -> Array:
    """(N, D + 1): what examples are learned from."""
    return np.column_stack([looks.vectors, pace_feature(looks.paces)])


def pace_feature(paces: Array) -> Array:
    return np.nan_to_num(_PACE_WEIGHT * np.clip(paces - BRISK, -BRISK, 2))
