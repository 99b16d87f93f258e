"""Compare the embedded indexes with an exact search, on the descriptors of real edited copies.

python benchmarks/indexes.py STORE SET HOURS [--use fastscan milvus] [--pairs 70]

Each index gets the references of SET's first pairs, and HOURS of the synthetic items that
`grow.py` has put in STORE. It is then opened anew and asked about each upload, as `check` does.
The rows that count are those whose nearest row in their reference has a cosine of 0.3 to 0.7, and
is among the rows that an exact search gives.
"""

import argparse
import csv
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from vidmod.engine import Engine
from vidmod.pipeline.stages import gather
from vidmod_core import Array, Embeddings, Index, IndexSite
from vidmod_core.plan import Part
from vidmod_core.registry import Registry

TOP = 16
Pair = tuple[Array, Embeddings]
"""An upload's vectors, and its reference's rows."""


def pairs_of(engine: Engine, folder: Path, count: int) -> list[Pair]:
    def read(kind: str, name: str, stream: str) -> Embeddings:
        wanted = (pipeline := engine.pipeline()).plan.named([stream])
        with next((folder / kind).glob(f"{name}.*")).open("rb") as file:
            rows: Embeddings = gather(pipeline.read(file, wanted), wanted)[wanted[0]]
        return rows

    with (folder / "truth.csv").open() as file:
        truth = list(csv.DictReader(file))[:count]
    references = {name: read("refs", name, "distinct") for name in {r["ref_id"] for r in truth}}
    return [
        (read("queries", r["query_id"], "copy").vectors, references[r["ref_id"]]) for r in truth
    ]


def distractors(engine: Engine, hours: float) -> Iterator[Embeddings]:
    stream, seconds = engine.pipeline().plan.streams["distinct"], 0.0
    for stored in engine.catalog.items_in(engine.catalog.bank_keys(["synthetic"])):
        if seconds < hours * 3600:
            seconds += stored.item.seconds
            yield engine.catalog.features.rows(stored.key, stream)


class Trial:
    """The distant rows of the uploads, and how many rows an exact search ranks above each's own."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.uploads = [vectors for vectors, _ in pairs]
        self.references = list({id(rows): rows for _, rows in pairs}.values())
        keys = {id(rows): key for key, rows in enumerate(self.references)}
        self.owners = np.concatenate([[keys[id(rows)]] * len(one) for one, rows in pairs])
        self.upload_of = np.concatenate([[n] * len(one) for n, one in enumerate(self.uploads)])
        cosines = np.concatenate([(one @ rows.vectors.T).max(axis=1) for one, rows in pairs])
        self.rows = np.flatnonzero((cosines >= 0.3) & (cosines <= 0.7))
        self._vectors, self._cosines = np.vstack(self.uploads)[self.rows], cosines[self.rows]
        self.ranks = np.zeros(len(self.rows), int)

    def rank_against(self, key: int, rows: Embeddings) -> None:
        live = np.flatnonzero((self.ranks < TOP) & (self.owners[self.rows] != key))
        self.ranks[live] += (rows.vectors @ self._vectors[live].T > self._cosines[live]).sum(axis=0)

    def report(self, items: Array) -> str:
        """`items` are an index's answers for all rows of all uploads."""
        is_found = (items == self.owners[:, None]).any(axis=1)[self.rows]
        lines = []
        for name, most in (("first", 1), (f"among {TOP}", TOP)):
            is_owed = self.ranks < most
            owed, got = (set(self.upload_of[self.rows[m]]) for m in (is_owed, is_owed & is_found))
            lines.append(
                f"  exactly {name}: finds {is_found[is_owed].mean():.3f} of {is_owed.sum()} rows, "
                f"and some row of {len(got)} of their {len(owed)} uploads"
            )
        return "\n".join(lines)


def opened(use: str, site: IndexSite) -> Index:
    component = Registry().find("index", use)
    index: Index = Part("index", component, component.options()).build()
    index.open(site)
    return index


def compare(trial: Trial, others: Iterator[Embeddings], sites: Mapping[str, IndexSite]) -> None:
    indexes = {use: opened(use, site) for use, site in sites.items()}
    filling, count = dict.fromkeys(sites, 0.0), 0
    for key, rows in enumerate(rows for some in (trial.references, others) for rows in some):
        trial.rank_against(key, rows)
        count += len(rows)
        for use, index in indexes.items():
            began = time.process_time()
            index.add(key, 1, 0, rows)
            filling[use] += time.process_time() - began
    for use, site in sites.items():
        began = time.process_time()
        indexes[use].close()
        closed = time.process_time()
        with closing(opened(use, site)) as index:
            index.counts()
            ready = time.process_time()
            items = np.vstack([index.search(one, TOP, [1], []).items for one in trial.uploads])
            searching = (time.process_time() - ready) / len(trial.uploads)
        print(
            f"{use}, {count} rows, in CPU s: {filling[use] + closed - began:.1f} to fill, "
            f"{ready - closed:.3f} to open, {searching:.4f} for an upload\n{trial.report(items)}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("set", type=Path)
    parser.add_argument("hours", type=float)
    parser.add_argument("--use", nargs="+", default=["fastscan", "milvus"])
    parser.add_argument("--pairs", type=int, default=70)
    options = parser.parse_args()
    with closing(Engine(options.store.absolute())) as engine, tempfile.TemporaryDirectory() as name:
        trial = Trial(pairs_of(engine, options.set, options.pairs))
        sites = {use: IndexSite(Path(name), use, binary=False) for use in options.use}
        compare(trial, distractors(engine, options.hours), sites)


if __name__ == "__main__":
    main()
