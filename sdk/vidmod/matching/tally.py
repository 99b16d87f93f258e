"""Collecting a query's findings over its windows."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import compress

from vidmod.matching.competing import beats
from vidmod.matching.exclusions import is_other_occurrence
from vidmod.matching.findings import Finding
from vidmod.matching.fusing import agree
from vidmod.matching.stitching import stitch


class Tally:
    def __init__(self, findings: Iterable[Finding] = ()) -> None:
        self._findings = list(findings)

    def add(self, findings: Iterable[Finding]) -> None:
        self._findings += findings

    def stitched(self) -> list[Finding]:
        """The findings, with those that continue one another joined and repeats dropped."""
        groups = defaultdict(list)
        for finding in self._findings:
            groups[finding.pairing].append(finding)
        return [finding for group in groups.values() for finding in _stitched(group)]

    def retire(self, seconds: float) -> list[Finding]:
        """Take out and return the findings that ended before this moment of the query.

        One that competes or agrees with a later finding stays, since they must be judged together.
        """
        found = self.stitched()
        ended = [finding for finding in found if finding.segment.query_end < seconds]
        staying = [finding for finding in found if finding.segment.query_end >= seconds]
        self._findings = []
        while staying:
            self._findings += staying
            is_held = [any(_bears_on(f, s) or _bears_on(s, f) for s in staying) for f in ended]
            staying = list(compress(ended, is_held))
            ended = [finding for finding, held in zip(ended, is_held, strict=True) if not held]
        return ended


def _bears_on(one: Finding, other: Finding) -> bool:
    return beats(one, other) or agree(one, other)


def _stitched(findings: list[Finding]) -> list[Finding]:
    # A joined segment has the score of its best part, and takes that part's lane and threshold.
    by_score = {(finding.segment.score, finding.is_strong): finding for finding in findings}
    stands_apart = partial(is_other_occurrence, findings[0].exclusions)
    joined = stitch(((finding.segment, finding.is_strong) for finding in findings), stands_apart)
    return [
        replace(by_score[segment.score, is_strong], segment=segment)
        for segment, is_strong in joined
    ]
