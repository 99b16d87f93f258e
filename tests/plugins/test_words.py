"""Word patterns find what a person would see as the same words, and nothing else."""

# ruff: noqa: RUF001

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidmod_core import Detections, Options, PolicyInputs, QueryError
from vidmod_plugins.words.classes import ClassesMatcher
from vidmod_plugins.words.matcher import WordsMatcher

MATCHER = WordsMatcher(Options())
BOX = (0.1, 0.1, 0.9, 0.2)


def prepared(*words, threshold=0.5):
    return MATCHER.prepare(PolicyInputs(threshold=threshold, words=words))


def sightings(policy, *windows):
    labelling = MATCHER.begin([policy])
    for rows in windows:
        labelling.push([rows])
    return labelling.sightings()[0]


def shown(text, at=0, score=1.0):
    return Detections.of([text], [at], [at + 1], [score], [BOX])


def spoken(sentence, at=0):
    starts = [at + 0.4 * number for number in range(len(sentence.split()))]
    return Detections.of(sentence.split(), starts, [start + 0.3 for start in starts])


# For each pattern, texts that it must find and texts that it must not.
CASES = {
    "free coins": (
        "get FREE  coins!|f r e e c o i n s|frée-coins|ＦＲＥＥ ＣＯＩＮＳ|𝐟𝐫𝐞𝐞 𝓬𝓸𝓲𝓷𝓼"
        "|ꜰʀᴇᴇ ᴄᴏɪɴꜱ|frее соіns"
        "|fr\u200bee co\u00adins|#FreeCoins2027|GetFreeCoinsNow|FREE COlNS|fr33 c0ins|free💰coins™"
        "|fr ee co ins|x.example/?q=free%20coins|x.example/?q=free%2520coins|🅵🆁🅴🅴 ⓒⓞⓘⓝⓢ|f̶r̶e̶e̶ coins"
        "|g e t f r e e c o i n s n o w|free\ncoins|free coin$",
        "carefree coins|free coinsurance|free of coins|coins free",
    ),
    "ass": ("ASS|you ass.|a s s|A.S.S.|y o u  a s s|a$$", "class|assets|c l a s s|as s|455|A55"),
    "penis": ("pen-is|p e n i s", "the pen is|pen. Is"),
    "hell": ("hell's|HeII", "he'll|shell|HEIL"),
    "pot": ("рot|роt", "закрой РОТ"),
    "Straße": ("STRASSE", "Strass"),
    "İstanbul": ("ISTANBUL|ıstanbul", "istanbullu"),
    "казино": ("КАЗИНО|kaзинo", "казиноман"),
    "мой": ("МОЙ|мои\u0306", "мои"),
    "免费金币": ("快来领免费金币吧|免 费 金 币|免费 金币", "免费的金币"),
    "赌博": ("网上赌博app", "别赌，博士"),
    "かき": ("かきを食べる", "かぎ|がき"),
    "カジノ": ("ｶｼﾞﾉ|オンラインカジノで", "カシノ"),
    "도박": ("도박을", "도바"),
    "도바": ("도바", "도박"),
    "कम": ("कम है", "काम|कमी"),
    "ปา": ("ปาหิน", "ป่า"),
    "قمار": ("قِمَار|قمـــار", "أقمار"),
    "scam.example": (
        "https://www.scam.example/a?b=1|SCAM.EXAMPLE|me@scam.example|scam dot example"
        "|scam[.]example|scam%2Eexample|scam . example",
        "noscam.example|no-scam.example|scam.examples|a scam example|sc-am.example",
    ),
    "https://www.scam.example/win?id=7": ("scam.example/win?id=7", "scam.example/win?id=71"),
    "bücher.example": ("http://xn--bcher-kva.example", "xn--a.example"),
    "t.me/*": ("t.me/someone", "it isn't me|at.me|t.men"),
    "*.xyz": ("win.xyz/a", "xyz|win.xyzzy"),
    "scam.*/": ("scam.net|scam.org/a", "a scam|scampi.net"),
    "casino*": ("casinos|casino", "occasino"),
    "*coin": ("bitcoin", "coins"),
    "f*ck": ("fuck|f*ck|fck", "for the luck"),
    "buy * followers": (
        "buy followers|buy 500 real followers",
        "buy a b c d followers|buyer followers",
    ),
    "555-01##": (
        "call 555 0142|5550199|555-O1OO|five five five oh one four two"
        "|triple five zero one twenty one"
        "|٥٥٥٠١٤٢",
        "555-01|555-01423|555-01ab",
    ),
    "win 2500": ("win 2,500|win two thousand five hundred", "win 25000"),
    "buy one get one": ("Buy 1, get 1", "buy 2 get 1"),
    "polka dot": ("Polka-Dot", "polka"),
    "scam dot example": ("scam dot example|scam.example", "scam example"),
    "two double beds": ("2 double beds", "2 beds"),
    "1488": ("1488", "14.88|21488"),
    "#tag": ("#TAG", "tag|1tag"),
    "@seller": ("ask @seller", "a seller"),
    "want pills?": ("want pills", "want pillows"),
    "🍆💦": ("hi🍆 💦", "🍆"),
}


@pytest.mark.parametrize("pattern", CASES)
def test_a_pattern_finds_its_words_in_any_guise_and_no_others(pattern):
    policy, (same, other) = prepared(pattern), CASES[pattern]
    assert [text for text in same.split("|") if not sightings(policy, shown(text))] == []
    assert [text for text in other.split("|") if sightings(policy, shown(text))] == []


@pytest.mark.parametrize(
    ("patterns", "reason"),
    [
        (["", " \t"], "is empty"),
        (["*", "* *", "*a*", "#", "...", "\u200b", "*.*/"], "nearly any text"),
        (["a" * 201], "201 characters"),
        (
            ["(a+)+$", "free.*coins", r"\d+", "cat|dog", "^buy", "[0-9]", "a{2}", "colou?r", "/x/"],
            "regular expression",
        ),
    ],
)
def test_a_faulty_pattern_is_refused_with_the_reason(patterns, reason):
    for pattern in patterns:
        with pytest.raises(QueryError, match=reason):
            prepared(pattern)


@settings(max_examples=150, deadline=None)
@given(st.text(max_size=12), st.text(max_size=30))
def test_any_pattern_is_refused_or_finds_itself(pattern, other):
    try:
        policy = prepared(pattern)
    except QueryError:
        return
    sightings(policy, shown(other))
    assert set(pattern) & set("*#") or sightings(policy, shown(pattern))


def test_a_pattern_that_would_make_a_regular_expression_hang_is_answered():
    policy = prepared("a*" * 40 + "b", *(f"site{number}.example" for number in range(3000)))
    assert not sightings(policy, shown("b" + "a" * 1000))
    (found,) = sightings(policy, shown("a " * 500 + "site2999.example" + " a" * 500))
    assert len(found.text) == 200
    assert "site2999.example" in found.text


def test_neighbouring_lines_are_read_together_and_distant_ones_are_not():
    def frame(*boxes):
        return Detections.of(["COINS now", "get FREE"], [2, 2], [3, 3], [0.8, 1], boxes)

    policy = prepared("free coins")
    (found,) = sightings(policy, frame((0.25, 0.5, 0.75, 0.625), (0.375, 0.375, 0.5, 0.5)))
    assert (found.start, found.end, found.text) == (2, 3, "get FREE COINS now")
    assert found.region == (0.25, 0.375, 0.75, 0.625)
    assert found.score == pytest.approx(0.9)
    assert sightings(policy, frame((0.52, 0.49, 0.8, 0.59), (0.2, 0.5, 0.5, 0.6)))
    assert not sightings(policy, frame((0.2, 0.9, 0.8, 0.95), (0.2, 0.1, 0.8, 0.15)))
    assert not sightings(policy, shown("free", 0), shown("coins", 1))


def test_speech_is_matched_across_windows_but_not_across_a_long_pause():
    policy = prepared("free coins")
    windows = spoken("come and get free", 46), spoken("coins", 48), spoken("today", 49)
    (found,) = sightings(policy, *windows)
    assert (found.start, found.end, found.text) == (47.2, 48.3, "free coins")
    assert not sightings(policy, spoken("get free"), spoken("coins", 9))


def test_repeats_join_and_only_the_best_is_kept_below_the_threshold():
    windows = [shown("free coins", at, score) for at, score in [(0, 0.6), (1, 0.75), (7, 0.625)]]
    found = sightings(prepared("free coins"), *windows)
    assert [(one.start, one.end, one.score) for one in found] == [(0, 2, 0.75), (7, 8, 0.625)]
    (best,) = sightings(prepared("free coins", threshold=0.9), *windows)
    assert (best.start, best.score) == (1, 0.75)


def test_an_endless_source_keeps_its_first_and_latest_stretches():
    rows = Detections.join([shown("spam", 5 * number) for number in range(1200)])
    found = sightings(prepared("spam"), rows)
    assert (len(found), found[0].start, found[-1].start) == (1000, 0, 5995)


def test_classes_are_found_by_any_of_their_names():
    matcher = ClassesMatcher(Options())
    names = ["Revolver"], ["assault rifle"], ["gun"]
    labelling = matcher.begin(
        [matcher.prepare(PolicyInputs(threshold=0.5, classes=n)) for n in names]
    )
    labels = ["revolver, six-gun", "assault_rifle", "revolver, six-gun"]
    labelling.push([Detections.of(labels, [0, 0, 1], [1, 1, 2], [0.5, 0.25, 0.75])])
    found = [[(one.start, one.end, one.score) for one in own] for own in labelling.sightings()]
    assert found == [[(0, 2, 0.75)], [(0, 1, 0.25)], []]
    with pytest.raises(QueryError, match="has no name"):
        matcher.prepare(PolicyInputs(threshold=0.5, classes=[" "]))


def test_a_class_that_the_classifier_does_not_have_is_refused():
    matcher, known = ClassesMatcher(Options()), ["revolver, six-gun", "rifle"]
    matcher.prepare(PolicyInputs(threshold=0.5, classes=["Six-Gun"], known_classes=known))
    with pytest.raises(QueryError, match=r'no class "revolvr" .*revolver'):
        matcher.prepare(PolicyInputs(threshold=0.5, classes=["revolvr"], known_classes=known))
