"""From nothing to a queue of cases in the browser. It needs the extra `service`.

It banks three drawn films, sets a policy, starts `vidmod serve`, and sends it some uploads as a
platform would. Ctrl-C stops it and deletes everything.
"""

import json
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import numpy as np
import zxingcpp
from clips import disguised, save, scene
from PIL import Image

import vidmod

TITLES = {1: "Paper Hills", 2: "The Long Meadow", 3: "Five Shapes"}


def fill_store(store: vidmod.Store, folder: Path) -> None:
    for number, title in TITLES.items():
        film = save(folder / f"film-{number}.mp4", scene(number, seconds=20))
        store.add(film, bank="studio", purpose="rights", metadata={"title": title})
    store.set_policy("scams", words="free coins", readers="codes")


def draw_uploads(folder: Path) -> list[Path]:
    code = zxingcpp.create_barcode("FREE COINS at coins.example", zxingcpp.BarcodeFormat.QRCode)
    advert = scene(9, 3)
    for frame in advert:
        frame.paste(Image.fromarray(np.array(code.to_image(3))), (260, 20))
    whole = save(folder / "whole.mp4", scene(7, 12), options={"movflags": "faststart"}).read_bytes()
    (cut := folder / "cut-short.mp4").write_bytes(whole[: len(whole) // 2])
    return [
        save(folder / "edited.mp4", disguised(scene(8, 4) + scene(2, 8, start=9)) + advert),
        save(folder / "backwards.avi", scene(3, 6, start=5)[::-1], codec="mpeg4"),
        save(folder / "lookalike.mp4", scene(2, 6, start=60)),  # which is no copy
        cut,
    ]


def command(store: Path, *arguments: str) -> list[str | Path]:
    return [Path(sysconfig.get_path("scripts"), "vidmod"), "--store", store, *arguments]


def add_token(store: Path, name: str, role: str) -> str:
    adding = command(store, "token", "add", name, "--role", role)
    return subprocess.check_output(adding, text=True).strip()


@contextmanager
def service(store: Path, log: Path) -> Iterator[str]:
    """Run `vidmod serve` on a free port of this machine, and give its address."""
    serving = command(store, "serve", "--port", "0", "--jobs", "1")
    with log.open("w") as lines, subprocess.Popen(serving, stderr=lines) as process:
        try:
            while not (found := [n for n in log.read_text().splitlines() if '"url"' in n]):
                if process.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.2)
            yield json.loads(found[0])["url"]
        finally:
            process.terminate()


def submit(url: str, token: str, upload: Path) -> str:
    """Send an upload and wait for its verdict. Returns its status."""
    with httpx2.Client(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as client:
        files, fields = {"file": (upload.name, upload.read_bytes())}, {"uploader": "user-17"}
        reply = client.post(f"{url}/v1/checks", files=files, data=fields, timeout=60)
        while (check := reply.raise_for_status().json())["state"] != "done":
            time.sleep(0.2)
            reply = client.get(f"{url}/v1/checks/{check['id']}", timeout=60)
    return str(check["verdict"]["status"])


@contextmanager
def demo(folder: Path) -> Iterator[tuple[str, str]]:
    """Gives the address of a service with cases to review, and an admin's token."""
    print("Banking three films. The first run downloads CLIP (600 MB).")
    with vidmod.open(folder / "store") as store:
        fill_store(store, folder)
    platform = add_token(store.path, "platform", "submit")
    with service(store.path, folder / "service.log") as url:
        for upload in draw_uploads(folder):
            print(f"{upload.name}: {submit(url, platform, upload)}")
        yield url, add_token(store.path, "demo", "admin")


def main() -> None:
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory() as name,
        demo(Path(name)) as (url, token),
    ):
        print(f"\nOpen {url} and sign in with this token:\n\n  {token}\n")
        print("Press N there for the first case, and ? for the other keys. Ctrl-C here stops it.")
        while True:
            time.sleep(60)


if __name__ == "__main__":
    main()
