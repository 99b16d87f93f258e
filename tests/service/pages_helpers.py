"""A real service with a real browser, for the tests of the reviewers' pages."""

import io
import shutil
from contextlib import contextmanager

import av
import numpy as np
import pytest
from helpers import TOY
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from service_helpers import serving

import vidmod
from vidmod.results import Match, Verdict
from vidmod.storage.review_schema import cases, checks

HOSTILE = '<img src=x onerror="document.title=1"><b>\u202e.mp4'
SHOWN = HOSTILE.replace("\u202e", r"\u202e")
DEPLOYMENT = {"extends": TOY, "labellers": {"looks": {"use": "alike", "input": "look"}}}
PATIENCE_SECONDS = 30
_VIEWPORT = {"width": 1100, "height": 760}
_ARRIVE = """([session, address]) => {
  localStorage.clear();
  if (session) localStorage["vidmod.session"] = session;
  history.replaceState(null, "", address);
  dispatchEvent(new Event("reload"));
}"""


class Site:
    """A running service, and its store."""

    def __init__(self, api):
        self.api, self.store, self.admin = api, api.store, api.admin

    def client(self, name):
        """Only "admin" has that role."""
        return self.api.client(name, "admin" if name == "admin" else "review")

    def submit(self, data, name=None, **fields):
        """Check a file or some bytes, and return the number of the case."""
        file = (name or data.name, data if isinstance(data, bytes) else data.read_bytes())
        check = self.admin.post("/v1/checks", files={"file": file}, data={"wait": "true", **fields})
        return check.raise_for_status().json()["case"]["id"]

    def case(self, number):
        return self.admin.get(f"/v1/cases/{number}").json()

    def case_with(self, data, **verdict):
        """A case of this upload, with findings that the toy deployment is too simple to give.

        The store must flag the upload or fail on it, so that it is kept.
        """
        number = self.submit(data, "upload")
        made = Verdict(**{"query": "upload", "status": "match", **verdict}).model_dump(mode="json")
        its = (checks.c.key == cases.c.check_key) & (cases.c.key == number)
        with self.store._engine.catalog.database.recording() as sql:
            sql.execute(checks.update().where(its).values(verdict=made))
        return number


def match(item, query_span, item_span, **more):
    times = zip(
        ("query_start", "query_end", "item_start", "item_end"), query_span + item_span, strict=True
    )
    return Match(bank="default", item=item, score=0.9, flagged=True, **dict(times), **more)


@contextmanager
def running_site(folder, films):
    """Its store holds the first two films."""
    with vidmod.open(folder / "store") as store:
        store.init(deployment=DEPLOYMENT)
        store.add(films / "1.mp4")
        store.add(films / "2.mp4")
    with serving(store.path) as api:
        yield Site(api)


class Windows:
    """Browser windows that share nothing. They are used again, since each takes a second to open.

    No page may throw, or break its Content-Security-Policy.
    """

    def __init__(self, browser, site):
        self._browser, self._site = browser, site
        self._idle, self._busy, self._faults = [], [], []

    def visit(self, name, address=""):
        """Open an address as someone, or as None."""
        self._busy.append(page := self._idle.pop() if self._idle else self._open())
        session = name and self._site.client(name).post("/v1/session").text
        page.evaluate(_ARRIVE, [session, f"#/{address}"])
        expect(page.locator("h1")).to_be_attached()
        return page

    def leave_all(self):
        for page in self._busy:
            page.context.set_offline(False)
            page.set_viewport_size(_VIEWPORT)
            page.evaluate(_ARRIVE, [None, "#/"])
        self._idle, self._busy = self._idle + self._busy, []
        faults, self._faults = self._faults, []
        assert faults == []

    def _open(self):
        page = self._browser.new_page(viewport=_VIEWPORT, reduced_motion="reduce")
        page.on("pageerror", lambda error: self._faults.append(error.stack))
        page.on("console", lambda said: "Policy" in said.text and self._faults.append(said.text))
        page.goto(self._site.api.url)
        return page


@contextmanager
def chromium(site):
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield Windows(browser, site)
        browser.close()


def pixels(element):
    return np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("RGB"), float)


def played(mp4):
    """A preview's pictures, its samples, and the names of its codecs."""
    with av.open(io.BytesIO(mp4)) as container:
        codecs = [stream.codec_context.name for stream in container.streams]
        frames = [frame for packet in container.demux() for frame in packet.decode()]
    images = [f.to_ndarray(format="rgb24") for f in frames if isinstance(f, av.VideoFrame)]
    sounds = [f.to_ndarray()[0] for f in frames if isinstance(f, av.AudioFrame)]
    return images, np.concatenate(sounds or [[]]), codecs


def distance(one, other):
    """How unlike two pictures are, in grey levels."""
    small = [np.asarray(Image.fromarray(np.uint8(i)).resize((96, 54)), float) for i in (one, other)]
    return np.abs(small[0] - small[1]).mean()
