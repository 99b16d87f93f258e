import pytest
from helpers import TOY, toy_with

from vidmod.deployments import choose_plan
from vidmod.presets import PRESETS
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
        ([('index = "milvus"', 'index = "faiss"')], 'lanes.copies.index: no index named "faiss"'),
        ([('"image", ', '"text", ')], "no encoder that reads text"),
        ([("aggregators.scenes", "aggregators.look")], "more than one"),
        ([OTHER_ENCODER, ("threshold", 'query = "other"\nthreshold')], "different spaces"),
        ([('use = "milvus"', 'use = "milvus"\nuri = "http://me:pw@host"')], "milvus.uri"),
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

    assert needs("copy") == {"frames", "regions.frames", "clip.tokens", "copy.vectors"}
    assert needs("clip", text=True) == {"clip.vectors"}
