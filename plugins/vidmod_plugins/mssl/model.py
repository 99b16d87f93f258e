"""The three branches. Each computes x + g(x), so untrained it gives the backbone's own results."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, normalize

from vidmod_plugins.kit.heads import Offset
from vidmod_plugins.mssl import FRAMES, UNITS

_HIDDEN = 128
_WORDS = 77
_DROPOUT = 0.1
# On a few hundred captions, a stronger encoder memorises each one and ends up worse than the
# untrained model.
_ENCODER_GAIN = 0.05
# Unscaled, the dot products of unit vectors are too close together for a softmax.
_FIRST_SCALE = 12.0
_SOFTNESS = 0.05
SENTENCES = 512


class SequenceEncoder(nn.Module):
    """The paper's encoder: a projection, learned positions, and one layer of self-attention."""

    def __init__(self, width: int, positions: int) -> None:
        super().__init__()
        self.entry = nn.Sequential(
            nn.LayerNorm(width), nn.Dropout(_DROPOUT), nn.Linear(width, _HIDDEN), nn.ReLU()
        )
        self.positions = nn.Parameter(0.02 * torch.randn(positions, _HIDDEN))
        self.first_norm, self.last_norm = nn.LayerNorm(_HIDDEN), nn.LayerNorm(_HIDDEN)
        self.attention = nn.MultiheadAttention(_HIDDEN, 4, _DROPOUT, batch_first=True)

    def forward(self, rows: Tensor, mask: Tensor) -> Tensor:
        """Map (B, T, width) rows to (B, T, hidden) states."""
        states = self.first_norm(self.entry(rows) + self.positions[: rows.shape[1]])
        mixed, _ = self.attention(states, states, states, ~mask, need_weights=False)
        encoded: Tensor = self.last_norm(states + mixed)
        return encoded * _ENCODER_GAIN / math.sqrt(_HIDDEN)


class Branch(nn.Module):
    centre: Tensor

    def __init__(self, width: int, positions: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.encoder = SequenceEncoder(width, positions)
        self.direct, self.exit = Offset(width, width), Offset(_HIDDEN, width)

    def moved(self, vectors: Tensor, states: Tensor) -> Tensor:
        centred = vectors - self.centre
        offset = self.direct(dropout(centred, _DROPOUT, self.training)) + self.exit(states)
        return normalize(centred + offset, dim=-1)


class VideoBranch(Branch):
    def forward(self, rows: Tensor, mask: Tensor) -> Tensor:
        """Map (B, T, width) rows to rows of the same shape and unit length. Padding stays zero."""
        return self.moved(rows, self.encoder(rows - self.centre, mask)) * mask[..., None]


class TextBranch(Branch):
    def __init__(self, width: int) -> None:
        super().__init__(width, _WORDS)
        self.pooling = nn.Linear(_HIDDEN, 1, bias=False)

    def forward(self, sentences: Tensor, words: Tensor, mask: Tensor) -> Tensor:
        """Map (B, width) sentences and their (B, L, width) words to (B, width) vectors.

        The result starts from the sentence vector, because only that is aligned with pictures.
        """
        words, mask = words[:, :_WORDS], mask[:, :_WORDS]
        states = self.encoder(words, mask)
        weights = self.pooling(states).masked_fill(~mask[..., None], -math.inf).softmax(dim=1)
        return self.moved(sentences, (weights * states).sum(dim=1))


class Mssl(nn.Module):
    sentences: Tensor  # These are encoded training sentences. Unused rows are zero.

    def __init__(self, width: int) -> None:
        super().__init__()
        self.text = TextBranch(width)
        self.clip_scale, self.frame_scale = VideoBranch(width, UNITS), VideoBranch(width, FRAMES)
        self.key, self.value = Offset(width, width), Offset(width, width)
        self.log_scale = nn.Parameter(torch.tensor(math.log(_FIRST_SCALE)))
        self.register_buffer("sentences", torch.zeros(SENTENCES, width))

    def keys_and_values(self, frames: Tensor, mask: Tensor) -> Tensor:
        """Map (B, T, width) frames F to (B, T, 2, width) keys scale * Wk F and values Wv F.

        Neither depends on the query.
        """
        encoded = self.frame_scale(frames, mask)
        keys = self.log_scale.exp() * (encoded + self.key(encoded))
        return torch.stack([keys, encoded + self.value(encoded)], dim=2)

    def commonness(self, units: Tensor) -> Tensor:
        """Take a soft maximum of each unit's cosines with the training sentences.

        Some units fit almost any sentence, and would otherwise rank first for too many queries. An
        untrained model gives 0.
        """
        known = self.sentences[self.sentences.any(dim=1)]
        if not len(known):
            return units.new_zeros(units.shape[:-1])
        return _SOFTNESS * ((units @ known.T / _SOFTNESS).logsumexp(-1) - math.log(len(known)))
