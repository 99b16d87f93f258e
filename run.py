"""Set up .venv on first use, then run the demo, the tests, the linters or MkDocs in it.

python3.11 run.py demo
python3.11 run.py test [pytest's arguments]
python3.11 run.py lint
python3.11 run.py docs
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
TASKS = {
    "demo": [["python", "examples/demo.py"]],
    "test": [["python", "-m", "pytest"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    "docs": [["python", "tools/reference.py"], ["mkdocs", "build"]],
}


def call(program: str, *arguments: str) -> None:
    if status := subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT):
        sys.exit(status)


def set_up() -> None:
    wanted, installed = (ROOT / "pyproject.toml").read_bytes(), ENVIRONMENT / "installed.toml"
    if installed.exists() and installed.read_bytes() == wanted:
        return
    print("Installing vidmod into .venv; this takes a few minutes, once.", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    # These two must be a matching pair, which pip does not find quickly by itself.
    call("python", "-m", "pip", "install", "--quiet", "torch==2.14.1", "torchvision==0.29.1")
    call("python", "-m", "pip", "install", "--quiet", "--editable", ".[dev]")
    installed.write_bytes(wanted)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    set_up()
    for command in TASKS[sys.argv[1]]:
        call(*command, *sys.argv[2:])
