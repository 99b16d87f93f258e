"""Tokens, roles, and requests that a fuzzer makes up from the schema."""

import re
import subprocess
import sys
import time

import pytest
from helpers import cli, json_lines
from service_helpers import serving

EVERYONE, REVIEWERS = {"submit", "review", "admin"}, {"review", "admin"}
# The first pattern that fits a route says who may use it. Any other route is for admins alone.
ALLOWED = {
    r"GET /(healthz|readyz)": {None, "wrong", *EVERYONE},
    r"GET /(metrics|openapi.json|v1/me)": EVERYONE,
    r"\w+ /v1/checks.*": {"submit", "admin"},
    r"\w+ /v1/cases/{case}/(reopen|upload)": {"admin"},
    r"\w+ /(v1/(cases|session|search)|media).*": REVIEWERS,
    r"GET /v1/(banks|policies).*": REVIEWERS,
}


@pytest.fixture(scope="module")
def api(new_store):
    with serving(new_store(), jobs=0) as running:
        yield running


def test_every_route_with_every_role(api):
    paths = api.admin.get("/openapi.json").json()["paths"]
    routes = [(method.upper(), path) for path in paths for method in paths[path]]
    routes += [("GET", "/openapi.json"), ("GET", "/media/cases/7/upload/preview")]
    routes += [("GET", "/media/cases/7/matches/0/preview")]
    assert len(routes) > 40
    for role in (None, "wrong", *sorted(EVERYONE)):
        secret = api.token(role, role) if role in EVERYONE else role
        headers = {"Authorization": f"Bearer {secret}"} if role else {}
        for method, path in routes:
            fits = (ALLOWED[p] for p in ALLOWED if re.fullmatch(p, f"{method} {path}"))
            reply = api.client().request(method, re.sub("{.*?}", "7", path), headers=headers)
            if role in next(fits, {"admin"}):
                assert reply.status_code not in (401, 403, 405, 500), (role, method, path)
            else:
                assert reply.status_code == (403 if role in EVERYONE else 401), (role, method, path)
    for path in ("/docs", "/nothing", "/v1/cases/", "/healthz/", "/static%2F..%2Fv1/me"):
        assert api.client().get(path).status_code == 401


def test_tokens_are_shown_once_and_stop_when_revoked(api):
    made = cli(api.store.path, "token", "add", "carol", "--role", "review")
    (secret,) = made.stdout.splitlines()

    def ask(secret, method="GET", path="/v1/me"):
        return api.client().request(method, path, headers={"Authorization": f"Bearer {secret}"})

    assert ask(secret).json() == {"name": "carol", "role": "review"}
    signed_in = ask(secret, "POST", "/v1/session")
    key, other = signed_in.json()["key"], ask(secret, "POST", "/v1/session").json()["key"]
    assert "set-cookie" not in signed_in.headers
    assert "access-control-allow-origin" not in signed_in.headers
    assert ask(key, "POST", "/v1/session").status_code == 409
    assert [ask(other, "DELETE", "/v1/session").status_code for _ in "ab"] == [204, 401]
    assert ask(key).json()["name"] == "carol"
    files = [path.read_bytes() for path in api.store.path.glob("catalog*")]
    assert not any(word.encode() in data for word in (secret, key) for data in files)

    listed = json_lines(cli(api.store.path, "token", "list", "--json"))
    assert {"name", "role", "added"} == next(one for one in listed if one["name"] == "carol").keys()
    for name, problem in (("carol", "Revoke it"), ("vidmod", "is not"), ("a b", "letters")):
        assert problem in cli(api.store.path, "token", "add", name, "--role", "admin").stderr
    assert 'closest: "carol"' in cli(api.store.path, "token", "revoke", "carl").stderr
    assert cli(api.store.path, "token", "revoke", "carol").exit_code == 0
    assert (ask(secret).status_code, ask(key).status_code) == (401, 401)

    session = api.desk.tokens.open_session(api.token("dave", "review"), seconds=0.01)
    time.sleep(0.02)
    assert ask(session.key).status_code == 401


def test_the_fuzzer_finds_no_server_error(new_store, short, tmp_path, request):
    """It is kept from adding a webhook, so that nothing is sent to an address that it made up."""
    examples = 60 if request.config.getoption("--thorough") else 4
    with serving(new_store()) as api:
        for file in (short.copy, short.copy, b"junk"):
            api.check(file, by=api.admin)
        api.service.courier._is_draining = True  # Nothing is delivered in any event.
        checks = "not_a_server_error,response_schema_conformance,status_code_conformance"
        options = {
            "--header": f"Authorization: Bearer {api.token('root', 'admin')}",
            "--checks": checks,
            "--phases": "fuzzing,coverage" if examples > 4 else "fuzzing",
            "--max-examples": examples,
            "--seed": 1,
            "--exclude-operation-id": "add_webhook",
            "--request-timeout": 120,
            "--suppress-health-check": "all",
        }
        (tmp_path / "schemathesis.toml").write_text(
            # With nothing banked, checks are rightly refused with 503. So this item must stay.
            "[[operations]]\ninclude-operation-id = ['remove_bank', 'remove_item', 'edit_item', "
            "'set_bank']\nparameters = { 'path.bank' = 'spare' }\n"
            "[[operations]]\ninclude-operation-id = 'readiness'\nenabled = false\n"
        )
        api.store.add(short.other, bank="spare", id="0")
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/openapi.json"]
        command += [f"{name}={value}" for name, value in options.items()]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout[-6000:] + run.stderr
        assert api.desk.webhooks.all() == []
        answered = api.admin.get("/metrics").text
        assert len(set(re.findall(r'vidmod_requests_total{route="(.*?)"', answered))) > 35
