import csv
import os
import shutil
import subprocess
import sys

import pytest
from clips import save, scene
from helpers import TOY, VIDMOD, cli, json_lines, toy_with

import vidmod
from vidmod.matching import checking


@pytest.fixture
def uploads(tmp_path, films, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "up/deep/other.mp4", scene(7, 4))
    shutil.copy(films / "1.mp4", tmp_path / "up/renamed.txt")
    (tmp_path / "up/notes.txt").write_text("not a video")
    (tmp_path / "up/.DS_Store").write_bytes(b"\0\0\0\1Bud1")
    (tmp_path / "up/loop").symlink_to(tmp_path / "up")
    os.mkfifo(tmp_path / "up/pipe")
    return tmp_path / "up"


def test_add_list_remove(tmp_path, uploads):
    assert cli("s", "init", "--deployment", TOY).exit_code == 0
    (uploads / "empty.mp4").touch()
    result = cli("s", "add", "up", "--bank", "b")
    assert (result.exit_code, result.stdout) == (2, "b: 2 added, 1 failed\n")
    assert "up/empty.mp4: the file is empty" in result.stderr
    assert "skipped 3 files" in result.stderr
    assert cli("s", "remove", "nope", "renamed.txt", "--bank", "b").exit_code == 2
    listed = {"bank": "b", "item": "deep/other.mp4", "seconds": 4.0, "metadata": {}}
    (line,) = json_lines(cli("s", "list", "--json"))
    assert line.items() >= listed.items()
    assert "deep/other.mp4" in cli("s", "list").stdout


def test_two_files_with_one_id_do_not_replace_each_other(store, films, tmp_path):
    other = shutil.copy(films / "3.mp4", tmp_path / "1.mp4")
    result = cli(store.path, "add", films / "1.mp4", other, "--replace")
    assert result.exit_code == 2
    assert "same id" in result.stderr
    assert store.check(films / "1.mp4").status == "match"


def test_check_exit_codes_and_json(store, uploads):
    assert cli(store.path, "check", "up/deep").exit_code == 0
    assert cli(store.path, "check", "up").exit_code == 1
    result = cli(store.path, "check", "gone.mp4", "up", "--json")
    assert result.exit_code == 2
    gone, clear, copy = json_lines(result)
    assert (gone["status"], gone["matches"]) == ("error", [])
    assert (clear["query"], clear["status"], clear["error"]) == ("up/deep/other.mp4", "clear", None)
    assert copy["matches"][0].keys() >= {
        *("bank", "item", "score", "flagged"),
        *("query_start", "query_end", "item_start", "item_end"),
    }


def test_check_reads_one_upload_from_standard_input(store, films):
    data = (films / "1.mp4").read_bytes()
    command = [*VIDMOD, "--store", store.path, "check", "-", "--id", "up-1", "--json"]
    for sent, code, status in ((data, 1, "match"), (data[: len(data) // 2], 2, "error")):
        done = subprocess.run(command, input=sent, capture_output=True, check=False)
        (verdict,) = json_lines(done)
        assert (done.returncode, verdict["status"], verdict["id"]) == (code, status, "up-1")


def test_csv_has_vsc22_columns_and_no_formulas(store, uploads):
    shutil.copy(uploads / "renamed.txt", "=1+1.mp4")
    columns = ["query_id", "ref_id", "score", "query_start", "query_end", "ref_start", "ref_end"]
    for options, header in (([], columns), (["--all"], [*columns, "flagged"])):
        cli(store.path, "check", "=1+1.mp4", "--csv", "out.csv", *options)
        rows = list(csv.reader((uploads.parent / "out.csv").read_text().splitlines()))
        assert rows[0] == header
        assert rows[1][:2] == ["'=1+1.mp4", "1.mp4"]


def test_csv_never_overwrites_a_video(store, uploads):
    before = (uploads / "deep/other.mp4").read_bytes()
    assert cli(store.path, "check", "--csv", "up/deep/other.mp4", "up").exit_code == 2
    assert (uploads / "deep/other.mp4").read_bytes() == before


def test_odd_names_are_shown_as_text(store, uploads):
    shutil.copy(uploads / "renamed.txt", os.fsdecode(b"up/deep/[bold]\x1b[2J\xff.mp4"))
    assert cli(store.path, "add", "up/deep").exit_code == 0
    assert r"[bold]\x1b[2J\xff.mp4" in cli(store.path, "check", "up/deep").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "up", "--bank", "nope"], 'no bank named "nope"'),
        (["check", "void"], "holds no videos"),
        (["check", ""], "a path is empty"),
        (["check", "-", "up"], "reads one upload"),
        (["search"], "exactly one of"),
        (["search", "--image", "up/notes.txt"], "not a readable video or picture"),
        (["init"], "already a store"),
        (["init", "--preset", "defualt"], 'closest: "default"'),
        (["train", "clip", "up"], "has no trainer"),
    ],
)
def test_wrong_calls_exit_2_with_a_message(store, uploads, arguments, message):
    (uploads.parent / "void").mkdir()
    result = cli(store.path, *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert "clear" not in result.stdout


def test_missing_store_and_wrong_deployment(tmp_path, films):
    result = cli(tmp_path / "s", "check", films)
    assert (result.exit_code, result.stdout) == (2, "")
    assert (
        cli(tmp_path / "s", "init", "--deployment", toy_with(tmp_path, ("floor", "x"))).exit_code
        == 2
    )
    assert not (tmp_path / "s").exists()


def test_unexpected_exception_fails_one_file(store, uploads, monkeypatch):
    verdict = checking.Check.verdict

    def flaky(check, query, *others):
        return 1 / 0 if query.endswith("other.mp4") else verdict(check, query, *others)

    monkeypatch.setattr(checking.Check, "verdict", flaky)
    result = cli(store.path, "check", "up", "--json")
    assert result.exit_code == 2
    assert [line["status"] for line in json_lines(result)] == ["error", "match"]


def test_failed_search_query_has_an_error_and_no_hits(store, uploads):
    (uploads / "a.png").touch()
    result = cli(store.path, "search", "--video", "up", "--top", "1", "--json")
    failed, _, copy = json_lines(result)
    assert (result.exit_code, failed["hits"]) == (2, [])
    assert "empty" in failed["error"]
    assert [hit["item"] for hit in copy["hits"]] == ["1.mp4"]


@pytest.mark.parametrize("arguments", [["--help"], ["plugins"], ["plugins", "--json"], ["init"]])
def test_light_commands_import_no_model_or_codec(tmp_path, arguments):
    imported = imported_by(arguments, tmp_path)
    assert "typer" in imported
    assert not imported & {"torch", "av", "cv2", "milvus_lite", "matplotlib"}


def test_check_and_its_decoder_import_only_what_they_need(tmp_path):
    without_search = dict.fromkeys(["moments", "pictures", "screenshots", "scenes"], False)
    with vidmod.open(tmp_path / "vidmod-store") as store:
        store.init(deployment={"extends": "default", "lanes": without_search})
        store.add(save(tmp_path / "known.mp4", scene(1, 2)))
    imported = imported_by(["check", save(tmp_path / "new.mp4", scene(2, 2))], tmp_path)
    assert {"onnxruntime", "av"} <= imported
    slow = "alembic cryptography faiss grpc httpx2 huggingface_hub jinja2 loky milvus_lite onnx"
    assert not imported & {*slow.split(), "pandas", "pyarrow", "scipy", "tomlkit", "torch"}


def test_importing_vidmod_loads_nothing_until_a_name_is_used():
    program = "import sys, vidmod; assert 'numpy' not in sys.modules; from vidmod import *"
    subprocess.run([sys.executable, "-c", program], check=True)


def imported_by(arguments, folder):
    """The modules that a command imports, in any of its processes."""
    telling = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "VIDMOD_DEBUG": "1"}
    run = subprocess.run(
        [*VIDMOD, *arguments], cwd=folder, env=telling, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr[-2000:]
    return {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
