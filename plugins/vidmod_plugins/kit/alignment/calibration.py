"""Scores from 0 to 1, fitted to a matcher's evidence.

A matcher asks one or more questions that a copy must all pass. Each is a logistic curve, and the
score is their product. No weight is negative, so more evidence never lowers a score, whatever the
footage that the curves were fitted on.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vidmod_core import Array, Segment, TrainingError

Terms = Callable[[Mapping[str, float]], Sequence[Sequence[float]]]
"""From a segment's evidence to, for each question, numbers near 0 to 1 that speak for a copy."""

_RIDGE = 0.02
_LOOKALIKE_WEIGHT = 0.3  # self-made uploads hold far more lookalikes for each copy than real ones


@dataclass(frozen=True)
class Example:
    """One finding on a self-made upload."""

    pair: tuple[int, int]  # the upload and the item
    evidence: Mapping[str, float]
    is_copy: bool
    is_lookalike: bool  # if wrong, it may be the item's own scene at another time


@dataclass(frozen=True)
class Calibration:
    terms: Terms
    weights: Array  # each question's intercept and slopes; last, a shift of the score's logit

    @classmethod
    def fit(cls, terms: Terms, examples: Sequence[Example], allowed_false_flags: float) -> Self:
        """0.5 is where a copy is as likely as not, or higher if too many false flags would pass.

        Lookalikes shape the curves but do not count as those: their share differs between banks.
        """
        from scipy.optimize import minimize  # slow to import, and scoring does without it

        labels = np.array([example.is_copy for example in examples])
        if len(set(labels)) < 2:
            raise TrainingError(
                "found no mix of copies and near misses. Use more footage or uploads."
            )
        tables = [
            np.array(rows) for rows in zip(*(terms(e.evidence) for e in examples), strict=True)
        ]
        is_slope = np.concatenate([np.arange(table.shape[1] + 1) > 0 for table in tables])

        counts = [_LOOKALIKE_WEIGHT if e.is_lookalike and not e.is_copy else 1 for e in examples]

        def loss(weights: Array) -> float:
            chances = _chances(tables, weights)
            surprise = -np.log(np.where(labels, chances, 1 - chances)) @ counts
            return float(surprise + _RIDGE * (weights[is_slope] ** 2).sum())

        bounds = [(0 if slope else None, None) for slope in is_slope]
        weights = minimize(loss, is_slope * 1.0, bounds=bounds).x
        ranked = sorted(
            zip(_logit(_chances(tables, weights)), examples, strict=True), key=lambda p: p[0]
        )
        wrong = {e.pair: value for value, e in ranked if not (e.is_copy or e.is_lookalike)}
        over = sorted(wrong.values(), reverse=True)[int(allowed_false_flags) :]
        return cls(terms, np.append(weights, -max([-1e-3, *over]) - 1e-3))

    def score(self, evidence: Mapping[str, float]) -> float:
        chance = _chances([np.array(row) for row in self.terms(evidence)], self.weights)
        return float(_expit(_logit(chance) + self.weights[-1]))

    def scored(self, segment: Segment) -> Segment:
        return replace(segment, score=self.score(segment.evidence))

    def figures(self, examples: Sequence[Example], copies: int, uploads: int) -> dict[str, float]:
        """At a score of 0.5, given how many pairs were true."""
        flagged = [example for example in examples if self.score(example.evidence) >= 0.5]
        right = {example.pair for example in flagged if example.is_copy}
        alike = {example.pair for example in flagged if example.is_lookalike} - right
        wrong = {example.pair for example in flagged} - right - alike
        return {
            "recall": len(right) / max(1, copies),
            "false flags per upload": len(wrong) / uploads,
            "lookalikes flagged per upload": len(alike) / uploads,
        }


def _chances(tables: Sequence[Array], weights: Array) -> Array:
    starts = np.cumsum([0, *(table.shape[-1] + 1 for table in tables[:-1])])
    curves = [
        _expit(weights[start] + table @ weights[start + 1 : start + 1 + table.shape[-1]])
        for start, table in zip(starts, tables, strict=True)
    ]
    return np.asarray(np.prod(curves, axis=0).clip(1e-9, 1 - 1e-9))


def _expit(logits: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def _logit(chances: Array) -> Array:
    return np.asarray(np.log(chances) - np.log1p(-chances))
