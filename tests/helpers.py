import json
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

from vidmod.cli import app
from vidmod_core import Embeddings

TOY = Path(__file__).with_name("toy.toml")


def cli(store, *arguments):
    return CliRunner().invoke(app, ["--store", str(store), *map(str, arguments)])


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def toy_with(folder, *changes):
    """The toy deployment with each (old, new) replaced."""
    text = TOY.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    (folder / "changed.toml").write_text(text)
    return folder / "changed.toml"


def spans(match):
    return match.query_start, match.query_end, match.item_start, match.item_end


def unit_vectors(count, seed, dimension=128):
    vectors = np.random.default_rng(seed).normal(size=(count, dimension)).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def each_second(vectors):
    seconds = np.arange(len(vectors), dtype=float)
    return Embeddings.spanning(vectors, seconds, seconds + 1)
