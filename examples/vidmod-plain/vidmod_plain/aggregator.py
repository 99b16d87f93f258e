"""An aggregator. What it knows of one video lives in the object that `begin` returns."""

from vidmod_core import Embeddings, Inputs, Outputs
from vidmod_plain import EveryOptions


class Counting:
    def __init__(self, step: int) -> None:
        self.step, self.seen = step, 0

    def push(self, inputs: Inputs) -> Outputs:
        kept = inputs[0][-self.seen % self.step :: self.step]
        self.seen += len(inputs[0])
        return {"vectors": kept}

    def finish(self) -> Outputs:
        return {"vectors": Embeddings.empty()}


class Every:
    def __init__(self, options: EveryOptions) -> None:
        self.step = options.rows

    def begin(self) -> Counting:
        return Counting(self.step)
