"""Three kinds of sound fingerprint, by how often they name the right item and what that costs.

python benchmarks/sound_lookups.py SET RECORDINGS [--hours 5] [--minutes 3]

SET has refs/, queries/ and truth.csv. The network learns from RECORDINGS and made-up pieces, which
also fill the bank. All three read the same relief. A copy counts as found if its reference is
among the three items with the most votes. This needs torch.
"""

import argparse
import csv
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import faiss
import numpy as np
import torch
from sound_material import RATE, distractors, read
from torch import nn

from vidmod_plugins.fingerprint import landmarks, spectrum

FPS, TOP = spectrum.FRAMES_PER_SECOND, 3
Rows = tuple[np.ndarray, np.ndarray]  # keys or vectors, and their frames
Describe = Callable[[np.ndarray, bool], Rows]
Hits = tuple[np.ndarray, np.ndarray, np.ndarray]  # the query's rows, the bank's rows, weights


def power(samples: np.ndarray) -> np.ndarray:
    whole = samples[: len(samples) // RATE * RATE]
    return spectrum.power(np.pad(whole, spectrum.window_of(RATE) // 2), RATE)


def patches(relief: np.ndarray, is_query: bool) -> Rows:
    """The shipped kind: a hash of everything around one peak."""
    padded = np.pad(relief, ((2 * FPS, 2 * FPS), (0, 0)))
    peaks = landmarks.peaks_of(padded)
    is_inside = (peaks.frames >= 2 * FPS) & (peaks.frames < 2 * FPS + len(relief))
    peaks = peaks[is_inside & (peaks.rates < (2 if is_query else 1.5))]
    return landmarks.hashed(padded, peaks), peaks.frames


def triplets(relief: np.ndarray, is_query: bool) -> Rows:
    """Three peaks give their two intervals and the ratio of their two delays."""
    peaks = landmarks.peaks_of(relief)
    peaks = peaks[peaks.rates < (10 if is_query else 6)]
    steps = np.column_stack(np.triu_indices(16 if is_query else 9, 1)) + 1
    first = np.arange(len(peaks.frames) - steps.max())[:, None]
    delays = peaks.frames[first[..., None] + steps] - peaks.frames[first][..., None]
    rises = peaks.bins[first[..., None] + steps] - peaks.bins[first][..., None]
    parts = *np.rint(rises + 160).transpose(2, 0, 1), 5 * delays[..., 0] // (delays[..., 1] + 1)
    keys = np.ravel_multi_index([part.astype(int) for part in parts], (320, 320, 5))
    is_kept = (delays[..., 1] >= 4) & (np.abs(rises).min(axis=2) > 2)
    return keys[is_kept], np.broadcast_to(peaks.frames[first], keys.shape)[is_kept]


def learned(spectra: list[np.ndarray], minutes: float) -> Describe:
    """A network that gives 128 numbers for two seconds, trained to pair edited excerpts."""
    rng, widths, layers = np.random.default_rng(0), (1, 16, 48, 96, 192), list[nn.Module]()
    for before, after, stride in zip(widths, widths[1:], (2, 2, 2, 1), strict=False):
        layers += [
            nn.Conv2d(before, after, (3, 7), (2, stride), (1, 3)),
            nn.BatchNorm2d(after),
            nn.ReLU(),
        ]
    net = nn.Sequential(*layers, nn.AdaptiveMaxPool2d((2, 1)), nn.Flatten(), nn.Linear(384, 128))

    def excerpt(source: np.ndarray, middle: float, reach: float) -> np.ndarray:
        tempo, shift = 2 ** rng.uniform(-reach, reach), 36 * rng.uniform(-reach, reach)
        matrix = np.array([[1, 0, shift], [0, tempo, 100 - 32 * tempo + rng.uniform(-6, 6)]])
        near = source[int(middle) - 100 : int(middle) + 100]
        out = cv2.warpAffine(near, matrix, (192, 64), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        return np.asarray(out / (out.mean() + 1e-12))

    def place() -> tuple[np.ndarray, float]:
        source = spectra[rng.integers(len(spectra))]
        return source, rng.uniform(100, len(source) - 100)

    def pair() -> list[np.ndarray]:
        clean, edited = excerpt(*(at := place()), 0.1), excerpt(*at, 0.5)
        if rng.random() < 0.3:
            edited += cv2.blur(edited, (1, int(rng.integers(3, 16))), anchor=(0, 2))
        if rng.random() < 0.3:
            edited += excerpt(*place(), 0.3) * 10 ** rng.uniform(-1, 0.5)
        edited += rng.exponential(10 ** rng.uniform(-4, 0), edited.shape).astype(np.float32)
        return [spectrum.relief(clean), spectrum.relief(edited)]

    optimiser, began = torch.optim.AdamW(net.parameters()), time.process_time()
    while (progress := (time.process_time() - began) / 60 / minutes) < 1:
        optimiser.param_groups[0]["lr"] = 3e-3 * min(20 * progress, 1 - progress)
        batch = torch.from_numpy(np.array([pair() for _ in range(64)]))
        vectors = nn.functional.normalize(net(batch.flatten(0, 1)[:, None]))
        logits = (vectors @ vectors.T / 0.07).fill_diagonal_(-1e4)
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits, torch.arange(len(logits)) ^ 1).backward()
        optimiser.step()

    @torch.no_grad()
    def describe(relief: np.ndarray, is_query: bool) -> Rows:
        frames = np.arange(0, len(relief) - 2 * FPS, FPS // 2)
        batch = torch.from_numpy(relief[frames[:, None] + np.arange(2 * FPS)])
        return nn.functional.normalize(net.eval()(batch[:, None])).numpy(), frames

    return describe


def searcher(bank: np.ndarray) -> Callable[[np.ndarray], Hits]:
    order = np.argsort(bank) if bank.ndim == 1 else np.zeros(0, int)
    table = bank[order]

    def equal(keys: np.ndarray) -> Hits:
        firsts = table.searchsorted(keys)
        counts = table.searchsorted(keys, "right") - firsts
        counts[counts > 4 * np.median(counts) + 8] = 0  # Common keys cost much and say little.
        rows = np.repeat(np.arange(len(keys)), counts)
        found = np.arange(len(rows)) + (firsts - counts.cumsum() + counts)[rows]
        return rows, order[found], 1 / np.sqrt(counts[rows] + 4)

    def nearest(vectors: np.ndarray) -> Hits:
        knn = faiss.knn_hamming if bank.dtype == np.uint8 else faiss.knn
        distances, found = knn(vectors, bank, 12)
        weights = (distances[:, -1:] - distances).ravel() ** 2
        return np.repeat(np.arange(len(vectors)), 12), found.ravel(), weights

    return equal if bank.ndim == 1 else nearest


def elected(
    items: np.ndarray, ours: np.ndarray, theirs: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The items of the fullest cells, among those for each tempo and second of offset."""
    best = np.zeros(items.max(initial=0) + 1)
    for tempo in np.geomspace(0.72, 1.39, 9):
        offsets = (theirs - tempo * ours).astype(int) // FPS + 512
        cells, which = np.unique(items * 1024 + offsets, return_inverse=True)
        np.maximum.at(best, cells // 1024, np.bincount(which, weights))
    return np.argsort(-best)[:TOP]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("set", type=Path)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--hours", type=float, default=5)
    parser.add_argument("--minutes", type=float, default=3, help="of CPU time, to train for")
    args = parser.parse_args()
    refs = sorted((args.set / "refs").iterdir())
    with (args.set / "truth.csv").open() as file:
        truth = {row["query_id"]: row["ref_id"] for row in csv.DictReader(file)}
    files = [path for path in sorted((args.set / "queries").iterdir()) if path.stem in truth]
    wanted = [[ref.stem for ref in refs].index(truth[path.stem]) for path in files]
    others = [power(one) for one in distractors(args.recordings, round(args.hours * 30), 120)]
    lessons = [power(read(path)) for path in sorted(args.recordings.iterdir())]
    queries, reliefs = ([spectrum.relief(power(read(p))) for p in some] for some in (files, refs))
    reliefs += map(spectrum.relief, others)
    hours = sum(map(len, queries)) / FPS / 3600

    kinds: dict[str, Describe] = {"hashed surroundings": patches, "triplets of peaks": triplets}
    if args.minutes:
        kinds["a small network"] = learned(2 * lessons + others[:120], args.minutes)
    print(f"{'':22}{'bank h':>7}{'found':>7}{'rows a second':>15}{'CPU s an hour':>15}")
    for name, describe in kinds.items():
        described = [describe(relief, False) for relief in reliefs]
        for some in (described[: len(refs)], described):
            bank, frames = map(np.concatenate, zip(*some, strict=True))
            items = np.repeat(np.arange(len(some)), [len(rows) for rows, _ in some])
            search, found, began = searcher(bank), 0, time.process_time()
            for query, right in zip(queries, wanted, strict=True):
                rows, ours = describe(query, True)
                asked, hits, weights = search(rows)
                found += right in elected(items[hits], ours[asked], frames[hits], weights)
            cost, seconds = time.process_time() - began, sum(map(len, reliefs[: len(some)])) / FPS
            figures = f"{found / len(queries):7.2f}{len(bank) / seconds:15.1f}{cost / hours:15.1f}"
            print(f"{name:22}{seconds / 3600:7.1f}{figures}", flush=True)


if __name__ == "__main__":
    main()
