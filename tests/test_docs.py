"""The README and the guides run as they are written, and the site builds."""

import inspect
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from api_reference import PLUGIN_PAGE, SDK_PAGE, api_pages
from clips import disguised, save, scene
from reference import pages
from snippets import BLOCK, run_page
from sounds import save_sound, save_video, tune

import vidmod
import vidmod_core

ROOT = Path(__file__).parents[1]
# test_installed.py, servers/ and service/ run these.
RUN_ELSEWHERE = {"plugin-tutorial.md", "cluster.md", "service.md"}
ONLY_SIGNATURES = {SDK_PAGE, PLUGIN_PAGE}
RUN_BY_CI = "python3.11 run.py", "source .venv"
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if page.name not in RUN_ELSEWHERE | ONLY_SIGNATURES
    and {language for language, _, _ in BLOCK.findall(page.read_text())} - {"text", "json"}
]


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    folder = tmp_path_factory.mktemp("media")
    for name in ("film.mp4", "known/film.mp4"):
        save(folder / name, scene(1, 10))
    for name in ("upload.mp4", "uploads/upload.mp4", "recording.ts"):
        save(folder / name, scene(8, 2) + scene(1, 7, start=2))
    return folder


def add_studio(folder):
    for number in (1, 2, 3, 4):
        save(folder / f"episodes/{number}.mp4", scene(9, 5) * (number < 4) + scene(20 + number, 14))
    save(folder / "trailer.mp4", trailer := scene(21, 5, start=1))
    save(folder / "uploads/trailer.mp4", trailer)
    save(folder / "uploads/both.mp4", trailer + scene(22, 6, start=7))
    save(folder / "uploads/intro.mp4", scene(9, 5) + scene(7, 2))
    save(folder / "uploads/leak.mp4", disguised(scene(24, 7, start=3)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page_runs(page, media, tmp_path):
    folder = shutil.copytree(media, tmp_path / "work")
    if page.stem == "rights-catalogue":
        add_studio(folder)
    if page.stem == "sound":
        save_sound(folder / "song.mp3", tune(1, 20))
        save_video(folder / "dance.mp4", scene(5, 10), tune(1, 10, start=4, tempo=1.1, pitch=1.1))
    for seed, name in enumerate(("toys/a.png", "reported/b.png") * (page.stem == "policies")):
        (folder / name).parent.mkdir()
        scene(30 + seed, 1)[0].save(folder / name)
    for seed in range(40, 50) if page.stem == "training" else ():
        save(folder / f"footage/{seed}.mp4", scene(seed, 3)[::4], fps=4)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    said = run_page(page, folder, os.environ | {"PATH": path}, RUN_BY_CI)

    wanted = {"README": "1 matched", "live-streams": "cut the stream: film.mp4"}
    wanted |= {"sound": "sound, tempo +10%, pitch +10%", "policies": "files that break it flagged"}
    assert wanted.get(page.stem, "") in said
    assert said.count("1 matched") == 2 or page.stem != "sharing"
    if page.stem == "rights-catalogue":
        assert said.count("vidmod exclude --bank studio") == 3
        assert "1 matched, 4 clear, 0 could not be checked" in said
        (_, flagged) = (folder / "flagged.csv").read_text().splitlines()
        assert flagged.startswith("uploads/both.mp4,ep2,")
        report = (folder / "evidence.html").read_text()
        assert all(part in report for part in ("The Return", "excluded: intro", "allowed by"))
        assert "leak.mp4" in (folder / "rescan.html").read_text()


def test_ci_runs_the_readmes_own_commands():
    lines = (ROOT / "README.md").read_text().splitlines()
    commands = [line.partition("#")[0].strip() for line in lines if line.startswith(RUN_BY_CI[0])]
    assert commands
    assert all(command in (ROOT / ".ci/run").read_text() for command in commands)


def test_generated_pages_are_current():
    stale = [path.name for path, text in pages().items() if path.read_text("utf-8") != text]
    assert stale == [], "run `python3.11 run.py docs`"


def test_api_pages_describe_every_public_name():
    text = api_pages()
    for package, page in ((vidmod, SDK_PAGE), (vidmod_core, PLUGIN_PAGE)):
        for name in package.__all__:
            assert f"\n### `{package.__name__}.{name}`\n" in text[page]
    for name, method in inspect.getmembers(vidmod.Store, inspect.isfunction):
        if not name.startswith("_"):
            section = text[SDK_PAGE].split(f"#### `Store.{name}`")[1].split("<a id=")[0]
            assert inspect.getdoc(method).splitlines()[0] in section
            parameters = list(inspect.signature(method).parameters)[1:]
            assert all(f"{parameter}: " in section for parameter in parameters)


def test_site_builds_strictly(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", tmp_path], cwd=ROOT, check=True)
    assert 'id="vidmod.Store.check"' in (tmp_path / "reference/api.html").read_text()
