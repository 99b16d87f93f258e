"""The CSV file of matches, as people read it and as the VSC22 scorer does."""

import pytest

from vidmod import Match, QueryError, Verdict
from vidmod.tables.vsc import MatchWriter

HEADER = "query_id,ref_id,score,query_start,query_end,ref_start,ref_end"
TIMES = "1.0,2.0,3.0,4.0"


def match(item, score=0.9, bank="default"):
    times = {"query_start": 1, "query_end": 2, "item_start": 3, "item_end": 4}
    return Match(bank=bank, item=item, score=score, flagged=score > 0.5, **times)


def verdict(query, *matches):
    return Verdict(query=query, status="match" if matches else "clear", matches=matches)


def written(folder, *verdicts, **options):
    with MatchWriter(str(folder / "matches.csv"), **options) as writer:
        for one in verdicts:
            writer.write(one)
    return (folder / "matches.csv").read_text().splitlines()


def test_weak_matches_come_only_on_request_and_are_marked(tmp_path):
    found = verdict("up/a.mp4", match("=b.mp4"), match("c.mp4", 0.2))
    assert written(tmp_path, found) == [HEADER, f"up/a.mp4,'=b.mp4,0.9,{TIMES}"]
    assert written(tmp_path, found, include_weak=True) == [
        f"{HEADER},flagged",
        f"up/a.mp4,'=b.mp4,0.9,{TIMES},1",
        f"up/a.mp4,c.mp4,0.2,{TIMES},0",
    ]


def test_plain_ids_have_no_folder_no_suffix_and_no_extra_column(tmp_path):
    first = verdict("up/Q100001.mp4", match("refs/R200001.mp4"), match("R2", 0.2))
    second = verdict("up/07.mp4", match("refs/R200001.mp4"), match("7.mkv"))
    assert written(tmp_path, first, second, include_weak=True, plain_ids=True) == [
        HEADER,
        f"Q100001,R200001,0.9,{TIMES}",
        f"Q100001,R2,0.2,{TIMES}",
        f"Q000007,R200001,0.9,{TIMES}",
        f"Q000007,R000007,0.9,{TIMES}",
    ]


@pytest.mark.parametrize(
    ("verdicts", "message"),
    [
        ([verdict("a/Q1.mp4"), verdict("b/Q1.mp4")], '"a/Q1.mp4" and "b/Q1.mp4" would both get'),
        ([verdict("7.mp4"), verdict("Q000007.mp4")], 'both get the id "Q000007"'),
        ([verdict("Q1", match("R1.mp4"), match("R1.mkv"))], 'both get the id "R1"'),
        ([verdict("Q1", match("R1"), match("R1", bank="other"))], 'in the bank "other" would both'),
        ([verdict("upload.mp4", match("R1"))], 'reject "upload.mp4".* starts with Q'),
        ([verdict("Q1", match("R1"), match("film.mp4"))], 'reject "film.mp4".* starts with R'),
    ],
)
def test_ids_that_the_scorer_would_confuse_or_reject_are_refused(tmp_path, verdicts, message):
    with pytest.raises(QueryError, match=message):
        written(tmp_path, *verdicts, plain_ids=True)
    assert (tmp_path / "matches.csv").read_text().splitlines() == [HEADER]
