"""Each check can fail: for each there is a component that breaks just that promise."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from clips import save, scene

import vidmod_plain
from vidmod_core import MediaError, Sampling
from vidmod_core.testing import ContractError, checks_for
from vidmod_plain.aggregator import Counting, Every
from vidmod_plain.decoder import Y4m
from vidmod_plain.encoder import Gradients
from vidmod_plain.index import Faiss
from vidmod_plain.matcher import Diagonal

SOUND = {
    "decoder": (Y4m, vidmod_plain.vidmod_decoders()[0]),
    "encoder": (Gradients, vidmod_plain.vidmod_encoders()[0]),
    "aggregator": (Every, vidmod_plain.vidmod_aggregators()[0]),
    "index": (Faiss, vidmod_plain.vidmod_indexes()[0]),
    "matcher": (Diagonal, vidmod_plain.vidmod_matchers()[0]),
}
TICKS, SHARED = itertools.count(), Counting(4)


def forgiving(windows, word):
    try:
        yield from windows
    except MediaError as error:
        if word not in str(error):
            raise


def rows(change):
    return "encode", lambda real, inputs, outputs: {
        "vectors": change(real(inputs, outputs)["vectors"])
    }


def segments(**changes):
    return "match", lambda real, *a: [[replace(s, **changes) for s in of] for of in real(*a)]


def scribbling(real, inputs, other):
    made = real(inputs, other)
    inputs[0].starts[:] += 1
    return made


def centred(made):
    vectors = made.vectors - made.vectors.mean(axis=0) / 2
    return replace(made, vectors=vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def counting(push):
    def begin(real):
        (running := real()).push = push
        return running

    return "begin", begin


def afresh(real, item, bank, first_row, rows):
    real(item, bank, next(TICKS) * 8, rows)


FAULTS = {
    "decoder": {
        "gives_windows_in_order": ("decode", lambda real, *a: reversed(list(real(*a)))),
        "follows_each_sampling": (
            "decode",
            lambda real, file, wanted, seconds: real(
                file, dict.fromkeys(wanted, Sampling()), seconds
            ),
        ),
        "recognises_its_files_and_no_others": ("recognises", lambda real, *_: True),
        "refuses_what_is_not_media": ("decode", lambda real, *a: forgiving(real(*a), "YUV")),
        "refuses_a_file_that_is_cut_short": ("decode", lambda real, *a: forgiving(real(*a), "cut")),
    },
    "encoder": {
        "gives_what_it_declares": rows(lambda made: replace(made, vectors=made.vectors * 2)),
        "takes_a_still": rows(lambda made: made if len(made) > 1 else None),
        "keeps_the_times": rows(lambda made: replace(made, starts=made.starts - made.starts[0])),
        "leaves_its_inputs_alone": ("encode", scribbling),
        "remembers_nothing": rows(lambda m: replace(m, vectors=np.roll(m.vectors, next(TICKS), 1))),
        "ignores_the_batch": rows(centred),
    },
    "aggregator": {
        "gives_what_it_declares": counting(lambda inputs: {"rows": inputs[0]}),
        "takes_a_still": counting(lambda inputs: {"vectors": inputs[0]} if inputs[0][1:] else {}),
        "ignores_the_windows": counting(lambda inputs: {"vectors": inputs[0][:1]}),
        "keeps_videos_apart": ("begin", lambda real: SHARED),
    },
    "index": {
        "finds_the_nearest_first": ("search", lambda real, vectors, *a: real(-vectors, *a)),
        "keeps_to_the_banks_and_skips": ("search", lambda real, *a: real(*a[:3], [])),
        "adds_nothing_twice": ("add", afresh),
        "removes_items": ("remove", lambda real, items: None),
        "counts_what_it_holds_once_reopened": ("counts", lambda real: {1: 4, 2: 4, 3: 4}),
        "is_empty_once_dropped": ("open", "kept"),
    },
    "matcher": {
        "answers_for_each_item": ("match", lambda real, *a: [s for of in real(*a) for s in of]),
        "takes_a_still": ("match", lambda real, query, items: real(query, items)[: len(query[0])]),
        "ranks_the_copy_first": ("match", lambda real, *a: real(*a)[::-1]),
        "keeps_to_both_videos": segments(item_end=500),
        "leaves_its_inputs_alone": ("match", scribbling),
    },
}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return save(tmp_path_factory.mktemp("y4m") / "a.y4m", scene(1, 6), codec="wrapped_avframe")


def test_every_check_has_a_fault():
    for kind, (_, component) in SOUND.items():
        assert list(FAULTS[kind]) == [str(check) for check in checks_for(kind, component)]


@pytest.mark.parametrize(("kind", "name"), [(k, name) for k in FAULTS for name in FAULTS[k]])
def test_check_passes_the_sound_component_and_fails_the_broken_one(kind, name, sample, monkeypatch):
    def run():
        next(c for c in checks_for(kind, component, sample=sample) if str(c) == name)()

    (sound, component), (method, fault) = SOUND[kind], FAULTS[kind][name]
    run()
    real, kept = getattr(sound, method), {"index": None, "rows": {}}
    if fault == "kept":  # every instance is the same index, and dropping it does nothing
        monkeypatch.setattr(sound, "open", lambda self, site: setattr(self, "__dict__", kept))
        monkeypatch.setattr(sound, "drop", lambda self: None)
    else:
        monkeypatch.setattr(sound, method, lambda self, *a: fault(real.__get__(self), *a))
    with pytest.raises(ContractError, match=f'{kind} "{component.name}"'):
        run()
