"""When nothing was compared, or only a part, the answer is never "clear"."""

import time
from datetime import UTC, datetime

import numpy as np
import pytest
from clips import save, scene
from helpers import cli, each_second, flags, json_lines, toy_with

import vidmod
from vidmod.matching.findings import Finding
from vidmod.matching.judging import Gate, judge
from vidmod.storage.catalog import StoredItem
from vidmod.storage.chunks import pack, unpack
from vidmod_core import Segment

GATED = (
    "[indexes.fastscan]",
    '[encoders.edited]\nuse = "unedited"\n[signals.edited]\ninput = "edited"\ngate = 0.5\n'
    "[indexes.fastscan]",
)


def test_disabled_items_are_nothing_to_compare_with(store, films, tmp_path):
    store.add(films / "3.mp4", bank="other")
    store.disable("3.mp4", bank="other")
    with pytest.raises(vidmod.StoreError, match='every item of bank "other" is disabled'):
        store.check(films / "3.mp4", banks=["default", "other"])
    assert store.export_bank(tmp_path / "other.zip", bank="other") == 1
    store.disable("1.mp4")
    assert store.check(films / "1.mp4").status == "clear"
    store.disable("2.mp4")
    result = cli(store.path, "check", films / "1.mp4")
    assert (result.exit_code, "is disabled" in result.stderr) == (2, True)
    store.add(films / "3.mp4", bank="ok", purpose="allowlist")
    with pytest.raises(vidmod.StoreError, match="blocklists and rights catalogues is disabled"):
        store.check(films / "1.mp4")


def test_gate_lets_an_exact_copy_through(films, tmp_path):
    with vidmod.open(tmp_path / "store") as store:
        store.init(deployment=toy_with(tmp_path, GATED))
        store.add(films / "1.mp4")
        verdict = store.check(save(tmp_path / "up.mp4", scene(1, 6)))
    assert (verdict.status, verdict.signals) == ("match", {"edited": 0})


@pytest.mark.parametrize(
    ("score", "sha256", "flagged"), [(0.6, "b", False), (0.6, "a", True), (0.8, "b", True)]
)
def test_gate_holds_back_only_a_doubtful_match(score, sha256, flagged):
    stored = StoredItem(vidmod.Item(bank="b", item="i", seconds=9), "a")
    segment = Segment(score=score, query_start=0, query_end=9, item_start=0, item_end=9)
    found = [Finding(stored, segment, "copies", 0.5)]
    (match,) = judge(found, {0: vidmod.Bank(name="b")}, gate=Gate("edited", sha256))
    assert (match.flagged, match.suppressed is None) == (flagged, flagged)


def test_deadline_is_an_error_that_keeps_the_matches_so_far(store, films, monkeypatch):
    clock, late = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 1000 * len(late))
    verdict = store.check(films / "1.mp4", deadline_seconds=500, progress=late.append)
    assert (verdict.status, flags(verdict)) == ("error", [("1.mp4", 0, 8, True)])
    assert "deadline of 500 s" in verdict.error
    assert store.check(films / "1.mp4", deadline_seconds=500).status == "match"
    (line,) = json_lines(cli(store.path, "check", films / "3.mp4", "--json", "--deadline", "1e-9"))
    assert line["status"] == "error"
    with pytest.raises(vidmod.QueryError, match="over 0"):
        store.check(films / "1.mp4", deadline_seconds=float("nan"))


def test_min_similarity_of_zero_is_a_floor(films, tmp_path):
    """The toy vector of a negative points the other way, and any similarity passes this matcher."""
    scene(1, 1)[0].point(lambda level: 255 - 0.9 * level).save(tmp_path / "negative.png")
    scene(1, 1)[0].save(tmp_path / "plain.png")
    hits = []
    for floor in ("", "\nmin_similarity = 0"):
        changes = [
            ('use = "cosine"', 'use = "cosine"\nfloor = -1'),
            ('matcher = "cosine"', f'matcher = "cosine"{floor}'),
        ]
        with vidmod.open(tmp_path / f"store{len(floor)}") as store:
            store.init(deployment=toy_with(tmp_path, *changes))
            store.add(tmp_path / "plain.png")
            hits.append(len(store.search(image=tmp_path / "negative.png")))
    assert hits == [1, 0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_packed_floats_are_stored_exactly(dtype):
    rows = each_second(np.array([[3601.3, 70000]], dtype))
    assert unpack(pack(rows, "packed"), "").vectors.tolist() == rows.vectors.tolist()


def test_motion_is_the_same_wherever_windows_are_cut(films, tmp_path):
    with vidmod.open(tmp_path / "store") as store:
        store.init()
        pipeline = store._engine.pipeline()
        stream, made = pipeline.plan.streams["motion"], []
        for seconds in (3, 48):
            with (films / "1.mp4").open("rb") as file:
                windows = pipeline.decoder.decode(file, pipeline.samplings([stream]), seconds)
                steps = pipeline.run(windows, [stream])
                made.append(np.concatenate([step.rows[stream].vectors for step in steps]))
    assert np.array_equal(*made)


def test_item_is_stamped_when_it_is_committed(empty_store, films):
    read = []
    (added,) = empty_store.add_many(
        films / "1.mp4", progress=lambda _: read.append(datetime.now(UTC))
    )
    assert read[-1] <= added.added == empty_store.item("1.mp4").added


def test_missing_model_is_a_problem_before_any_file_comes(real_store, tmp_path, monkeypatch):
    monkeypatch.setenv("VIDMOD_MODELS", str(tmp_path))
    with vidmod.open(real_store.path) as store:
        store.ready("check")  # Its models ship with vidmod.
        for question in ("image", "text"):
            with pytest.raises(vidmod.ModelError, match="vidmod models"):
                store.ready(question)
        (problem,) = store.info().problems
    assert "vidmod models" in problem


def test_refusal_names_the_old_model_and_the_new(store, films, tmp_path):
    store.export_bank(tmp_path / "bank.zip")
    changed = toy_with(tmp_path, ('"thumbnail"', '"thumbnail"\nside = 8'))
    with vidmod.open(tmp_path / "other") as other:
        other.init(deployment=changed)
        with pytest.raises(vidmod.DeploymentError, match=r'"look" was side = 12.* is side = 8'):
            other.import_bank(tmp_path / "bank.zip")
    changed.replace(store.path / "deployment.toml")
    with pytest.raises(vidmod.DeploymentError, match=r'"look" was side = 12.* is side = 8'):
        vidmod.open(store.path).check(films / "1.mp4")


def test_report_shows_no_pictures_of_what_has_replaced_an_item(store, films, tmp_path):
    verdict = store.check(films / "1.mp4")
    store.add(films / "3.mp4", id="1.mp4", replace=True)
    with store.report(tmp_path / "report.html") as report:
        report.add(verdict, films / "2.mp4")
    page = (tmp_path / "report.html").read_text()
    assert "data:image" not in page
    assert "has been replaced since the check" in page
    assert "has changed since it was checked" in page
