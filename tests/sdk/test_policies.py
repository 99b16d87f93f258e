"""Policies as catalog data, and labels in every question. The labellers here need no model."""

import shutil
import zipfile
from datetime import UTC, datetime

import numpy as np
import pytest
import zxingcpp
from clips import save, scene
from helpers import TOY, cli, json_lines
from PIL import Image

import vidmod
from vidmod import Excerpt, MediaError, QueryError, StoreError
from vidmod.evaluation import evaluate_policy

DEPLOYMENT = {
    "extends": TOY,
    "samplings": {"frames": {}, "sharp": {"fps": 2, "size": 640, "grey": True}},
    "encoders": {"qr": {"use": "qr", "input": "sharp"}},
    "labellers": {
        "looks": {"use": "alike", "input": "look"},
        "codes": {"use": "words", "input": "qr"},
    },
}


def changed(**tables):
    return DEPLOYMENT | {k: DEPLOYMENT.get(k, {}) | v for k, v in tables.items()}


def with_code(frames, text):
    code = Image.fromarray(np.array(zxingcpp.create_barcode(text, zxingcpp.QRCode).to_image(4)))
    for frame in frames:
        frame.paste(code, (10, 10))
    return frames


def labels(verdict):
    return [(n.policy, round(n.start), round(n.end)) for n in verdict.labels if n.flagged]


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policies")
    save(folder / "example.mp4", scene(11, 4))
    save(folder / "bad.mp4", scene(12, 3) + scene(11, 3) + scene(13, 6))
    save(folder / "ordinary.mp4", scene(14, 4))
    save(folder / "code.mp4", scene(15, 2) + with_code(scene(15, 2, 2), "=FREE  coins!"))
    return folder


@pytest.fixture
def bare(tmp_path):
    with vidmod.open(tmp_path / "store") as store:
        store.init(deployment=DEPLOYMENT)
        yield store


@pytest.fixture
def store(bare, media):
    bare.set_policy("rule", examples=media / "example.mp4")
    return bare


def test_a_store_with_a_policy_and_no_item_places_what_breaks_it(store, media):
    verdict = store.check(media / "bad.mp4")
    assert (verdict.status, verdict.matches, labels(verdict)) == ("match", [], [("rule", 3, 6)])
    assert (store.check(media / "ordinary.mp4").status) == "clear"
    assert store.check(media / "ordinary.mp4").labels == []
    (weak,) = store.check(media / "ordinary.mp4", include_weak=True).labels
    assert not weak.flagged
    assert weak.score < weak.threshold == 0.5


def test_short_files_in_a_batch_keep_their_own_labels(store, media):
    verdicts = store.check_many([media / "ordinary.mp4", media / "example.mp4", media / "code.mp4"])
    assert [labels(verdict) for verdict in verdicts] == [[], [("rule", 0, 4)], []]


def test_a_change_by_another_process_is_in_force_for_the_next_check(store, media):
    assert store.check(media / "code.mp4").status == "clear"
    assert cli(store.path, "policy", "set", "scam", "--words", "free coins").exit_code == 0
    (label,) = store.check(media / "code.mp4").labels
    assert (label.policy, label.text, label.labeller) == ("scam", "=FREE  coins!", "codes")
    assert (label.start, label.end) == pytest.approx((2, 4), abs=0.5)
    assert cli(store.path, "policy", "remove", "scam").exit_code == 0
    assert store.check(media / "code.mp4").status == "clear"


def test_banks_and_policies_can_each_be_left_out(store, media):
    store.add(media / "bad.mp4")
    both = store.check(media / "bad.mp4")
    assert (len(both.matches), len(both.labels)) == (1, 1)
    assert store.check(media / "bad.mp4", policies=[]).labels == []
    assert store.check(media / "bad.mp4", banks=[], policies="rule").matches == []
    with pytest.raises(StoreError, match="list of banks is empty"):
        store.check(media / "bad.mp4", banks=[])
    with pytest.raises(StoreError, match='no policy named "rul"'):
        store.check(media / "bad.mp4", policies="rul")


def test_a_store_without_policies_runs_no_labeller(bare, media):
    bare.add(media / "example.mp4")
    assert bare.check(media / "code.mp4").status == "clear"
    pipeline = bare._engine.pipeline()
    assert id(pipeline.plan.stages["qr"].part) not in pipeline._built


def test_setting_one_part_keeps_the_others_even_if_their_files_are_gone(bare, media, tmp_path):
    example = shutil.copy(media / "example.mp4", tmp_path / "gone.mp4")
    bare.set_policy("rule", examples=example, words="one")
    example.unlink()
    policy = bare.set_policy("rule", words=["two", "one"], threshold=0.6, extend=True)
    assert (policy.words, policy.readers, policy.threshold) == (["one", "two"], ["codes"], 0.6)
    assert bare.check(media / "bad.mp4").labels[0].threshold == 0.6
    policy = bare.set_policy("rule", words=[], threshold="default")
    assert (policy.words, policy.readers, policy.threshold) == ([], [], None)
    assert bare.policies() == [policy]
    assert [example.name for example in policy.examples] == ["gone.mp4"]


def test_an_excerpt_teaches_only_its_seconds_and_can_change_its_role(store, media):
    excerpt = Excerpt((media / "bad.mp4").read_bytes(), 7, 11, name="case 7")
    store.set_policy("rule", examples=excerpt, extend=True)
    assert labels(store.check(media / "bad.mp4")) == [("rule", 3, 12)]
    policy = store.set_policy("rule", unlike=excerpt, extend=True)
    assert ([e.name for e in policy.examples], policy.unlike[0].name) == (["example.mp4"], "case 7")
    assert labels(store.check(media / "bad.mp4")) == [("rule", 3, 6)]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"examples": []}, "says nothing of what to flag"),
        ({"sentences": "a gun"}, "no labeller of this deployment judges sentences"),
        ({"classes": "rifle"}, "Add an image classifier"),
        ({"words": " "}, "words must be texts"),
        ({"words": "a\0b"}, "words must be texts"),
        ({"words": "*"}, 'policy "rule"'),
        ({"words": "a", "readers": "code"}, 'no reader "code"'),
        ({"readers": "codes"}, "no words to look for"),
        ({"words": [str(n) for n in range(10_001)]}, "can have 10,000 words"),
        ({"threshold": 1.5}, "threshold"),
        ({"threshold": float("nan")}, "threshold"),
    ],
)
def test_a_faulty_change_is_refused_and_loses_nothing(store, parts, message):
    before = store.policies()
    with pytest.raises(QueryError, match=message):
        store.set_policy("rule", **parts)
    assert store.policies() == before


def test_a_faulty_example_is_named(store, media, tmp_path):
    Image.new("RGB", (64, 64), "white").save(tmp_path / "blank.png")
    (tmp_path / "torn.mp4").write_bytes((media / "bad.mp4").read_bytes()[:3000])
    for name in ("blank.png", "torn.mp4", "absent.mp4"):
        with pytest.raises(MediaError, match=name):
            store.set_policy("rule", examples=[media / "bad.mp4", tmp_path / name])
    with pytest.raises(QueryError, match="both an example and a counter-example"):
        store.set_policy("rule", examples=media / "bad.mp4", unlike=media / "bad.mp4")
    assert [example.name for example in store.policy("rule").examples] == ["example.mp4"]


def test_a_policy_that_cannot_be_judged_makes_an_error_with_the_rest(store, media):
    store.set_policy("scam", words="free coins")
    store.close()
    file = store.path / "deployment.toml"
    file.write_text(file.read_text().replace("labellers.codes", "labellers.other"))
    with vidmod.open(store.path) as edited:
        verdict = edited.check(media / "bad.mp4")
        assert (verdict.status, labels(verdict)) == ("error", [("rule", 3, 6)])
        assert 'the policy "scam" cannot be judged' in verdict.error
        assert edited.check(media / "ordinary.mp4").status == "error"
        assert [event.status for event in edited.watch(media / "bad.mp4")] == ["error"]
        assert edited.info().problems == [verdict.error]


def test_a_score_that_is_no_number_is_never_clear(tmp_path, media):
    with vidmod.open(tmp_path / "store") as store:
        store.init(deployment=changed(labellers={"looks": {"use": "faulty", "input": "look"}}))
        store.set_policy("rule", examples=media / "example.mp4")
        verdicts = list(store.check_many([media / "bad.mp4", media / "ordinary.mp4"]))
    assert [verdict.status for verdict in verdicts] == ["error", "error"]
    assert "no list of finite Sightings" in verdicts[0].error


def test_watch_tells_a_label_once_while_it_plays_and_once_at_its_end(store, tmp_path):
    frames = scene(12, 3) + scene(11, 4) * 2 + scene(13, 15)
    with save(tmp_path / "live.ts", frames).open("rb") as stream:
        began, ended, end = store.watch(stream)
    assert (began.event, ended.event, end.status) == ("label", "label_end", "match")
    assert began.seconds < 8 < ended.seconds < end.seconds
    assert (ended.label.start, ended.label.end) == pytest.approx((3, 11), abs=1)


def test_rescan_judges_a_library_from_its_features_and_reads_files_for_words(bare, media, tmp_path):
    library = shutil.copytree(media, tmp_path / "library")
    (library / "example.mp4").unlink()
    bare.add_many(library, bank="past", purpose="library")
    bare.set_policy("scam", words="free coins")
    since = datetime.now(UTC)
    bare.set_policy("rule", examples=media / "example.mp4")
    bare.add(media / "example.mp4")
    found = {v.query: (len(v.matches), labels(v)) for v in bare.rescan()}
    assert found == {"bad.mp4": (1, [("rule", 3, 6)]), "code.mp4": (0, [("scam", 2, 4)])}
    assert [v.labels for v in bare.rescan(bank="default")] == [[]]

    shutil.rmtree(library)
    for verdicts in (bare.rescan(policies="rule"), bare.rescan(since=since)):
        assert [(v.query, v.status) for v in verdicts] == [("bad.mp4", "match")]
    errors = bare.rescan(policies="scam")
    assert [verdict.status for verdict in errors] == ["error"] * 3
    assert "need more than its stored features" in errors[0].error


def test_an_export_carries_policies_without_their_files(store, media, tmp_path):
    store.set_policy("scam", words="free coins", threshold=0.7)
    export = tmp_path / "all.zip"
    assert store.export_bank(export) == 0
    assert str(media).encode() not in zipfile.ZipFile(export).read("manifest.json")
    with vidmod.open(tmp_path / "other") as other:
        other.init(deployment=DEPLOYMENT)
        assert other.import_bank(export, policies=False) == other.policies() == []
        assert other.import_bank(export) == other.import_bank(export) == []
        assert other.check(media / "bad.mp4").labels == store.check(media / "bad.mp4").labels
        other.set_policy("scam", words="other words")
        (failed,) = other.import_bank(export)
        assert "another policy of this name" in failed.error
        assert other.import_bank(export, replace=True) == [failed]
        assert other.import_bank(export, replace=True, policies=True) == []
        assert other.policy("scam").words == ["free coins"]
    with vidmod.open(tmp_path / "unlike") as unlike:
        unlike.init(deployment=changed(encoders={"look": {"side": 10}}))
        (failed,) = unlike.import_bank(export)
        assert "described by another deployment" in failed.error
        assert [policy.name for policy in unlike.policies()] == ["scam"]
    store.add(media / "example.mp4")
    for options in ({"policies": False}, {"bank": "default"}):
        store.export_bank(export, **options)
        assert b"free coins" not in zipfile.ZipFile(export).read("manifest.json")


def test_a_bank_that_is_taken_from_another_store_brings_no_policy_unasked(
    store, media, tmp_path, caplog
):
    store.add(media / "ordinary.mp4")
    store.export_bank(tmp_path / "all.zip")
    store.remove_policy("rule")
    store.import_bank(tmp_path / "all.zip", bank="partner")
    assert (store.policies(), "Pass --policies" in caplog.text) == ([], True)
    result = cli(store.path, "import", tmp_path / "all.zip", "--bank", "partner", "--policies")
    assert "now in force: rule" in result.stderr


def test_a_policy_does_not_hide_that_every_item_is_disabled(store, media):
    store.add(media / "ordinary.mp4")
    store.disable("ordinary.mp4")
    for question in (lambda: store.check(media / "ordinary.mp4"), store.rescan):
        with pytest.raises(StoreError, match="is disabled"):
            question()


def test_reindex_takes_policies_along_or_changes_nothing(bare, media, tmp_path):
    example = shutil.copy(media / "example.mp4", tmp_path / "example.mp4")
    bare.set_policy("rule", examples=example)
    bare.reindex(deployment=changed(encoders={"look": {"side": 10}}))
    example.unlink()
    bare.reindex()
    for deployment, reason in ((DEPLOYMENT, "has to be read again"), (TOY, "judges examples")):
        with pytest.raises(StoreError, match=reason):
            bare.reindex(deployment=deployment)
    assert labels(bare.check(media / "bad.mp4")) == [("rule", 3, 6)]


def test_a_removed_policy_leaves_no_trace(store):
    store.set_policy("scam", words="a secret phrase")
    store.remove_policy("scam")
    assert not any(b"secret phrase" in f.read_bytes() for f in store.path.glob("catalog*"))


def test_a_trial_counts_mistakes_and_finds_a_threshold(store, media, tmp_path):
    for name, folder in (
        ("bad", "Rule"),
        ("ordinary", "Rule"),
        ("example", "Rule"),
        ("code", "ok"),
    ):
        (tmp_path / "set" / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(media / f"{name}.mp4", tmp_path / "set" / folder)
    save(tmp_path / "set/ok/lookalike.mp4", scene(11, 2, 1))
    (tmp_path / "set/ok/empty.mp4").touch()
    found = evaluate_policy(store, "rule", tmp_path / "set", false_flag_rate=0.5)
    figures = found.figures
    assert (figures.breaking, figures.ordinary, figures.own_examples) == (2, 2, 1)
    assert (figures.recall, figures.false_flags, len(found.errors)) == (0.5, 1, 1)
    assert [m.path.name for m in (*found.false_flags, *found.misses)] == [
        "lookalike.mp4",
        "ordinary.mp4",
    ]
    (code,) = store.check(media / "code.mp4", include_weak=True).labels
    assert figures.threshold_for_rate == pytest.approx(code.score + 1e-6, abs=1e-6)


def test_the_commands(bare, media, tmp_path):
    def run(*arguments):
        return cli(bare.path, *arguments)

    (tmp_path / "rules.toml").write_text(
        f'[policies.rule]\nexamples = "{media / "example.mp4"}"\n'
        '[policies."<b>\\u001b"]\nwords = ["free coins"]\n[policies.empty]\n',
        encoding="utf-8-sig",
    )
    loaded = run("policy", "load", tmp_path / "rules.toml")
    assert (loaded.exit_code, "says nothing of what to flag" in loaded.stderr) == (2, True)
    assert [p["name"] for p in json_lines(run("policy", "list", "--json"))] == ["<b>\x1b", "rule"]
    checked = run("check", media / "code.mp4")
    assert (checked.exit_code, 'codes: "=FREE  coins!"' in checked.stdout) == (1, True)
    assert "\x1b" not in checked.stdout + run("policy", "list").stdout
    (line,) = json_lines(run("check", media / "code.mp4", "--all", "--json"))
    assert [label["flagged"] for label in line["labels"]] == [True, False]
    assert run("check", media / "code.mp4", "--policy", "rule").exit_code == 0
    assert "store is empty" in run("check", media / "code.mp4", "--no-policies").stderr
    tried = run("policy", "test", "rule", media / "bad.mp4", "--breaking", media / "ordinary.mp4")
    assert tried.exit_code == 0
    assert all(words in tried.stdout for words in ("1 of 1", "0 of 1", "false flag", "miss"))
    assert "needs at least 100 ordinary files" in tried.stderr
    assert run("policy", "set", "rule", "--clear", "example").exit_code == 2
    assert run("policy", "remove", "none").exit_code == 2
