"""Several processes and threads on one embedded store, and stores that cannot be written."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import AS_ORDINARY_USER, VIDMOD, cli, flags, toy_with

import vidmod

SERVICE = """
import sys, vidmod
store = vidmod.open(sys.argv[1])
for line in sys.stdin:
    try:
        print(*sorted(match.item for match in store.check(line.strip()).matches), flush=True)
    except vidmod.VidmodError as error:
        print(repr(error), flush=True)
"""


@pytest.fixture
def service():
    """Starts a process that keeps a store open, and gives a function that has it check a file."""
    started = []

    def start(path, *prefix):
        command = [*prefix, sys.executable, "-c", SERVICE, path]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        started.append(process)

        def check(file):
            print(file, file=process.stdin, flush=True)
            return process.stdout.readline().split()

        return process, check

    yield start
    for process in started:
        process.communicate()


def test_service_sees_each_change_that_an_operator_makes(store, films, tmp_path, service):
    process, check = service(store.path)
    assert check(films / "1.mp4") == ["1.mp4"]
    assert cli(store.path, "add", films / "3.mp4").exit_code == 0
    assert check(films / "3.mp4") == ["3.mp4"]
    assert cli(store.path, "export", tmp_path / "bank.zip").exit_code == 0
    assert cli(store.path, "remove", "1.mp4").exit_code == 0
    assert check(films / "1.mp4") == []
    store.reindex(deployment=toy_with(tmp_path, ('"thumbnail"', '"thumbnail"\nside = 8')))
    assert check(films / "3.mp4") == ["3.mp4"]
    assert len(list((store.path / "indexes").iterdir())) == 1

    # The service owned the indexes. This process takes them over, and then serves another.
    process.send_signal(signal.SIGKILL)
    assert store.check(films / "2.mp4").status == "match"
    _, check = service(store.path)
    assert check(films / "2.mp4") == ["2.mp4"]
    store.close()
    assert check(films / "3.mp4") == ["3.mp4"]


def test_store_with_a_long_path_is_shared_too(store, films, tmp_path):
    (deep := tmp_path / ("a" * 120)).mkdir()
    with vidmod.open(shutil.move(store.path, deep)) as one, vidmod.open(one.path) as other:
        assert one.check(films / "1.mp4").status == other.check(films / "1.mp4").status == "match"


def test_check_goes_on_while_a_write_is_under_way(store, films):
    store.ready()
    with store._engine.editing() as catalog, ThreadPoolExecutor(1) as pool:
        catalog.remove(catalog.get("default", "1.mp4"))
        assert pool.submit(store.check, films / "1.mp4").result(60).status == "match"
    assert store.check(films / "1.mp4").status == "clear"


@pytest.mark.parametrize(("name", "most_at_once"), [("cautious", 1), ("sociable", 2)])
def test_only_thread_safe_components_run_at_once(tmp_path, films, name, most_at_once):
    with vidmod.open(tmp_path / "store") as store, ThreadPoolExecutor(2) as pool:
        store.init(deployment=toy_with(tmp_path, ("thumbnail", name)))
        store.add(films / "1.mp4")
        pipeline = store._engine.pipeline()
        encoder = pipeline._component(pipeline.plan.stages["look"].part)
        encoder.meeting = threading.Barrier(2, timeout=30 if most_at_once == 2 else 1)
        verdicts = list(pool.map(store.check, [films / "1.mp4"] * 2))
    assert [verdict.status for verdict in verdicts] == ["match"] * 2
    assert encoder.have_met == (most_at_once == 2)


def test_backup_of_a_store_in_use_restores_whole(store, films, tmp_path):
    store.exclude("1.mp4", 0, 8)
    store.set_bank("default", thumbnails=True)
    store.add((films / "3.mp4").read_bytes(), id="3.mp4", metadata={"case": 7})
    before = store.items(), store.banks()
    with store._engine.editing() as catalog:
        catalog.remove(catalog.get("default", "2.mp4"))
        assert cli(store.path, "backup", tmp_path / "backup").exit_code == 0
    assert "new or empty folder" in cli(store.path, "backup", tmp_path / "backup").stderr
    store.close()
    shutil.rmtree(store.path)
    with vidmod.open(shutil.move(tmp_path / "backup", store.path)) as restored:
        assert (restored.items(), restored.banks()) == before
        assert flags(restored.check(films / "1.mp4")) == [
            ("1.mp4", 0, 8, False),
            ("1.mp4", 8, 20, True),
        ]
        with restored.report(tmp_path / "report.html") as report:
            report.add(restored.check(films / "3.mp4"))
        assert restored.info().problems == []
    assert "Item at" in (tmp_path / "report.html").read_text()


def test_read_only_store_answers_and_follows_its_writer(store, films, service, read_only):
    read_only(store.path)
    _, check = service(store.path, *AS_ORDINARY_USER)
    assert check(films / "1.mp4") == ["1.mp4"]

    def run(*arguments):
        command = [*AS_ORDINARY_USER, *VIDMOD, "--store", store.path, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    assert "2.mp4" in run("search", "--video", films / "2.mp4", "--top", "1").stdout
    assert "is read-only" in run("add", films / "3.mp4").stderr
    if os.geteuid() == 0:  # Root can still write, as the owner of a volume can.
        store.add(films / "3.mp4")
        assert check(films / "3.mp4") == ["3.mp4"]
        store.remove("1.mp4")
        store.close()
        assert check(films / "1.mp4") == []


def test_workers_end_with_their_parent_and_finished_verdicts_are_kept(store, films, tmp_path):
    """The first upload is a pipe that never opens, so every other verdict waits behind it."""
    import psutil

    os.mkfifo(stuck := tmp_path / "stuck.mp4")
    journal = tmp_path / "done.jsonl"
    arguments = ["check", stuck, films, "--jobs", "2", "--resume", journal]
    with subprocess.Popen([*VIDMOD, "--store", store.path, *arguments]) as parent:
        for _ in range(1200):
            if journal.exists() and journal.read_text().count("\n") == 3:
                break
            time.sleep(0.1)
        workers = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert journal.read_text().count("\n") == 3

    def is_running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(200):
        if not (alive := list(filter(is_running, workers))):
            break
        time.sleep(0.1)
    assert (len(workers) >= 2, alive) == (True, [])


FORKING = """
import multiprocessing, sys, vidmod
path, film = sys.argv[1:]
(parents := vidmod.open(path)).ready()
fork = multiprocessing.get_context("fork")
has_opened, may_add = fork.Event(), fork.Event()

def child():
    with vidmod.open(path) as own:
        own.items()
        has_opened.set()
        may_add.wait()
        own.add(film)

(process := fork.Process(target=child)).start()
has_opened.wait()
parents.close()
may_add.set()
process.join()
sys.exit(process.exitcode)
"""


def test_forked_childs_add_outlives_its_parents_close(store, films):
    subprocess.run([sys.executable, "-c", FORKING, store.path, films / "3.mp4"], check=True)
    assert store.check(films / "3.mp4").status == "match"


def test_deadline_holds_while_the_owner_of_the_indexes_is_suspended(store, films, service):
    owner, check = service(store.path)
    check(films / "1.mp4")
    owner.send_signal(signal.SIGSTOP)
    try:
        verdict = store.check(films / "1.mp4", deadline_seconds=0.2)
    finally:
        owner.send_signal(signal.SIGCONT)
    assert (verdict.status, "deadline" in verdict.error) == ("error", True)
