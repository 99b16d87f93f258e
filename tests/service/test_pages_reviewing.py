"""Each job of a reviewer and of an admin, in Chromium."""

import json
import re

import pytest
from clips import save, scene
from pages_helpers import HOSTILE, SHOWN, match
from playwright.sync_api import expect
from service_helpers import until

from vidmod.results import Label


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    return save(tmp_path_factory.mktemp("copy") / "copy.mp4", scene(1, 4, start=6))


def decide(page, key, reason):
    expect(page.get_by_label("Reason", exact=True)).to_be_visible()
    page.keyboard.press(key)
    page.keyboard.insert_text(reason)
    page.keyboard.press("Control+Enter")


def at_case(page, number):
    expect(page).to_have_title(f"Case {number} · vidmod review")


def decision_card(page):
    return page.get_by_role("region", name="Decision")


def test_signing_in_and_out(site, visit):
    def sign_in(token):
        page.get_by_label("Your token").fill(token)
        page.keyboard.press("Enter")

    page = visit(None)
    sign_in("wrong")
    expect(page.get_by_role("alert")).to_contain_text("not known")
    sign_in(site.api.token("platform", "submit"))
    expect(page.get_by_role("alert")).to_contain_text("can only submit")
    sign_in(site.api.token("ann", "review"))
    expect(page.get_by_role("heading", name="Nothing is waiting")).to_be_visible()
    expect(page.get_by_role("link", name="Audit trail")).to_have_count(0)
    kept = page.evaluate("localStorage['vidmod.session']")
    assert site.api.token("ann", "review") not in kept

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Your token")).to_be_focused()
    headers = {"Authorization": f"Bearer {json.loads(kept)['key']}"}
    assert site.admin.get("/v1/me", headers=headers).status_code == 401


def test_working_through_the_queue_by_keyboard(site, visit, copy):
    cases = [site.submit(copy, uploader="keys") for _ in range(4)]
    page = visit("ann", "?uploader=keys")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Take the next case")
    page.keyboard.press("Escape")
    page.keyboard.press("n")
    for case, key in zip(cases, "cde", strict=False):
        at_case(page, case)
        decide(page, key, f"Because of {key}.")
        expect(page.get_by_role("button", name="Next case")).to_be_focused()
        page.keyboard.press("Enter")
    at_case(page, cases[3])
    page.keyboard.press("q")
    expect(page.get_by_role("row")).to_have_count(3)
    until(lambda: site.case(cases[3])["claimed_by"] is None)
    made = [(d["decision"], d["reason"]) for case in cases for d in site.case(case)["decisions"]]
    assert made == [
        ("confirm", "Because of c."),
        ("dismiss", "Because of d."),
        ("escalate", "Because of e."),
    ]

    for key in ("j", "j", "k", "Enter"):
        page.keyboard.press(key)
    expect(decision_card(page)).to_contain_text("an admin must decide")
    admin = visit("admin", f"cases/{cases[2]}")
    expect(admin.locator(".notice")).to_contain_text("ann escalated it: Because of e.")
    admin.get_by_label("Dismiss", exact=False).first.check()
    admin.get_by_label("Usual reasons").select_option("The uploader has the rights.")
    admin.get_by_role("button", name="Dismiss the case").click()
    until(lambda: site.case(cases[2])["outcome"] == "dismissed")


def test_next_goes_back_to_a_case_that_an_admin_has_reopened(site, visit):
    old, current, _ = (site.submit(b"junk", "junk", uploader="again") for _ in range(3))
    site.api.decide(old, "dismiss", "cyd")
    admin = visit("admin", f"cases/{old}")
    admin.get_by_role("button", name="Reopen").click()
    admin.get_by_label("Why").fill("It was a slip.")
    admin.keyboard.press("Control+Enter")
    expect(admin.get_by_role("region", name="History")).to_contain_text("reopened the case")
    until(lambda: site.case(old)["claimed_by"])
    admin.get_by_role("link", name="Back to the queue").click()
    until(lambda: not site.case(old)["claimed_by"])

    page = visit("ann", f"cases/{current}?uploader=again")
    decide(page, "d", "It is harmless.")
    page.get_by_role("button", name="Next case").click()
    at_case(page, old)
    page.keyboard.press("n")  # A skip does pass over it.
    at_case(page, current + 1)
    for case in (old, current + 1):
        site.client("admin").delete(f"/v1/cases/{case}/claim?force=true")
        site.api.decide(case, "dismiss", "ann")


def test_filters_and_pages(site, visit, copy):
    broken = [site.submit(b"junk", f"{number}.bin", uploader="many") for number in range(26)]
    site.submit(copy, uploader="many")
    page = visit("ann")
    rows = page.locator("tbody tr")
    page.get_by_label("Uploader").fill("many")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Next page").click()
    expect(rows).to_have_text(
        [re.compile(f"Case {broken[-1]} .*Could not check"), re.compile("Copy of 1.mp4")]
    )
    page.get_by_role("link", name="Previous page").click()
    expect(rows).to_have_count(25)
    page.get_by_label("Bank").focus()
    page.get_by_label("Bank").select_option("default")
    expect(rows).to_have_count(1)
    expect(page.get_by_label("Bank")).to_be_focused()
    page.get_by_label("Claimed by").select_option("Me")
    expect(page.get_by_role("heading", name="No case fits")).to_be_visible()


def test_two_reviewers_get_different_cases_and_a_lost_claim_is_told(site, visit):
    first, second, third = (site.submit(b"junk", "a.bin", uploader="two") for _ in range(3))
    ann, bob = visit("ann", "?uploader=two"), visit("bob", "?uploader=two")
    for page, case in ((ann, first), (bob, second), (bob, third)):
        page.keyboard.press("n")
        at_case(page, case)
    bob.goto(f"{site.api.url}/#/cases/{first}")
    expect(decision_card(bob)).to_contain_text("ann is reviewing this case")

    admin = visit("admin", f"cases/{first}")
    admin.get_by_role("button", name="Take it over").click()
    expect(admin.get_by_label("Reason", exact=True)).to_be_visible()
    decide(ann, "c", "Too late.")
    expect(ann.get_by_text("You no longer hold this case. admin has taken it.")).to_be_visible()
    assert site.case(first)["decisions"] == []

    admin.get_by_role("button", name="Sign out").click()
    expect(admin.get_by_label("Your token")).to_be_visible()
    ann.get_by_role("button", name="Try to claim it").click()
    expect(ann.get_by_label("Reason", exact=True)).to_have_value("Too late.")


def test_an_appeal_is_heard_by_another_and_gives_a_statement(site, visit, copy):
    case = site.submit(copy, id="appealed")
    site.api.decide(case, "confirm", "ann", "It is the film.")
    site.admin.post("/v1/checks/appealed/appeal", json={"statement": "I made it."})
    expect(decision_card(visit("ann", f"cases/{case}"))).to_contain_text("another reviewer must")

    page = visit("bob", f"cases/{case}")
    expect(page.locator(".notice")).to_contain_text(
        re.compile("I made it.*ann had.*It is the film")
    )
    decide(page, "c", "The studio made it.")
    page.get_by_role("button", name="Statement of reasons").click()
    page.get_by_label("The clause or the law").fill("Clause 4")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Download as JSON")).to_be_focused()
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    statement = json.loads(download.value.path().read_text())
    assert statement["incompatible_content_ground"] == "Clause 4"
    assert statement["incompatible_content_explanation"] == "The studio made it."


def test_teaching_the_store(site, visit, tmp_path):
    def teach(key, told, **values):
        expect(page.get_by_role("button", name="Exclude this stretch")).to_be_enabled()
        page.keyboard.press(key)
        expect(page.get_by_role("dialog")).to_be_visible()
        for name, value in values.items():
            page.locator(f"dialog [name={name}]").fill(value)
        page.keyboard.press("Control+Enter")
        expect(page.locator(".toast")).to_contain_text(told)

    store, upload = site.store, save(tmp_path / "up.mp4", scene(2, 5, start=10))
    store.set_policy("rule", examples=save(tmp_path / "example.mp4", scene(2, 2, start=10)))
    case = site.submit(upload)
    page = visit("ann", f"cases/{case}")
    teach("3", "Excluded 0:09.0\u20130:16.0", start="9", end="16", reason="An intro.")
    assert [(e.start, e.end, e.reason) for e in store.item("2.mp4").excluded] == [
        (9, 16, "An intro.")
    ]
    expect(page.get_by_role("img", name="Excluded, 0:09.0\u20130:16.0")).to_be_visible()
    expect(page.get_by_role("region", name="History")).to_contain_text("ann excluded 0:09.0")
    teach("1", "Banked in known", bank="known")
    teach("2", "Allowed, in allowed", id="trailer")
    assert store.item(f"case-{case}", bank="known").seconds == pytest.approx(5, abs=0.1)
    assert [item.item for item in store.items(banks="allowed")] == ["trailer"]
    teach("4", "as an example of rule", start="0", end="2")
    teach("5", "as a counter-example of rule", start="3", end="5")
    policy = store.policy("rule")
    assert [(e.start, e.end) for e in (policy.examples[-1], *policy.unlike)] == [(0, 2), (3, 5)]

    page.keyboard.press("1")
    page.get_by_label("Bank", exact=True).fill("allowed")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("allowlist")
    store.remove_policy("rule")


def test_admins_see_what_is_dismissed_and_the_audit_trail(site, visit, tmp_path):
    site.store.add(item := save(tmp_path / "stock.mp4", scene(31, 4)), bank="stock")
    cases = [site.submit(item) for _ in range(3)]
    for case, decision in zip(cases, ("dismiss", "dismiss", "confirm"), strict=True):
        site.api.decide(case, decision, "cyd", f"Reason {case}.")
    page = visit("admin", "dismissals")
    expect(page.get_by_role("row", name="stock.mp4")).to_contain_text("2 of 367%")
    page.get_by_role("link", name="stock.mp4").click()
    expect(page.locator("tbody tr")).to_have_text([re.compile("Dismissed")] * 2)

    page.get_by_role("link", name="Audit trail").click()
    expect(page.get_by_role("row", name="added the item stock.mp4")).to_contain_text("command line")
    page.get_by_label("Who").fill("cyd")
    page.get_by_label("What").select_option("Confirmations")
    expect(page.locator("tbody tr")).to_have_text([re.compile(f"cyd.*Reason {cases[2]}.")])
    expect(visit("ann", "audit").get_by_role("alert")).to_contain_text("Your role cannot see this")


def test_users_text_stays_text_and_fits_a_narrow_window(site, visit, copy):
    long = HOSTILE + "w" * 120
    found = match(long, (0, 1), (0, 1), metadata={long: [long]}, evidence={long: 1})
    label = Label(policy=long, score=1, flagged=True, start=0, end=1, text=long)
    case = site.case_with(copy, seconds=4, matches=[found], labels=[label], error=long)
    site.api.decide(case, "escalate", "ann", long)
    site.submit(b"junk", long.replace('"', ""), uploader=long.replace("\u202e", ""))
    page = visit("admin")
    page.set_viewport_size({"width": 360, "height": 740})
    for address, heading in (
        ("?order=newest", "Queue"),
        (f"cases/{case}", "upload"),
        ("audit", "Audit trail"),
    ):
        page.goto(f"{site.api.url}/#/{address}")
        expect(page.locator("h1")).to_have_text(heading)
        expect(page.locator("main")).to_contain_text(SHOWN)
        assert "\u202e" not in page.content()
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_claim_is_renewed_until_its_reviewer_walks_away(site, visit):
    def after(minutes):
        before = site.api.desk.cases.row(case).claimed_until
        page.clock.fast_forward(minutes * 60_000)
        return lambda: site.api.desk.cases.row(case).claimed_until > before

    case, page = site.submit(b"junk", "a.bin"), visit("ann")
    page.clock.install()
    page.goto(f"{site.api.url}/#/cases/{case}")
    page.get_by_label("Reason", exact=True).fill("Half a")
    until(after(minutes=2))
    expect(page.get_by_label("Reason", exact=True)).to_be_focused()
    is_renewed = after(minutes=15)
    page.wait_for_timeout(500)
    assert not is_renewed()
    page.keyboard.press("Shift")
    until(is_renewed)


def test_the_service_going_down_and_a_revoked_token_lose_no_typing(site, visit):
    case = site.submit(b"junk", "a.bin")
    page = visit("dan", f"cases/{case}")
    page.context.set_offline(True)
    decide(page, "d", "Nothing wrong.")
    expect(decision_card(page).get_by_role("alert")).to_contain_text("did not answer")
    page.get_by_role("link", name="Queue", exact=True).click()
    expect(page.get_by_role("heading", name="The service cannot be reached")).to_be_visible()
    page.context.set_offline(False)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("h1")).to_have_text("Queue")
    page.go_back()
    expect(page.get_by_label("Reason", exact=True)).to_have_value("Nothing wrong.")

    site.api.desk.tokens.revoke("dan")
    page.get_by_role("button", name="Dismiss the case").click()
    expect(page.get_by_text("Your session has ended")).to_be_visible()
    assert site.case(case)["decisions"] == []
