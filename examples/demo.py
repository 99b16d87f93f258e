"""Bank three films, hide a piece of one in an upload, and find it with the default deployment."""

import tempfile
from pathlib import Path

from clips import disguised, save, scene

import vidmod


def main() -> None:
    with tempfile.TemporaryDirectory() as name, vidmod.open(Path(name, "store")) as store:
        folder = Path(name)
        print("Banking three films. The first run downloads CLIP (600 MB).")
        for number in (1, 2, 3):
            store.add(save(folder / f"film-{number}.mp4", scene(number, seconds=20)))

        print("edited.mp4 hides 9-17 s of film-2.mp4 at 4-12 s: cropped, mirrored and captioned.")
        print("lookalike.mp4 shows the scene of film-2.mp4 a minute later, which is no copy.\n")
        uploads = {
            "edited.mp4": disguised(scene(8, 4) + scene(2, 8, start=9) + scene(9, 3)),
            "lookalike.mp4": scene(2, 10, start=60),
        }
        for upload, frames in uploads.items():
            verdict = store.check(save(folder / upload, frames))
            print(f"{upload}: {verdict.status}", verdict.error or "")
            for match in verdict.matches:
                print(
                    f"  {match.query_start:.1f}-{match.query_end:.1f} s copies {match.item} "
                    f"{match.item_start:.1f}-{match.item_end:.1f} s (score {match.score:.2f})"
                )


if __name__ == "__main__":
    main()
