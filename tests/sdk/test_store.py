"""Banking, on the toy deployment: real decoding, catalog and index."""

import io
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from clips import save, scene
from helpers import TOY, toy_with

import vidmod


def matched(store, source, **options):
    return [(m.bank, m.item) for m in store.check(source, **options).matches]


def test_what_was_just_added_is_found_with_its_metadata(empty_store, films):
    added = empty_store.add(films / "1.mp4", bank="rights", metadata={"owner": "studio-7"})
    assert (added.item, added.outcome, added.seconds) == ("1.mp4", "added", 20)
    (match,) = empty_store.check(films / "1.mp4").matches
    assert (match.bank, match.metadata, match.flagged) == ("rights", {"owner": "studio-7"}, True)


def test_taken_id(store, films):
    assert store.add(films / "1.mp4").outcome == "unchanged"
    with pytest.raises(vidmod.ItemError, match=r"other content.*--replace"):
        store.add(films / "3.mp4", id="1.mp4")
    assert store.add(films / "3.mp4", id="1.mp4", replace=True).outcome == "replaced"
    assert matched(store, films / "3.mp4") == [("default", "1.mp4")]
    assert matched(store, films / "1.mp4") == []


def test_metadata_changes_only_on_request_and_outlives_a_replacement(store, films):
    with pytest.raises(vidmod.ItemError, match="other metadata"):
        store.add(films / "1.mp4", metadata={"case": 1})
    store.add(films / "1.mp4", metadata={"case": 1}, replace=True)
    store.add(films / "3.mp4", id="1.mp4", replace=True)
    assert store.items()[0].metadata == {"case": 1}


def test_failed_replacement_keeps_the_old_item(store, films):
    data = (films / "3.mp4").read_bytes()
    with pytest.raises(vidmod.MediaError, match="cut short"):
        store.add(data[: len(data) // 2], id="1.mp4", replace=True)
    assert matched(store, films / "1.mp4") == [("default", "1.mp4")]


@pytest.mark.parametrize(
    "arguments",
    [
        {"bank": " "},
        {"id": "a\0b"},
        {"metadata": {"a": object()}},
        {"metadata": {"a": "x" * 10**5}},
    ],
)
def test_bad_names_and_metadata_store_nothing(empty_store, films, arguments):
    with pytest.raises(vidmod.StoreError, match="must be"):
        empty_store.add(films / "1.mp4", **arguments)
    assert empty_store.items() == []


def test_names_stay_text(empty_store, films):
    name = "a','b\" or 1=1; -- é"
    empty_store.add(films / "1.mp4", bank=name, id=name)
    assert matched(empty_store, films / "1.mp4", banks=[name]) == [(name, name)]


def test_remove(store, films):
    store.remove("1.mp4")
    assert [item.item for item in store.items()] == ["2.mp4"]
    assert store.check(films / "1.mp4").status == "clear"
    with pytest.raises(vidmod.ItemError, match="no such item"):
        store.remove("1.mp4")


def test_banks_are_chosen_by_name(store, films):
    store.add(films / "1.mp4", bank="rights")
    assert len(matched(store, films / "1.mp4")) == 2
    assert matched(store, films / "1.mp4", banks="rights") == [("rights", "1.mp4")]
    with pytest.raises(vidmod.StoreError, match='closest: "rights"'):
        store.check(films / "1.mp4", banks=["right"])
    with pytest.raises(vidmod.StoreError, match="list of banks is empty"):
        store.check(films / "1.mp4", banks=[])


def test_missing_and_empty_stores_are_errors(tmp_path, empty_store, films):
    with pytest.raises(vidmod.StoreError, match="no store at"):
        vidmod.open(tmp_path / "typo").check(films / "1.mp4")
    assert not (tmp_path / "typo").exists()
    with pytest.raises(vidmod.StoreError, match="is empty"):
        empty_store.check(films / "1.mp4")


def test_paths_bytes_files_and_pipes_agree(store, films):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    data = (films / "2.mp4").read_bytes()
    expected = store.check(str(films / "2.mp4")).matches
    with (films / "2.mp4").open("rb") as file:
        assert all(store.check(s).matches == expected != [] for s in (data, file, Pipe(data)))
        assert not file.closed


def test_threads_share_a_store(store, films):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: store.add(films / "3.mp4", id=str(n)), range(4)))
    assert len(matched(store, films / "3.mp4")) == 4


def test_init_overwrites_nothing(store, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "deployment.toml").write_text("mine")
    with pytest.raises(vidmod.StoreError, match="holds other files"):
        vidmod.open(tmp_path / "mine").init()
    with pytest.raises(vidmod.StoreError, match="already a store"):
        store.init(deployment=TOY)
    (store.path / "catalog.sqlite").unlink()
    with pytest.raises(vidmod.StoreError, match="is missing"):
        store.init(deployment=TOY)


def test_other_space_is_refused_and_another_threshold_is_not(store, films):
    path = store.path / "deployment.toml"
    text = path.read_text()
    path.write_text(text.replace("threshold = 0.6", "threshold = 1.0"))
    with vidmod.open(store.path) as reopened:
        assert reopened.check(save(store.path.parent / "a.mp4", scene(1, 6))).status == "clear"
    path.write_text(text.replace("side = 12", "side = 8"))
    with pytest.raises(vidmod.DeploymentError, match=r"(?s)cannot be compared.*reindex"):
        vidmod.open(store.path).check(films / "1.mp4")


def test_later_format_is_refused(store):
    with sqlite3.connect(store.path / "catalog.sqlite") as sql:
        sql.execute("update settings set value = '99' where name = 'format_version'")
    with pytest.raises(vidmod.StoreError, match=r"format 99.*Upgrade"):
        vidmod.open(store.path).items()


def test_store_has_its_own_weights_and_can_move(real_store, films, tmp_path):
    real_store.close()
    moved = shutil.copytree(real_store.path, tmp_path / "moved")
    assert 'weights = "weights/descriptor-' in (moved / "deployment.toml").read_text()
    with vidmod.open(moved) as store:
        assert matched(store, films / "1.mp4") == [("default", "1.mp4")]


def test_encoder_that_gives_nonsense_is_named(tmp_path, films):
    with vidmod.open(tmp_path / "store") as store:
        store.init(deployment=toy_with(tmp_path, ("thumbnail", "broken")))
        with pytest.raises(
            vidmod.PluginError, match='"broken" of plugin "toy" gave rows that are not'
        ):
            store.add(films / "1.mp4")


def test_untrained_head_and_relative_weights_outlast_being_written(tmp_path):
    with vidmod.open(tmp_path / "store") as store:
        store.init(deployment={"extends": "svrtn", "aggregators": {"codes": {"weights": None}}})
        assert store.plan.stages["codes"].part.weights == {}
    (tmp_path / "mine.safetensors").write_bytes(b"weights")
    (tmp_path / "d.toml").write_text(
        'extends = "default"\nencoders.copy.weights = "mine.safetensors"'
    )
    weights = vidmod.validate(tmp_path / "d.toml").encoders["copy"].options["weights"]
    assert weights == str(tmp_path / "mine.safetensors")
