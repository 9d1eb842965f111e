"""One build of the site, and a headless Chromium in which to read it."""

import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from filelock import FileLock
from playwright.sync_api import expect, sync_playwright

DOCS = Path(__file__).parents[1]
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
expect.set_options(timeout=30_000)  # Other tests may be keeping every core busy.


@pytest.fixture(scope="session")
def site(tmp_path_factory, worker_id):
    """The folder of the built site. The first worker to ask builds it for all."""
    base = tmp_path_factory.getbasetemp().resolve()
    shared = base if worker_id == "master" else base.parent
    out, built = shared / "site", shared / "site.built"
    with FileLock(shared / "site.lock"):
        if not built.exists():
            command = [sys.executable, "-m", "sphinx", "-W", "-q", DOCS, out]
            done = subprocess.run(command, capture_output=True, encoding="utf-8")
            assert done.returncode == 0, done.stderr
            built.touch()
    return out


@pytest.fixture(scope="module")
def address(site):
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        pytest.skip("Chromium is not on the PATH")
    expect.set_options(timeout=60_000)  # A busy machine is no failure.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(browser, address):
    """A Playwright page, 1280 px wide: tab.goto("results.html"). A script's error fails a test."""
    errors = []
    with browser.new_context(base_url=address, viewport={"width": 1280, "height": 800}) as context:
        context.on("weberror", lambda error: errors.append(error.error))
        yield context.new_page()
    assert errors == []
