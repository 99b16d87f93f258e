import tomllib
from contextlib import suppress

import pytest
from helpers import TOY, toy_with
from hypothesis import given
from hypothesis import strategies as st

import vidmod
from vidmod.deployments.load import choose_plan
from vidmod.deployments.presets import PRESETS
from vidmod_core import DeploymentError

OTHER_ENCODER = "[indexes", '[encoders.other]\nuse = "thumbnail"\nside = 8\n[indexes'


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([("thumbnail", "thumbnial")], 'encoders.look.use: no encoder .*closest: "thumbnail"'),
        ([("floor", "flor")], "matchers.hough.flor: unknown key"),
        ([("threshold = 0.6", "threshold = 60")], "lanes.copies.threshold: .*less than"),
        ([("threshold = 0.6", "threshold = nan")], "lanes.copies.threshold"),
        ([('input = "look"', 'input = "frames"')], "scenes.input: needs float but gets frames"),
        ([('input = "look"', 'input = "look.bits"')], "needs float but gets binary"),
        ([('input = "look"', 'input = "scenes"')], "in a circle"),
        ([('input = "look"', 'input = "lok"')], 'no stream named "lok" .*closest: "look"'),
        ([('matcher = "hough"', 'matcher = "cosine"')], '"cosine" cannot answer "check"'),
        ([("threshold", 'stored_matcher = "huff"\nthreshold')], "stored_matcher: no matcher named"),
        (
            [("threshold", 'stored_matcher = "cosine"\nthreshold')],
            "stored_matcher: .*cannot answer",
        ),
        ([("threshold", 'fallback_for = "scnes"\nthreshold')], "fallback_for: no lane named"),
        ([("threshold", 'fallback_for = "scenes"\nthreshold')], "answers other questions"),
        ([("threshold", 'fallback_for = "copies"\nthreshold')], "must be no fallback"),
        ([('index = "fastscan"', 'index = "faiss"')], 'lanes.copies.index: no index named "faiss"'),
        ([('"image", ', '"text", ')], "no encoder that reads text"),
        ([("aggregators.scenes", "aggregators.look")], "more than one"),
        ([OTHER_ENCODER, ("threshold", 'query = "other"\nthreshold')], "different spaces"),
        ([('use = "fastscan"', 'use = "milvus"\nuri = "http://me:pw@host"')], "fastscan.uri"),
        ([('use = "thumbnail"', 'use = "background"\nweights = "x"')], "weights: no file at"),
        ([("[decoder]", "[decoder")], "not TOML"),
    ],
)
def test_mistake_is_refused_by_its_key_path(tmp_path, changes, message):
    with pytest.raises(DeploymentError, match=message):
        choose_plan(None, toy_with(tmp_path, *changes))


def test_mistakes_are_reported_together(tmp_path):
    with pytest.raises(DeploymentError, match=r"(?s)look\.use.*hough\.flor"):
        choose_plan(None, toy_with(tmp_path, ("thumbnail", "nope"), ("floor", "flor")))


def test_space_follows_the_options_that_change_output(tmp_path):
    def space(*changes):
        return choose_plan(None, toy_with(tmp_path, *changes)).streams["scenes"].space

    assert space() == choose_plan(None, TOY).streams["look"].space
    assert space() == space(('"pyav"', '"pyav"\nmax_seconds = 9'))
    assert space() != space(('"pyav"', '"pyav"\nfast = false'))
    assert space() != space(('"thumbnail"', '"thumbnail"\nside = 8'))


def test_questions_need_only_their_own_stages():
    plan = choose_plan(None, PRESETS["default"])

    def needs(*names, text=False):
        return {stream.key for stream in plan.upstream(plan.named(names), text=text)}

    assert needs("copy") == {"frames", "regions.frames", "copy.vectors"}
    assert needs("clip", text=True) == {"clip.vectors"}


def test_mistakes_of_every_sort_come_at_once_and_each_only_once(tmp_path):
    changes = [
        ("window_seconds = 8", "window_seconds = 0"),
        ("threshold = 0.6", "threshold = 60"),
        ('"mean"', '"maen"'),
        ('matcher = "hough"', 'matcher = "huff"'),
    ]
    with pytest.raises(DeploymentError) as caught:
        vidmod.validate(toy_with(tmp_path, *changes))
    keys = [line.split(": ")[0].strip() for line in str(caught.value).split(": ", 1)[1].split("\n")]
    assert keys == [
        "window_seconds",
        "lanes.copies.threshold",
        "aggregators.scenes.use",
        "lanes.copies.matcher",
    ]


def test_python_values_extend_a_preset(tmp_path):
    changes = {"lanes": {"copies": {"threshold": 0.7}, "hashes": False}}
    deployment = vidmod.validate({"extends": "default", **changes})
    assert (deployment.lanes["copies"].threshold, deployment.lanes["copies"].matcher) == (
        0.7,
        "secondlook",
    )
    assert "hashes" not in deployment.lanes
    assert vidmod.validate(deployment) == deployment
    with pytest.raises(DeploymentError, match='closest: "default"'):
        vidmod.validate({"extends": "defualt"})


@given(st.data())
def test_any_value_in_any_place_gets_a_plan_or_a_refusal(data):
    table = document = tomllib.loads(TOY.read_text())
    while isinstance(table[key := data.draw(st.sampled_from(sorted(table)))], dict):
        if data.draw(st.integers(0, 3)) == 0:
            break
        table = table[key]
    table[key] = data.draw(st.sampled_from([None, -1, "", "look", [], [3], {}, {"use": 1}, True]))
    with suppress(DeploymentError):
        assert vidmod.validate(document).lanes
