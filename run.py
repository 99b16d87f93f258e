"""Set up .venv on first use, then run the demo, the tests, the linters or MkDocs in it.

python3.11 run.py demo
python3.11 run.py test [pytest's arguments]
python3.11 run.py lint
python3.11 run.py docs
python3.11 run.py setup

The demo installs vidmod alone. The other tasks add torch and the development tools.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
# Each is a copy of pyproject.toml, written once that much of it has been installed.
FULL_RECORD, PLAIN_RECORD = ENVIRONMENT / "installed.toml", ENVIRONMENT / "installed-plain.toml"

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
MOST_TEST_WORKERS = 4  # each loads models of its own
IN_PARALLEL = [
    f"--numprocesses={min(CORES, MOST_TEST_WORKERS)}",
    "--dist=loadfile",
    "--no-loadscope-reorder",
]
TEST_VARIABLES = {
    # The workers already fill the cores, so each uses one thread.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # glibc keeps freed memory for reuse, which saves page faults.
    "MALLOC_MMAP_THRESHOLD_": "33554432",
    "MALLOC_TRIM_THRESHOLD_": "268435456",
}
TASKS: dict[str, list[list[str]]] = {
    "demo": [["python", "examples/demo.py"]],
    "test": [["python", "-m", "pytest", *IN_PARALLEL]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    "docs": [["python", "tools/reference.py"], ["mkdocs", "build"]],
    "setup": [],
}


def call(program: str, *arguments: str) -> None:
    if status := subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT):
        sys.exit(status)


def install(*requirements: str) -> None:
    # Python compiles the modules that are used as it imports them, which is far fewer.
    call("python", "-m", "pip", "install", "--quiet", "--no-compile", *requirements)


def set_up(*, is_plain: bool) -> None:
    wanted = (ROOT / "pyproject.toml").read_bytes()
    enough = [PLAIN_RECORD, FULL_RECORD] if is_plain else [FULL_RECORD]
    if any(record.exists() and record.read_bytes() == wanted for record in enough):
        return
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    if is_plain:
        print("Installing vidmod into .venv, once.", file=sys.stderr)
        install("--editable", ".")
    else:
        print("Installing torch and the development tools into .venv, once.", file=sys.stderr)
        # These two must be a matching pair, which pip does not find quickly by itself.
        install("torch==2.14.1", "torchvision==0.29.1")
        install("--editable", ".[dev]")
    enough[0].write_bytes(wanted)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    task = sys.argv[1]
    set_up(is_plain=task == "demo")
    if task == "test":
        for variable, value in TEST_VARIABLES.items():
            os.environ.setdefault(variable, value)
    for command in TASKS[task]:
        call(*command, *sys.argv[2:])
