"""Runs tests/servers in a network namespace of its own, from which there is no route out."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ENTER = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh"]


def test_postgresql_milvus_and_ray(tmp_path):
    for package in ("milvus", "psycopg", "ray"):
        if not importlib.util.find_spec(package):
            pytest.skip(f"needs the package {package}")
    if not (shutil.which("initdb") or any(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
        pytest.skip("needs PostgreSQL's server")
    if not shutil.which("unshare") or subprocess.run([*ENTER, "true"]).returncode:
        pytest.skip("needs unshare and ip, and leave to make a network namespace")
    inner = [
        "-q",
        "-p",
        "no:xdist",
        "-p",
        "no:cacheprovider",
        "--durations=6",
        "--basetemp",
        tmp_path,
    ]
    run = subprocess.run(
        [*ENTER, sys.executable, "-m", "pytest", *inner, Path(__file__).with_name("servers")],
        env=os.environ | {"IN_OWN_NETWORK": "1"},
        capture_output=True,
        text=True,
        timeout=1200,
    )
    print(run.stdout, run.stderr)
    assert run.returncode == 0  # It is 5 if no test was collected.
