"""Score normalisation against a background set of unrelated frames.

A frame that resembles a lot of unrelated footage must resemble an item more before it counts.
"""

from dataclasses import replace

import numpy as np

from vidmod_core import Array, Embeddings
from vidmod_plugins.kit.options import NormalisationOptions


def with_biases(rows: Embeddings, background: Array, options: NormalisationOptions) -> Embeddings:
    """Give each row the bias -beta * the mean of its highest cosines with the background."""
    count = min(options.neighbours, len(background))
    nearest = np.partition(rows.vectors @ background.T, -count, axis=1)[:, -count:]
    return replace(rows, biases=(-options.beta * nearest.mean(axis=1)).astype(np.float32))
