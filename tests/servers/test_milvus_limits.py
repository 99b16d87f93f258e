"""Calls that are too large for a Milvus server are split, and the answers keep their order."""

import numpy as np
import pytest
from helpers import each_second, unit_vectors

from vidmod_core import IndexSite
from vidmod_plugins.milvus import MilvusOptions, server
from vidmod_plugins.milvus.index import MilvusIndex


@pytest.fixture
def index(milvus, tmp_path):
    index = MilvusIndex(MilvusOptions(uri=milvus, exact=True))
    index.open(IndexSite(tmp_path, tmp_path.name, binary=False))
    yield index
    index.drop()


def test_more_vectors_and_hits_than_one_search_takes(index, monkeypatch):
    vectors, asked = unit_vectors(7, 0, dimension=16), np.arange(16_385) % 7
    index.add(1, 1, 0, each_second(vectors))
    assert index.search(vectors[asked], 1, [1], []).seconds[:, 0].tolist() == asked.tolist()

    whole, search, hits = index.search(vectors, 5, [1], []), index.backend.client.search, []

    def counted(name, part, **options):
        hits.append(len(part) * options["limit"])
        return search(name, part, **options)

    monkeypatch.setattr(server, "MOST_ANSWER_HITS", 16)
    monkeypatch.setattr(index.backend.client, "search", counted)
    assert index.search(vectors, 5, [1], []).seconds.tolist() == whole.seconds.tolist()
    assert hits == [15, 15, 5]


def test_more_bytes_than_one_request_takes(index):
    vectors = unit_vectors(520, 0, dimension=32_768)
    assert vectors.nbytes > 64 << 20
    index.add(1, 1, 0, each_second(vectors[:3]))
    index.add(2, 2, 0, each_second(vectors))
    assert index.counts() == {1: 3, 2: 520}
    asked = np.arange(520) % 3
    assert index.search(vectors[asked], 1, [1], []).seconds[:, 0].tolist() == asked.tolist()
