"""Running Whisper's encoder on half a minute of sound, and its decoder one token at a time.

`generate` of transformers would tell where each token was heard only by keeping every head's
attention, with a slower encoder.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import WhisperFeatureExtractor

from vidmod_core import Array
from vidmod_plugins.kit.devices import Placement

RATE_HZ, CHUNK_SECONDS, STEP_SECONDS = 16_000, 30, 0.02


class Network:
    """`timing_heads` are the layers and heads whose attention follows the speech."""

    def __init__(
        self, model: Any, placement: Placement, timing_heads: Sequence[Sequence[int]]
    ) -> None:
        self.model, self.placement = model.to(placement.device, placement.dtype), placement
        layers = range(model.config.decoder_layers)
        self.timing_heads = [[head for at, head in timing_heads if at == n] for n in layers]
        self._spectrogram = WhisperFeatureExtractor(feature_size=model.config.num_mel_bins)

    def listen(self, samples: Array) -> "Decoding":
        mels = self._spectrogram(samples, sampling_rate=RATE_HZ, return_tensors="pt").input_features
        heard = self.model.encoder(mels.to(self.placement.device, self.placement.dtype))
        return Decoding(self, heard.last_hidden_state[0])


class Decoding:
    """The decoder's progress through one chunk."""

    def __init__(self, network: Network, heard: Tensor) -> None:
        self._network, self._decoder = network, network.model.decoder
        self._heard = [_keys_and_values(own.encoder_attn, heard) for own in self._decoder.layers]
        self._said = [pair[:, :, :0] for pair in self._heard]

    def step(self, token: int) -> tuple[Tensor, Tensor]:
        """The logits of the next token, and how much each step of the sound bears on it."""
        decoder, place, timing = self._decoder, self._said[0].shape[2], []
        x = (decoder.embed_tokens.weight[token] + decoder.embed_positions.weight[place])[None]
        for n, layer in enumerate(decoder.layers):
            own = layer.self_attn_layer_norm(x)
            self._said[n] = torch.cat([self._said[n], _keys_and_values(layer.self_attn, own)], 2)
            x = x + _attend(layer.self_attn, own, self._said[n])[0]
            update, weights = _attend(
                layer.encoder_attn, layer.encoder_attn_layer_norm(x), self._heard[n]
            )
            x = x + update
            x = x + layer.fc2(F.gelu(layer.fc1(layer.final_layer_norm(x))))
            timing.append(weights[self._network.timing_heads[n], 0])
        logits = F.linear(decoder.layer_norm(x), decoder.embed_tokens.weight)[0]
        return logits.float().cpu(), torch.cat(timing).float().mean(0).cpu()


def _by_head(attention: Any, x: Tensor) -> Tensor:
    return x.view(len(x), attention.num_heads, -1).transpose(0, 1)


def _keys_and_values(attention: Any, x: Tensor) -> Tensor:
    """(2, heads, steps, width of a head)"""
    return torch.stack([_by_head(attention, of(x)) for of in (attention.k_proj, attention.v_proj)])


def _attend(attention: Any, x: Tensor, pair: Tensor) -> tuple[Tensor, Tensor]:
    query = _by_head(attention, attention.q_proj(x) * attention.scaling)
    weights = (query @ pair[0].mT).softmax(-1)
    return attention.out_proj((weights @ pair[1]).reshape(1, -1)), weights
