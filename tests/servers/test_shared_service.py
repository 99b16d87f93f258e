"""Two hosts of the service on one store."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from service_helpers import receiving, serving, until

import vidmod


def test_hosts_share_checks_cases_and_media(shared, postgres, films, tmp_path):
    deployment, media = shared(), tmp_path / "media"
    for name in ("front", "back"):
        with vidmod.open(tmp_path / name) as store:
            store.init(deployment=deployment)
            store.add(films / "1.mp4")
            database = store.plan.deployment.catalog.url.rpartition("/")[2]

    def refusal(**settings):
        with pytest.raises(vidmod.StoreError) as error, serving(tmp_path / "back", **settings):
            pass
        return str(error.value)

    # The host that takes the uploads checks none, so each verdict is the other's work.
    with serving(tmp_path / "front", jobs=0, media=media) as front, receiving() as receiver:
        assert "Pass --media" in refusal()
        assert "Mount that one" in refusal(media=tmp_path / "local")
        with serving(tmp_path / "back", media=media) as back:
            front.admin.post("/v1/webhooks", json={"url": f"{receiver.url}/in"})
            files = {"a": films / "1.mp4", "b": b"junk", "c": b"more junk", "d": films / "2.mp4"}
            done = [front.check(file, id=id) for id, file in files.items()]
            assert [one["verdict"]["status"] for one in done] == [
                "match",
                "error",
                "error",
                "clear",
            ]

            hosts = [front, back] * 3
            reviewers = [host.client(f"r{n}", "review") for n, host in enumerate(hosts)]
            with ThreadPoolExecutor(6) as pool:
                replies = list(pool.map(lambda client: client.post("/v1/cases/next"), reviewers))
            holders = {r.json()["id"]: n for n, r in enumerate(replies) if r.status_code == 200}
            assert (sorted(holders), sum(r.status_code == 204 for r in replies)) == ([1, 2, 3], 3)
            hosts[holders[1]].decide(1, "confirm", f"r{holders[1]}").raise_for_status()
            appeal = front.platform.post("/v1/checks/a/appeal", json={"statement": "Mine."})
            assert appeal.json()["case"]["state"] == "appealed"
            back.decide(1, "dismiss").raise_for_status()
            until(lambda: not front.admin.get("/v1/webhooks").json()["results"][0]["waiting"])
            assert len(receiver.requests) == 6

            admin = front.admin
            assert admin.get("/v1/dismissals").json()["items"][0]["item"] == "1.mp4"
            assert len(admin.get("/v1/cases?bank=default&claim=free").json()["results"]) == 1
            assert 'vidmod_cases{state="open"} 2.0' in admin.get("/metrics").text
            assert admin.get(f"/v1/cases/{2**53}").status_code == 404
            body = {"action": "bank", "bank": "kept", "keep_file": True}
            admin.post("/v1/cases/1/actions", json=body).raise_for_status()
            assert len(list(media.glob("kept/*"))) == 1
            back.store.remove_bank("kept", with_items=True)
            back.store.remove("1.mp4")
            assert list(media.glob("kept/*")) == []
            assert admin.get("/v1/cases/1").json()["items"][0]["item"] == "(erased)"
            assert len(admin.get("/v1/audit?action=item").json()["results"]) == 3
    for statement in ("UPDATE audit SET actor = 'x'", "DELETE FROM audit", "TRUNCATE audit"):
        with pytest.raises(psycopg.Error, match="cannot be changed"):
            postgres.run(statement, database)
