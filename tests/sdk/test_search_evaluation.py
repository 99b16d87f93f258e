import shutil

import pytest
from clips import save, scene
from helpers import TOY, cli, json_lines

from vidmod import Hit, QueryError
from vidmod.evaluation.search import LabelledQuery, figures_of
from vidmod.media.walk import Entry
from vidmod.tables.captions import read_captions


def hit(item, start=0, end=4):
    return Hit(bank="default", item=item, score=0, start=start, end=end)


def test_figures():
    tasks = [LabelledQuery(name, name, {"a": [(0, 4)], "b": [(8, 9)]}) for name in "1234"]
    found = [[hit("a", 1, 5), hit("x"), hit("b")], [hit("b")], [hit("x"), hit("a")], []]
    assert figures_of(tasks, found, 5) == pytest.approx(
        {
            "queries": 4,
            "r@1": 0.5,
            "r@5": 0.75,
            "map@5": (5 / 6 + 1 + 1 / 2) / 4,
            "moment@1": 0.25,
            "overlap@1": 0.15,
        },
        abs=1e-6,
    )


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("1.mp4", "1.mp4"),
        ("videos/1.mp4", "1.mp4"),
        ("run/1", "run/1.mp4"),
        (r"C:\data\videos\run\1.mp4", "run/1.mp4"),
        ("caf\u00e9.mp4", "run/cafe\u0301.mp4"),
        ("2.mp4", "fits videos/run/2.mp4 and videos/wave/2.mp4"),
        ("wave/café.mp4", "not in its folder"),
        ("jump/1.mp4", "not in its folder"),
        ("1.mkv", "not in its folder"),
    ],
)
def test_a_row_names_one_video_or_is_refused(name, found, tmp_path):
    ids = ["1.mp4", "run/1.mp4", "run/2.mp4", "wave/2.mp4", "run/cafe\u0301.mp4"]
    entries = [Entry(tmp_path.relative_to(tmp_path) / "videos" / id, id) for id in ids]
    (tmp_path / "c.csv").write_text(f'\ufeffVideo;Caption\r\n{name};"a;\r\nb"\r\n', "utf-8")
    if found in ids:
        (caption,) = read_captions(tmp_path / "c.csv", entries)
        assert (caption.file.as_posix(), caption.text) == (f"videos/{found}", "a; b")
    else:
        with pytest.raises(QueryError, match=found):
            read_captions(tmp_path / "c.csv", entries)


def test_classes_by_folder(tmp_path, films, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in (1, 2):
        for start in (0, 30):
            save(tmp_path / f"items/scene{seed}/{start}.mp4", scene(seed, 2, start))
    save(tmp_path / "asked/Scene1/right.mp4", scene(1, 2, 60))
    shutil.copy(films / "1.mp4", save(tmp_path / "asked/scene2/wrong.mp4", scene(1, 1)))
    command = "evaluate", "items", "--deployment", TOY, "--json", "--top", 2, "--video"
    assert json_lines(cli("-", *command, "asked")) == [
        {"queries": 2, "r@1": 0.5, "r@2": 0.5, "map@2": 0.5}
    ]

    (tmp_path / "items/scene2/30.mp4").rename(tmp_path / "items/scene1/stray.mp4")
    assert json_lines(cli("-", *command, "items"))[0]["r@1"] == 0.5  # not counting themselves

    (tmp_path / "asked/Scene1/broken.mp4").write_text("no video")
    result = cli("-", *command, "asked")
    assert (result.exit_code, json_lines(result)[0]["queries"]) == (2, 3)
    assert "no item lies in a folder named" in cli("-", *command, films).stderr
    assert "For search, give one of" in cli("-", "evaluate", "items").stderr
    assert 'answers "text"' in cli("-", *command[:4], "--captions", "c.csv").stderr
