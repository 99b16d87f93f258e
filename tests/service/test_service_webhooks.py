"""Webhooks, sent to a receiver of the test's own."""

import json

import pytest
from service_helpers import Api, serving, until
from standardwebhooks import Webhook

import vidmod
from vidmod.review.terms import Terms
from vidmod.review.webhooks import Webhooks


@pytest.fixture(scope="module")
def api(new_store):
    with serving(new_store(), retry_seconds=(0.1, 0.1), webhook_seconds=60) as running:
        yield running


@pytest.fixture
def subscribe(api, receiver):
    """Gives a function that adds a webhook for a path of the receiver, until the test ends."""

    def add(path, *plan, **settings):
        receiver.plans[path] = list(plan)
        return api.admin.post("/v1/webhooks", json={"url": receiver.url + path} | settings).json()

    yield add
    for webhook in listed(api):
        assert api.admin.delete(f"/v1/webhooks/{webhook['id']}").status_code == 204


def listed(api):
    return api.admin.get("/v1/webhooks").json()["results"]


def test_each_event_is_signed_and_goes_only_where_it_is_wanted(api, short, receiver, subscribe):
    secret = subscribe("/all?key=hush")["secret"]
    subscribe("/appeals", events=["appeal.decided"])
    assert "no token named" in subscribe("/other", submitter="other")["detail"]
    api.token("other", "submit")
    subscribe("/other", submitter="other")
    check = api.check(short.copy, id="told", uploader="u")
    api.decide(case := check["case"]["id"], "confirm")
    api.platform.post("/v1/checks/told/appeal", json={"statement": "Mine."})
    api.decide(case, "dismiss", "bob", "It is theirs.")
    until(lambda: not any(webhook["waiting"] for webhook in listed(api)))

    bodies = [Webhook(secret).verify(body, head) for head, body in receiver.of("/all?key=hush")]
    names = {"id": "told", "submitter": "platform", "uploader": "u", "case": case}
    assert {body["type"]: body["data"] for body in bodies} == {
        "check.done": names | {"verdict": check["verdict"]},
        "case.decided": names | {"version": 2, "outcome": "confirmed", "reason": "It is so."},
        "appeal.decided": names | {"version": 4, "outcome": "dismissed", "reason": "It is theirs."},
    }
    assert [json.loads(body)["type"] for _, body in receiver.of("/appeals")] == ["appeal.decided"]
    assert receiver.of("/other") == []
    assert secret not in json.dumps(listed(api))
    trail = api.admin.get("/v1/audit?action=webhook").text
    assert ("webhook.added" in trail, "hush" in trail, secret in trail) == (True, False, False)


def test_failures_are_retried_and_redirects_are_not_followed(api, short, receiver, subscribe):
    webhook = subscribe("/flaky", 500, 307, 302)
    api.check(short.clear)
    (state,) = until(lambda: [one for one in listed(api) if one["failed"]])
    assert (state["problem"], len(receiver.requests)) == ("it answered 302.", 3)
    api.admin.post(f"/v1/webhooks/{webhook['id']}/retry")
    until(lambda: listed(api)[0]["waiting"] == 0)
    tries = receiver.of("/flaky")
    assert len(tries) == len(receiver.requests) == 4
    assert len({(headers["webhook-id"], body) for headers, body in tries}) == 1


def test_the_messages_of_an_address_that_is_gone_wait(api, short, receiver, subscribe, tmp_path):
    webhook = subscribe("/gone", 410, 204, 204, 410)
    api.check(short.clear)
    until(lambda: not listed(api)[0]["enabled"])
    api.check(short.clear)
    assert (listed(api)[0]["waiting"], listed(api)[0]["failed"], len(receiver.requests)) == (
        0,
        2,
        1,
    )
    api.admin.post(f"/v1/webhooks/{webhook['id']}/retry")
    until(lambda: len(receiver.accepted) == 2 and not listed(api)[0]["waiting"])

    api.store.backup(tmp_path / "copy")
    with vidmod.open(tmp_path / "copy") as copy:
        assert [one.enabled for one in Api(copy).desk.webhooks.all()] == [False]
    api.check(short.clear)
    until(lambda: listed(api)[0]["failed"])
    Webhooks(api.desk.database, Terms(keep_days=0)).drop_failed()
    assert listed(api)[0]["failed"] == 0


def test_a_hanging_address_holds_up_no_check_and_no_other(api, short, receiver, subscribe):
    subscribe("/hangs", *["hang"] * 10)
    subscribe("/answers")
    for _ in range(10):
        api.check(short.clear)
    until(lambda: len(receiver.of("/answers")) == 10, seconds=30)
    assert listed(api)[0]["waiting"] == 10


def test_only_web_addresses_are_taken(api):
    for url in ("file:///a", "here", "http://", "http://127.0.0.1:x/", "http://127.0.0.1/a b"):
        assert api.admin.post("/v1/webhooks", json={"url": url}).status_code == 422
    assert listed(api) == []
