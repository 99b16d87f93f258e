"""The checks of sound, detections and policies can each fail, for a component with that fault."""

import itertools
import time
from dataclasses import replace

import numpy as np
import pytest
from clips import scene
from full_plugin import BANDS, BRIGHTEST, JUDGE, PLAIN, Judging
from sounds import save_video, tune

from vidmod_core import Detections, Embeddings, MediaError, Segment, SoundSampling
from vidmod_core.components import import_target
from vidmod_core.registry import Registry
from vidmod_core.testing import ContractError, checks_for

TICKS, SCRATCH = itertools.count(), {}
SUBJECTS = {
    "decoder": ("decoder", Registry().find("decoder", "pyav"), {}),
    "encoder": ("encoder", BANDS, {}),
    "aggregator": ("aggregator", PLAIN["aggregator"], {"medium": "sound"}),
    "matcher": ("matcher", PLAIN["matcher"], {"medium": "sound"}),
    "reader": ("encoder", BRIGHTEST, {}),
    "judge": ("matcher", JUDGE, {}),
}


def later(window, seconds):
    sounds = {
        name: replace(rows, starts=rows.starts + seconds, ends=rows.ends + seconds)
        for name, rows in window.sounds.items()
    }
    return replace(window, sounds=sounds, end_seconds=window.end_seconds + seconds)


def late(real, *arguments, **sounds):
    return [later(window, 0.5) for window in real(*arguments, **sounds)]


def late_alone(real, file, samplings, *others, **sounds):
    return [later(w, 0 if samplings else 0.5) for w in real(file, samplings, *others, **sounds)]


def late_after_seeking(real, *arguments, **sounds):
    return [later(w, 0.5 if arguments[-1] else 0) for w in real(*arguments, **sounds)]


def in_one_window(real, file, samplings, seconds, **sounds):
    return real(file, samplings, 60, **sounds)


def at_one_rate(real, *arguments, sounds):
    return real(*arguments, sounds=dict.fromkeys(sounds, SoundSampling()))


def always_hearing(real, *arguments, sounds=None):
    return real(*arguments, sounds=sounds or {"sound": SoundSampling()})


def forgiving(real, *arguments, **sounds):
    try:
        yield from real(*arguments, **sounds)
    except MediaError:
        return


def output(name, change):
    return "encode", lambda real, inputs, outputs: {
        name: change(real(inputs, outputs)[name], inputs)
    }


def counting_seconds(rows, inputs=None):
    starts = np.arange(len(rows), dtype=float)
    return replace(rows, starts=starts, ends=starts + 1)


def dividing_by_zero(rows, inputs):
    return rows if len(rows) else Embeddings.like(inputs[0], np.full((len(inputs[0]), 9), np.nan))


def muting(real, inputs, outputs):
    made = real(inputs, outputs)
    inputs[0].samples[0][:] = 0
    return made


def pushing(change):
    def begin(real):
        (running := real()).push = lambda inputs: {"vectors": change(inputs[0])}
        return running

    return "begin", begin


def texts(change):
    def changed(rows, inputs):
        return Detections.of([change(text, rows) for text in rows.texts], rows.starts, rows.ends)

    return output("texts", changed)


def judging(**methods):
    """Each method is given the labelling, and stands in for the one of that name."""
    return "begin", lambda real, policies: type("Faulty", (Judging,), methods)(policies)


def sightings(change):
    return judging(sightings=lambda self: [change(some, self) for some in Judging.sightings(self)])


def only_the_last_window(self, inputs):
    self.seen = [[] for _ in self.policies]
    Judging.push(self, inputs)


def scribbling(self, inputs):
    Judging.push(self, inputs)
    inputs[0].vectors[:] = 0


def through_scratch(self, inputs):
    SCRATCH["inputs"] = inputs
    time.sleep(0.01)
    Judging.push(self, SCRATCH["inputs"])


def sharing(real, policies):
    labelling = real(policies)
    labelling.seen = SCRATCH.setdefault("seen", labelling.seen)
    return labelling


WHOLLY = Segment(score=1, query_start=0, query_end=1, item_start=0, item_end=1)
FAULTS = {
    "decoder": {
        "gives_sound_in_windows_of_its_own": ("decode", in_one_window),
        "follows_each_rate": ("decode", at_one_rate),
        "gives_the_same_pictures_with_sound_or_without": ("decode", always_hearing),
        "gives_the_same_sound_without_pictures": ("decode", late_alone),
        "refuses_sound_that_is_cut_short": ("decode", forgiving),
        "gives_the_same_sound_from_a_later_start": ("decode_from", late_after_seeking),
        "follows_sound_that_cannot_seek": ("follow", late),
    },
    "encoder": {
        "takes_a_still": output("vectors", lambda rows, _: rows if rows.ends[-1] > 1 else None),
        "leaves_its_inputs_alone": ("encode", muting),
        "takes_silence": output("vectors", dividing_by_zero),
        "keeps_the_times_across_a_gap": output("vectors", counting_seconds),
    },
    "aggregator": {
        "takes_silence": pushing(lambda rows: replace(rows, vectors=rows.vectors * np.nan)),
        "keeps_the_times_across_a_gap": pushing(counting_seconds),
    },
    "matcher": {
        "ranks_the_copy_first": ("match", lambda real, *a: real(*a)[::-1]),
        "matches_no_silence": ("match", lambda real, query, items: [[WHOLLY]]),
    },
    "reader": {
        "gives_what_it_declares": texts(lambda text, rows: text.encode()),
        "remembers_nothing": texts(lambda text, rows: f"{text} {next(TICKS)}"),
        "ignores_the_batch": texts(lambda text, rows: f"{text} of {len(rows)}"),
    },
    "judge": {
        "answers_for_each_policy": sightings(lambda some, _: [replace(s, end=99) for s in some]),
        "takes_a_still": sightings(lambda some, self: some if self.seen[0][1:] else [None]),
        "scores_what_breaks_a_policy_higher": sightings(
            lambda some, _: [replace(s, score=1) for s in some]
        ),
        "keeps_to_the_threshold": judging(sightings=lambda self: self.seen),
        "ignores_the_windows": judging(push=only_the_last_window),
        "judges_each_policy_alone": sightings(
            lambda some, self: [replace(s, score=s.score / len(self.policies)) for s in some]
        ),
        "keeps_uploads_apart": ("begin", sharing),
        "leaves_its_inputs_alone": judging(push=scribbling),
        "needs_only_the_inputs_that_it_reads": judging(
            push=lambda self, inputs: len(inputs[1]) and Judging.push(self, inputs)
        ),
        "is_safe_for_threads": judging(push=through_scratch),
    },
}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    images = [image.reduce(4) for image in scene(1, 6)]
    return save_video(tmp_path_factory.mktemp("sound") / "a.mkv", images, tune(1, 6))


def checks_of(subject, sample=None):
    kind, component, more = SUBJECTS[subject]
    return {str(check): check for check in checks_for(kind, component, sample=sample, **more)}


@pytest.mark.parametrize("subject", SUBJECTS)
def test_a_component_without_faults_passes_and_every_further_check_has_a_fault(subject, sample):
    modules = ("sound_decoders", "sound_stages", "policy_matchers")
    for name, check in checks_of(subject, sample).items():
        check()
        assert name in FAULTS[subject] or not check.test.__module__.endswith(modules)


@pytest.mark.parametrize(("subject", "name"), [(s, name) for s in FAULTS for name in FAULTS[s]])
def test_a_broken_component_fails(subject, name, sample, monkeypatch):
    (kind, component, _), (method, fault) = SUBJECTS[subject], FAULTS[subject][name]
    owner = import_target(component.target, kind)
    real = getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda self, *a, **k: fault(real.__get__(self), *a, **k))
    with pytest.raises(ContractError, match=f'{kind} "{component.name}"') as raised:
        checks_of(subject, sample)[name]()
    assert raised.value.__cause__ is None  # It is the check that objects, and nothing crashed.


def test_a_reader_that_finds_nothing_is_told_to_pass_inputs():
    with pytest.raises(ContractError, match="Pass `inputs` that hold something for it to find"):
        checks_for("encoder", "qr")[0]()
