import json
import os
import sys
from pathlib import Path

import numpy as np
import torch
from typer.testing import CliRunner

from vidmod.cli.commands import app
from vidmod.deployments.load import choose_plan
from vidmod_core import Embeddings
from vidmod_plugins.kit.training.holdout import seeded

TOY = Path(__file__).with_name("toy.toml")
VIDMOD = [sys.executable, "-c", "from vidmod.cli import main; main()"]
# Root may write anywhere, so a command is run as another user to meet a file's permissions.
AS_ORDINARY_USER = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []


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


def toy_with_sound():
    """The toy deployment, with the tables of the default preset's lane of sound."""
    plan = choose_plan("default")
    tables, lane = plan.document(lambda _, file: str(file)), plan.deployment.lanes["sound"]
    names = {"sound", *lane.matchers, *(stream.source for stream in plan.read_by([lane]))}
    sections = "sounds", "encoders", "aggregators", "matchers", "lanes"
    chosen = {s: {n: t for n, t in tables[s].items() if n in names} for s in sections}
    return {"extends": TOY, "window_seconds": 16, "overlap_seconds": 8} | chosen


def timeless(results):
    """The results without their times and deployments, which differ between runs and stores."""
    return [result.model_dump(exclude={"added", "checked_at", "deployment"}) for result in results]


def spans(match):
    return match.query_start, match.query_end, match.item_start, match.item_end


def flags(verdict):
    """Each match as (item, start, end, flagged), in the upload's order, to the nearest second."""
    found = sorted(verdict.matches, key=lambda match: (match.query_start, match.item))
    return [(m.item, round(m.query_start), round(m.query_end), m.flagged) for m in found]


def unit_vectors(count, seed, dimension=128):
    vectors = np.random.default_rng(seed).normal(size=(count, dimension)).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def aggregated(aggregator, inputs, seconds=1e9):
    """Each output's rows, for inputs that arrive in windows of this length."""
    running, made = aggregator.begin(), []
    for start in np.arange(0, inputs[0].starts[-1] + 1e-6, seconds):
        window = [rows[(rows.starts >= start) & (rows.starts < start + seconds)] for rows in inputs]
        made += [running.push(window)] if len(window[0]) else []
    made.append(running.finish())
    return {name: Embeddings.join([part[name] for part in made]) for name in made[-1]}


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def shaken(model):
    """The model, with no weight left at its start."""
    with torch.no_grad(), seeded(0):
        for weights in model.parameters():
            weights += 0.05 * torch.randn_like(weights)
    return model.eval().requires_grad_(False)


def each_second(vectors):
    seconds = np.arange(len(vectors), dtype=float)
    return Embeddings.spanning(vectors, seconds, seconds + 1)
