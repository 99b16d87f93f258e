import shutil
from datetime import UTC, datetime

import pytest
from clips import disguised, save, scene
from helpers import TOY, cli, json_lines, spans

import vidmod


def test_new_item_is_found_in_the_library_with_every_file_gone(films, tmp_path):
    media = tmp_path / "media"
    save(media / "old/edited.mp4", disguised(scene(8, 4) + scene(2, 8, start=9) + scene(9, 3)))
    save(media / "old/lookalike.mp4", scene(2, 10, start=60))
    with vidmod.open(tmp_path / "store") as store:
        store.add_many(media / "old", bank="uploads", purpose="library")
        store.add(shutil.copy(films / "2.mp4", media), bank="studio", metadata={"owner": "me"})
        shutil.rmtree(media)
        (verdict,) = store.rescan("2.mp4", bank="studio")
    (match,) = verdict.matches
    assert (verdict.query_bank, verdict.query, verdict.status) == ("uploads", "edited.mp4", "match")
    assert (match.bank, match.item, match.metadata) == ("studio", "2.mp4", {"owner": "me"})
    assert spans(match) == pytest.approx((4, 12, 9, 17), abs=1)


def test_exceptions_and_dates_apply(store, tmp_path):
    upload = save(tmp_path / "up.mp4", scene(1, 7, start=2) + scene(2, 8))
    store.add(upload, bank="uploads", purpose="library")
    store.add(save(tmp_path / "t.mp4", scene(1, 7, start=2)), bank="promo", purpose="allowlist")
    (verdict,) = store.rescan()
    assert {(m.item, m.flagged) for m in verdict.matches} == {("1.mp4", False), ("2.mp4", True)}
    assert store.rescan(since=datetime.now(UTC)) == []
    store.exclude("2.mp4", 0)
    store.close()
    result = cli(store.path, "rescan", "--json", "--report", tmp_path / "r.html")
    assert (result.exit_code, json_lines(result)[0]["status"]) == (0, "clear")
    assert (tmp_path / "r.html").read_text().count("Upload at") >= 6


def test_stored_matcher_serves_rescan_where_the_matcher_needs_a_file(films, tmp_path):
    def deployment(**lane):
        # `asked` is not stored, so only a file can be a query for `hough`.
        return {
            "extends": TOY,
            "encoders": {"asked": {"use": "thumbnail"}, "own": {"use": "thumbnail", "side": 12}},
            "matchers": {
                "hough": {"query": "asked"},
                "stored": {"use": "hough", "input": "own", "floor": 0.6},
            },
            "lanes": {"copies": lane},
        }

    with pytest.raises(vidmod.DeploymentError, match="cannot compare two stored items"):
        vidmod.validate(deployment(stored_matcher="hough"))
    upload = save(tmp_path / "up.mp4", scene(1, 7, start=2))
    with vidmod.open(tmp_path / "store") as store:
        store.init(deployment=deployment())
        store.add(films / "1.mp4")
        store.add(upload, bank="uploads", purpose="library")
        with pytest.raises(vidmod.DeploymentError, match="`stored_matcher`"):
            store.rescan()
        store.reindex(deployment=deployment(stored_matcher="stored"))
        (verdict,) = store.rescan()
        assert (verdict.query, verdict.matches[0].item) == ("up.mp4", "1.mp4")
        assert store.check(upload).status == "match"


def test_no_library_is_an_error(store):
    with pytest.raises(vidmod.StoreError, match="no library"):
        store.rescan("1.mp4")
