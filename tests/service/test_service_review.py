"""Cases: the queue, claims, decisions, appeals, and what a reviewer can do from one."""

import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from clips import save, scene
from helpers import cli
from service_helpers import serving, until

_numbers = itertools.count()


@pytest.fixture
def uploader():
    """A name that picks out one test's cases from those of the module."""
    return f"uploader-{next(_numbers)}"


def new_case(api, file, **fields):
    return api.check(file, **fields)["case"]["id"]


def act(api, case, by=None, **body):
    return (by or api.admin).post(f"/v1/cases/{case}/actions", json=body)


def test_the_queue_has_filters_and_pages(api, short, uploader):
    files = short.copy, b"junk", short.copy, short.copy
    first, broken, second, third = (new_case(api, file, uploader=uploader) for file in files)
    ann = api.client("ann", "review")
    api.decide(first, "dismiss")
    api.decide(second, "escalate")
    ann.post(f"/v1/cases/{third}/claim")

    def found(**query):
        page = ann.get("/v1/cases", params={"uploader": uploader} | query).json()
        return [case["id"] for case in page["results"]], page["next"]

    assert found(limit=3) == ([first, broken, second], str(second))
    assert found(limit=3, after=second) == ([third], None)
    assert found(order="newest", after=second) == ([broken, first], None)
    assert found(state=["open", "escalated"])[0] == [broken, second, third]
    assert found(kind="error")[0] == [broken]
    assert found(outcome="dismissed")[0] == [first]
    assert found(bank="default", item="item.mp4")[0] == [first, second, third]
    assert found(bank="default", item="other")[0] == found(policy="none")[0] == []
    assert (found(claim="mine")[0], found(claim="free", state="open")[0]) == ([third], [broken])
    (line,) = ann.get("/v1/cases", params={"uploader": uploader, "claim": "mine"}).json()["results"]
    assert (line["items"], line["claimed_by"]) == ([{"bank": "default", "item": "item.mp4"}], "ann")
    assert ann.get("/v1/cases/counts").json()["escalated"] >= 1


def test_no_two_reviewers_get_one_case(api, uploader):
    cases = [new_case(api, b"junk", uploader=uploader) for _ in range(5)]
    reviewers = [api.client(f"reviewer{n}", "review") for n in range(8)]
    route = f"/v1/cases/next?uploader={uploader}"
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda client: client.post(route), reviewers))
    holders = {r.json()["id"]: n for n, r in enumerate(replies) if r.status_code == 200}
    assert sorted(holders) == cases
    assert sorted(reply.status_code for reply in replies) == [200] * 5 + [204] * 3

    holder, claim = reviewers[holders[cases[0]]], f"/v1/cases/{cases[0]}/claim"
    assert holder.post(route).json()["id"] == cases[0]
    ann = api.client("ann", "review")
    for refused in (ann.post(claim), ann.delete(claim), api.decide(cases[0], "dismiss")):
        assert (refused.status_code, "has claimed this case" in refused.text) == (409, True)
    assert api.admin.delete(claim).status_code == 409
    assert ann.delete(f"{claim}?force=true").status_code == 409
    assert api.admin.delete(f"{claim}?force=true").status_code == 204
    assert ann.post(f"{route}&after={cases[0]}").status_code == 204
    assert ann.post(route).json()["id"] == cases[0]


def test_a_decision_needs_a_reason_and_is_made_once(api, short):
    case = new_case(api, short.copy)
    for reason in ("", "     ", "...", "x" * 2001, "nul\0"):
        assert api.decide(case, "confirm", reason=reason).status_code == 422
    names = [f"reviewer{n}" for n in range(6)]
    for name in names:
        api.client(name, "review")
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda name: api.decide(case, "confirm", name, version=1), names))
    assert sorted(reply.status_code for reply in replies) == [201] + [409] * 5
    winner = next(name for name, reply in zip(names, replies, strict=True) if reply.is_success)
    again = api.decide(case, "confirm", winner, version=1).json()
    assert (again["outcome"], again["version"], len(again["decisions"])) == ("confirmed", 2, 1)
    assert "closed" in api.decide(case, "dismiss", winner).text
    told = [(entry["action"], entry["actor"]) for entry in again["history"]]
    assert told == [("case.opened", "vidmod"), ("case.confirmed", winner), ("case.viewed", winner)]


def test_an_escalated_case_goes_to_an_admin(api, uploader):
    case = new_case(api, b"junk", uploader=uploader)
    assert "an admin must" in api.decide(case, "escalate").json()["barred"]
    route = f"/v1/cases/next?uploader={uploader}"
    assert api.client("bob", "review").post(route).status_code == 204
    assert api.decide(case, "dismiss", "bob").status_code == 409
    assert api.admin.post(route).json()["id"] == case
    assert api.decide(case, "escalate", "root").status_code == 409
    assert api.decide(case, "dismiss", "root").json()["outcome"] == "dismissed"


def test_an_appeal_goes_to_another_reviewer_and_only_once(api, short, uploader):
    case = new_case(api, short.copy, id="appealed", uploader=uploader)

    def appeal(words="I have a licence."):
        return api.platform.post("/v1/checks/appealed/appeal", json={"statement": words})

    assert "only a case that a reviewer has confirmed" in appeal().text
    confirmed = api.decide(case, "confirm").json()
    ends, closed = (datetime.fromisoformat(confirmed[key]) for key in ("media_until", "closed"))
    assert round((ends - closed).total_seconds()) == 30 * 86_400
    assert appeal().json()["case"]["state"] == appeal().json()["case"]["state"] == "appealed"

    route = f"/v1/cases/next?uploader={uploader}"
    assert api.client("ann", "review").post(route).status_code == 204
    assert "another reviewer" in api.decide(case, "confirm").text
    heard = api.client("bob", "review").post(route).json()
    assert (heard["appeal"]["statement"], heard["media_until"]) == ("I have a licence.", None)
    decisions = api.decide(case, "dismiss", "bob").json()["decisions"]
    assert [(one["reviewer"], one["on_appeal"]) for one in decisions] == [
        ("ann", False),
        ("bob", True),
    ]
    assert api.platform.get("/v1/checks/appealed").json()["case"]["outcome"] == "dismissed"
    assert "appealed already" in appeal("Once more.").text


def test_a_statement_of_reasons_has_the_fields_and_no_personal_data(api, short, uploader):
    case = new_case(api, short.copy, id="private-id", uploader=uploader)
    route = f"/v1/cases/{case}/statement"
    assert api.admin.get(route).status_code == 409
    api.decide(case, "confirm", "annabel", "A copy of a film.")
    statement = api.admin.get(route).json()
    assert api.platform.get("/v1/checks/private-id/statement").json() == statement
    assert api.platform.get("/v1/checks/private-id").json()["case"]["reason"] == "A copy of a film."
    assert [one["id"] for one in api.admin.get("/v1/cases?check=private-id").json()["results"]] == [
        case
    ]
    assert statement["incompatible_content_explanation"] == "A copy of a film."
    assert statement.keys() >= {
        *("decision_visibility", "decision_ground", "incompatible_content_ground", "puid"),
        *("decision_facts", "content_type", "category", "territorial_scope", "content_date"),
        *("application_date", "source_type", "automated_detection", "automated_decision"),
    }
    private = "annabel", uploader, "private-id", ".mp4"
    assert not any(word in json.dumps(statement) for word in private)
    assert api.admin.get(f"{route}?ground=illegal").status_code == 422
    illegal = api.admin.get(f"{route}?ground=illegal&rule=A law&country=FR").json()
    assert (illegal["illegal_content_legal_ground"], illegal["territorial_scope"]) == (
        "A law",
        ["FR"],
    )


def test_a_case_can_teach_the_store(api, short):
    def status(file):
        return api.check(file)["verdict"]["status"]

    case, ann = new_case(api, short.copy), api.client("ann", "review")
    assert act(api, case, ann, action="exclude").status_code == 409
    ann.post(f"/v1/cases/{case}/claim")
    assert act(api, case, ann, action="exclude", match=9).status_code == 422
    entry = act(api, case, ann, action="exclude").json()["history"][-1]
    assert (entry["actor"], entry["subject"]["item"]) == ("ann", "item.mp4")
    assert status(short.copy) == "clear"
    api.store.clear_exclusions("item.mp4")

    api.decide(case, "dismiss")
    assert act(api, case, ann, action="allow").is_success
    assert status(short.copy) == "clear"
    assert "flags nothing" in act(api, case, action="bank", bank="allowed").text
    api.store.remove_bank("allowed", with_items=True)

    api.send(short.other, "/v1/policies/rule/examples", api.admin).raise_for_status()
    labelled = api.admin.get(f"/v1/cases/{new_case(api, short.other)}").json()
    assert (labelled["kind"], labelled["policies"]) == ("label", ["rule"])
    assert act(api, case, action="example", policy="none").status_code == 404
    act(api, case, action="counter_example", policy="rule", end=2).raise_for_status()
    act(api, labelled["id"], action="example", policy="rule", start=1).raise_for_status()
    rule = api.store.policy("rule")
    assert (len(rule.examples), rule.unlike[0].name, rule.unlike[0].end) == (2, f"case-{case}", 2)

    api.decide(labelled["id"], "dismiss")
    dismissals = api.admin.get("/v1/dismissals").json()
    assert dismissals["policies"] == [{"policy": "rule", "dismissed": 1, "decided": 1}]
    assert dismissals["items"][0]["item"] == "item.mp4"
    api.store.remove_policy("rule")
    assert status(short.other) == "clear"
    act(api, labelled["id"], action="bank", bank="reported").raise_for_status()
    assert api.check(short.other)["verdict"]["matches"][0]["item"] == f"case-{labelled['id']}"
    assert api.store._engine.catalog.get("reported", f"case-{labelled['id']}").source is None


def test_a_reviewer_teaches_only_what_the_case_shows(api, short):
    case, ann = new_case(api, short.copy), api.client("ann", "review")
    api.store.set_policy("unrelated", examples=short.third)
    ann.post(f"/v1/cases/{case}/claim")
    assert "only what matched" in act(api, case, ann, action="exclude", start=0, end=1e9).text
    assert act(api, case, ann, action="counter_example", policy="unrelated").status_code == 409
    assert "Give another id" in act(api, case, ann, action="bank", id="item.mp4").text
    assert api.decide(case, "confirm").json()["actions"] == ["bank", "example"]
    assert [act(api, case, ann, action=a).status_code for a in ("allow", "exclude")] == [409, 409]
    assert api.store.item("item.mp4").excluded == []
    api.store.remove_policy("unrelated")


def test_an_outcome_that_turns_disables_what_the_case_taught(api):
    file = save(api.store.path.parent / "own.mp4", scene(41, 3)[::4], fps=4)
    api.store.set_policy("own", examples=file)
    case = new_case(api, file, id="turns")
    api.store.remove_policy("own")
    api.decide(case, "confirm", "root")
    act(api, case, action="bank", bank="taught").raise_for_status()
    api.platform.post("/v1/checks/turns/appeal", json={"statement": "It is mine."})
    assert "nobody could hear it" in api.decide(case, "escalate").text
    upheld = api.decide(case, "dismiss").json()
    assert api.check(file)["verdict"]["status"] == "clear"

    act(api, case, action="allow", bank="spared").raise_for_status()
    route, body = f"/v1/cases/{case}/reopen", {"reason": "A slip.", "version": upheld["version"]}
    reopened = api.admin.post(route, json=body).json()
    assert (reopened["state"], reopened["outcome"], reopened["media_until"]) == (
        "appealed",
        None,
        None,
    )
    assert "another reviewer" in reopened["barred"]
    assert api.admin.post(route, json=body).status_code == 409
    assert api.platform.get("/v1/checks/turns").json()["case"]["reason"] is None
    api.decide(case, "confirm").raise_for_status()
    assert [item.enabled for item in api.store.items(banks=["taught", "spared"])] == [False, False]


def test_an_admin_can_erase_an_upload_and_who_sent_it(api, tmp_path):
    (file := tmp_path / "private-name.mp4").write_bytes(b"private-bytes")
    case = new_case(api, file, id="gone", uploader="private-person")
    api.decide(case, "confirm")
    api.platform.post("/v1/checks/gone/appeal", json={"statement": "private-words"})
    assert api.admin.delete(f"/v1/cases/{case}/upload").status_code == 204
    files = [*api.store.path.glob("catalog*"), *api.uploads()]
    traces = [f"private-{part}".encode() for part in ("name", "bytes", "person", "words")]
    assert not any(trace in path.read_bytes() for path in files for trace in traces)
    assert api.admin.get(f"/media/cases/{case}/upload/preview").status_code == 410
    history = api.admin.get(f"/v1/cases/{case}").json()["history"]
    assert "case.erased" in [entry["action"] for entry in history]
    assert {"what": "upload"} not in [entry["details"] for entry in history]


def test_claims_lapse_and_media_goes_when_no_case_needs_it(new_store, short):
    terms = {"claim_seconds": 0.5, "grace_seconds": 0.1, "appeal_days": 3 / 86_400}
    with serving(new_store(), **terms) as api:
        late, appealed, dismissed = (new_case(api, short.copy, id=id) for id in "abc")
        api.client("ann", "review").post(f"/v1/cases/{late}/claim").raise_for_status()
        time.sleep(0.5)
        assert api.client("bob", "review").post("/v1/cases/next").json()["id"] == late

        act(api, dismissed, action="bank", bank="kept", keep_file=True).raise_for_status()
        api.decide(dismissed, "dismiss")
        api.decide(appealed, "confirm")
        api.platform.post("/v1/checks/b/appeal", json={"statement": "No."}).raise_for_status()
        api.decide(late, "confirm", "bob")
        until(lambda: len(api.uploads()) == 1)
        found = [api.admin.get(f"/v1/cases/{case}").json() for case in (late, appealed, dismissed)]
        assert [case["has_media"] for case in found] == [False, True, False]
        assert "case.media_deleted" in [entry["action"] for entry in found[0]["history"]]
        assert "is over" in api.platform.post("/v1/checks/a/appeal", json={"statement": "No."}).text
        assert act(api, late, action="allow").status_code == 410
        assert act(api, dismissed, api.client("ann"), action="exclude").status_code == 409

        (kept,) = api.desk.media.kept.iterdir()
        assert kept.read_bytes() == short.copy.read_bytes()
    assert cli(api.store.path, "remove", "--bank", "kept", f"case-{dismissed}").exit_code == 0
    assert not kept.exists()
