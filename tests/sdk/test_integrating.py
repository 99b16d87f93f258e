"""What an integrator relies on: schemas, descriptions, a model folder, and a quiet library."""

import json
import os
import subprocess
import sys
import tomllib

import jsonschema
import pytest
from helpers import cli, json_lines

from vidmod.deployments.presets import PRESETS

QUIET = """
import logging, os, random, signal, sys, warnings
import numpy as np
import cv2  # which adds to LD_LIBRARY_PATH, whoever imports it
def state():
    return (
        dict(os.environ), os.getcwd(), random.getstate(), np.random.get_state()[1].tolist(),
        np.geterr(), list(logging.root.handlers), logging.root.level, list(sys.path),
        [signal.getsignal(number) for number in signal.valid_signals()],
    )
before = state()
import vidmod
with vidmod.open(sys.argv[1]) as store:
    store.add(sys.argv[2])
    assert store.check(sys.argv[2]).status == "match"
    assert store.check(b"junk").status == "error"
after = state()
assert after == before, [(a, b) for a, b in zip(after, before) if a != b]
assert "torch" not in sys.modules or sys.modules["torch"].cuda.is_available()
"""


def test_schemas_accept_what_vidmod_reads_and_prints(store, films):
    deployments, results = (
        json.loads(cli("", "schema", n).stdout) for n in ("deployment", "results")
    )
    for path in [*PRESETS.values(), store.path / "deployment.toml"]:
        jsonschema.validate(tomllib.loads(path.read_text()), deployments)
    lanes = {"copies": {"threshold": 0.7}, "hashes": False}
    jsonschema.validate({"extends": "default", "lanes": lanes}, deployments)
    for wrong in ({"lanes": lanes}, {"extends": "default", "lanes": {"copies": {"treshold": 1}}}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, deployments)

    film = films / "1.mp4"
    for command in (
        ["check", film],
        ["search", "--video", film],
        ["add", film],
        ["list"],
        ["info"],
    ):
        jsonschema.validate(json_lines(cli(store.path, *command, "--json"))[0], results)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"query": "a", "status": "fine"}, results)


def test_component_is_shown_with_its_options_and_card():
    shown = cli("", "plugins", "verify").stdout
    for part in ("float, packed, packed", "floor", "0.08", "vidmod train verify", "Research only"):
        assert part in shown
    for line in json_lines(cli("", "plugins", "--json")):
        defaults = [str(option["default"]) for option in line["options"]]
        assert bool(line["card"]) == any(d.endswith(".safetensors") for d in defaults), line["name"]
    assert 'closest: "verify"' in cli("", "plugins", "verfy").stderr


def test_model_folder_serves_offline_and_the_library_is_quiet(films, tmp_path, monkeypatch):
    offline = {"VIDMOD_MODELS": str(tmp_path / "models"), "HF_HUB_OFFLINE": "1", "HF_HOME": "/none"}
    with monkeypatch.context() as patch:
        patch.setenv("VIDMOD_MODELS", offline["VIDMOD_MODELS"])
        missing = cli(tmp_path / "store", "add", films / "1.mp4")
    assert (missing.exit_code, "`vidmod models FOLDER`" in missing.stderr) == (2, True)
    assert cli(tmp_path / "store", "models", tmp_path / "models").exit_code == 0

    (home := tmp_path / "home").mkdir()
    offline["HOME"] = str(home)
    command = [sys.executable, "-c", QUIET, tmp_path / "store", films / "1.mp4"]
    run = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)
    assert (run.stderr, run.stdout, run.returncode) == ("", "", 0)
    assert list(home.iterdir()) == []  # ONNX Runtime's telemetry would leave its device id here
