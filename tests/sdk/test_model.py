"""The store against a dictionary."""

import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from clips import save, scene
from helpers import TOY
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import vidmod

PLACES = st.tuples(st.sampled_from(["blocked", "allowed"]), st.sampled_from(["a", "b'; --"]))
FILMS = st.integers(0, 2)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    frames = ([frame.resize((96, 54)) for frame in scene(seed + 10, 4)] for seed in range(4))
    return [save(folder / f"{number}.mp4", film) for number, film in enumerate(frames)]


def test_store_agrees_with_a_dictionary(clips, tmp_path):
    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.store = vidmod.open(Path(tempfile.mkdtemp(dir=tmp_path)))
            self.store.init(deployment=TOY)
            self.store.set_bank("allowed", purpose="allowlist")
            self.store.add(clips[3], bank="fixed")
            self.films, self.disabled = {}, set()

        @rule(place=PLACES, film=FILMS, replace=st.booleans())
        def add(self, place, film, replace):
            is_refused = self.films.get(place, film) != film and not replace
            try:
                self.store.add(clips[film], bank=place[0], id=place[1], replace=replace)
                self.films[place] = film
            except vidmod.ItemError:
                is_refused = not is_refused
            assert not is_refused

        @rule(place=PLACES, verb=st.sampled_from(["remove", "disable", "enable"]))
        def change(self, place, verb):
            if place not in self.films:
                with pytest.raises(vidmod.ItemError):
                    getattr(self.store, verb)(place[1], bank=place[0])
                return
            getattr(self.store, verb)(place[1], bank=place[0])
            self.disabled = (
                self.disabled | {place} if verb == "disable" else self.disabled - {place}
            )
            if verb == "remove":
                del self.films[place]

        @rule(is_lost=st.booleans())
        def rebuild(self, is_lost):
            self.store.close()
            shutil.rmtree(self.store.path / "indexes") if is_lost else self.store.reindex()

        @invariant()
        def answers_agree(self):
            listed = {(item.bank, item.item) for item in self.store.items()}
            assert listed == {*self.films, ("fixed", "3.mp4")}
            for film in range(3):
                held = [p for p, f in self.films.items() if f == film and p not in self.disabled]
                flagged = not any(bank == "allowed" for bank, _ in held)
                found = {(m.item, m.flagged) for m in self.store.check(clips[film]).matches}
                assert found == {(id, flagged) for bank, id in held if bank == "blocked"}

        def teardown(self):
            self.store.close()

    run_state_machine_as_test(Machine, settings=settings(max_examples=4, stateful_step_count=15))


def test_threads_that_replace_remove_and_check_never_see_half_an_item(empty_store, clips):
    empty_store.add(clips[0], id="steady")

    def work(number):
        for step in range(4):
            empty_store.add(clips[1 + step % 2], id=str(number), replace=True)
            (match,) = empty_store.check(clips[0]).matches
            assert (match.item, match.item_end) == ("steady", 4)
            assert str(number) in {m.item for m in empty_store.check(clips[1 + step % 2]).matches}
        empty_store.remove(str(number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert [item.item for item in empty_store.items()] == ["steady"]
