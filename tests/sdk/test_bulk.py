"""Several processes on one machine."""

import shutil

import pytest
from clips import save, scene
from helpers import cli, json_lines, timeless, toy_with

import vidmod
from vidmod.workers import dispatch


@pytest.fixture
def uploads(tmp_path, films):
    folder = shutil.copytree(films, tmp_path / "up")
    save(folder / "4.mp4", scene(8, 3) + scene(2, 9, start=5))
    (folder / "5.mp4").write_text("not a video")
    return folder


def test_workers_give_the_same_results_though_one_is_killed(uploads, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_FOLDER", str(tmp_path))
    deployment, results = toy_with(tmp_path, ("thumbnail", "mortal")), []
    for jobs in (1, 2):
        (tmp_path / "built").write_text("")
        with vidmod.open(tmp_path / f"store{jobs}") as store:
            store.init(deployment=deployment)
            (tmp_path / "doom").touch() if jobs > 1 else None
            added = store.add_many(uploads, jobs=jobs)
            built = (tmp_path / "built").read_text().split()
            verdicts = list(store.check_many(uploads, jobs=jobs, include_weak=True))
            results.append(timeless(added + verdicts))
    assert results[0] == results[1]
    assert [verdict.status for verdict in verdicts] == ["match"] * 4 + ["error"]
    assert not (tmp_path / "doom").exists()
    assert len(built) == len(set(built)) <= 3


def test_rerun_skips_what_is_done_until_something_changes(store, uploads, tmp_path, monkeypatch):
    checked, run_tasks = [], dispatch.run

    def noting(tasks, *others):
        checked.extend(task.path.name for task in tasks)
        return run_tasks(tasks, *others)

    monkeypatch.setattr(dispatch, "run", noting)

    def run():
        checked.clear()
        result = cli(store.path, "check", uploads, "--json", "--resume", tmp_path / "done.jsonl")
        return result.exit_code, [v for v in json_lines(result) if v["status"] != "error"]

    first = run()
    with (tmp_path / "done.jsonl").open("a") as file:
        file.write('{"done": "torn')
    assert (run(), checked) == (first, ["5.mp4"])
    shutil.copy(uploads / "1.mp4", uploads / "3.mp4")
    assert (run() != first, checked) == (True, ["3.mp4", "5.mp4"])
    store.disable("1.mp4")
    run()
    assert len(checked) == 5
