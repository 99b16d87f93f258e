import shutil

import pytest
from clips import save, scene
from helpers import TOY, cli, json_lines
from PIL import Image

from vidmod import QueryError
from vidmod.evaluation.copies import compare
from vidmod.evaluation.metrics import CopiedSegment, pair_curve, segment_curve
from vidmod.tables.reader import read_table

HEADER = "query_id,ref_id,query_start,query_end,ref_start,ref_end\n"


def segment(query, score=1.0, span=(0, 10), ref_span=None):
    return CopiedSegment((query, "r"), span, ref_span or span, score, flagged=score >= 0.5)


def test_pair_uap_of_right_wrong_right():
    found = [segment("a", 0.9), segment("x", 0.8), segment("b", 0.7), segment("a", 0.1)]
    assert pair_curve([segment("a"), segment("b")], found).area == pytest.approx(0.8333, abs=1e-4)


def test_ties_are_taken_together():
    for curve in (pair_curve, segment_curve):
        assert curve([segment("a")], [segment("a"), segment("x")]).area == pytest.approx(0.5)


def test_segment_uap():
    def area(*found):
        return segment_curve([segment("a")], found).area

    assert area(segment("a", span=(0, 5))) == pytest.approx(0.5)
    assert area(segment("a", 0.9, (0, 6)), segment("a", 0.8, (4, 10))) == pytest.approx(1)
    assert area(segment("a", ref_span=(20, 30))) == area() == 0


def test_threshold_for_a_false_flag_rate():
    found = [
        segment("a", 0.9),
        segment("x", 0.8),
        segment("b", 0.4),
        segment("y", 0.3),
        segment("z", 0.95),
    ]
    figures = compare([segment("a"), segment("b")], found, {("z", "r")}, 10, 0.1, {}).figures
    assert (figures.recall, figures.false_flags, figures.ignored_flagged) == (0.5, 1, 1)
    assert (figures.threshold_for_rate, figures.recall_at_rate) == (0.300001, 1)


@pytest.mark.parametrize(
    "text",
    [
        "id,start\na b,1.5\n",
        "```csv\nid,start\na b,1.5\n```\n",
        "id,start\na b,\uff11\uff0e\uff15\n",
        "\ufeffID; Start\r\n a b ;1,5\r\n;\r\n",
        'Exported list\n\nstart\tnote\tid\t\n1.50\t"x\ty"\ta b\t\n',
    ],
)
def test_tables_are_read_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    (row,) = read_table(tmp_path / "t.csv", ["id", "start"])
    assert (row.cells["id"], row.number("start")) == ("a b", 1.5)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"id,start\na,1,5\n", "line 2 has too many cells"),
        (b"id;start\na;1,500\n", 'line 2: start "1,500" is ambiguous'),
        (b"id,start\n\na,soon\n", 'line 3: start is "soon"'),
        (b"id,start\na,\n", "line 2 has no start"),
        (b'id,start\na,1\n"b,2\nc,3\n', "line 3 opens a quote"),
        (b"id\na\n", "needs a header line with these columns, once each: id, start"),
        (b"id,start\na,1_5\n", 'line 2: start is "1_5"'),
        (b"id,start\na\0,1\n", "has NUL characters"),
        (b"\n", "is empty"),
        ("id,start\n".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_doubtful_tables_name_the_line_and_the_cause(tmp_path, data, message):
    (tmp_path / "t.csv").write_bytes(data)
    with pytest.raises(QueryError, match=message):
        [row.number("start") for row in read_table(tmp_path / "t.csv", ["id", "start"])]


def test_evaluate_command(tmp_path, films, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "q/copy.mp4", scene(8, 4) + scene(2, 10, start=6))
    save(tmp_path / "q/missed.mp4", scene(9, 4))
    shutil.copy(films / "3.mp4", "q/ignored.mp4")
    (tmp_path / "truth.csv").write_text(HEADER + "copy,2,4,14,6,16\nq/missed.mp4,1.mp4,0,4,0,4\n")
    (tmp_path / "ignore.csv").write_text("query_id,ref_id\nignored,3\n")
    command = "evaluate", films, "q", "truth.csv", "--deployment", TOY, "--ignore", "ignore.csv"
    (figures,) = json_lines(cli("unused", *command, "--plot", "pr.png", "--json"))
    assert (figures["pair_uap"], figures["recall"], figures["false_flags"]) == (0.5, 0.5, 0)
    assert figures["segment_uap"] == pytest.approx(10 / 14, abs=0.06)
    assert figures["ignored_flagged"] == 1
    assert Image.open("pr.png").format == "PNG"

    (tmp_path / "truth.csv").write_text(HEADER + "cpy,2,4,14,6,16\n")
    assert 'line 2: query_id "cpy" is not in its folder' in cli("unused", *command).stderr
