"""Parts for heads: small networks on a frozen backbone that start out as the identity."""

import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from vidmod_core import Array, Embeddings, ModelError
from vidmod_plugins.kit.weights import load_weights

M = TypeVar("M", bound=nn.Module)


class Offset(nn.Linear):
    """The last layer of g in x + g(x). It starts at zero, and `drift` measures how far it moved."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)
        nn.init.zeros_(self.weight)


def drift(model: nn.Module) -> Tensor:
    """Sum the squares of a model's offsets. As a penalty, this holds a head near its backbone."""
    return torch.stack(
        [m.weight.square().sum() for m in model.modules() if isinstance(m, Offset)]
    ).sum()


def padded(sets: Sequence[Array] | Array) -> tuple[Tensor, Tensor]:
    """Stack sets of rows into a batch, (B, longest, ...), with zeros after each set.

    Also return a (B, longest) bool mask that is true on the real rows. Half-precision rows are
    widened to float32.
    """
    batch = pad_sequence([torch.from_numpy(rows) for rows in sets], batch_first=True)
    lengths = torch.tensor([len(rows) for rows in sets])
    if batch.dtype == torch.float16:
        batch = batch.float()
    return batch, torch.arange(batch.shape[1]) < lengths[:, None]


class Head(Generic[M]):
    """A network that is built on first use, when the width of its input is known.

    If there is a weights file, the network loads the tensors whose names begin with `prefix`.
    """

    def __init__(
        self, component: str, weights: Path | None, build: Callable[[int], M], prefix: str = ""
    ) -> None:
        self.component, self.weights, self.build, self.prefix = component, weights, build, prefix
        self.tensors = load_weights(weights, component) if weights else {}
        self._model: M | None = None

    def under(self, prefix: str) -> "Head[M]":
        """Make a head for another network in the same weights file, without reading it again."""
        head = copy.copy(self)
        head.prefix, head._model = prefix, None
        return head

    def over(self, rows: Embeddings) -> M:
        """Return the network, building it for the width of these rows if need be."""
        if self._model is None:
            with torch.random.fork_rng(devices=[]):
                self._model = self._loaded(self.build(rows.vectors.shape[-1]).eval())
        return self._model

    def _loaded(self, model: M) -> M:
        if self.weights:
            try:
                model.load_state_dict(
                    {k: torch.tensor(self.tensors[self.prefix + k]) for k in model.state_dict()}
                )
            except (KeyError, RuntimeError) as error:
                raise ModelError(
                    f"{self.weights} was trained on another encoder's vectors. Retrain it with "
                    f"`vidmod train {self.component} --deployment FILE`, or set weights = false."
                ) from error
        return model.requires_grad_(False)
