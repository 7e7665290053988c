import pytest
from playwright.sync_api import sync_playwright

from planloop.toolsets.browser.engine import _QUIET, _UNSEEN, installed_chromium
from planloop.trace.folder import FolderStore
from planloop.viewer.server import Viewer
from tests.support import serving

FLAGS = [
    *_QUIET,
    *_UNSEEN,
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
]


@pytest.fixture
def store(tmp_path):
    return tmp_path / "runs"


@pytest.fixture
def viewer(store):
    with serving(Viewer(FolderStore(store))) as server:
        yield server


# For one module: while Playwright is open, its event loop keeps async tests from running.
@pytest.fixture(scope="module")
def chromium():
    program = installed_chromium()
    if not program:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """A page on which a script's error, or a breach of the page's own policy, fails the test."""
    page = chromium.new_page(viewport={"width": 1400, "height": 900})
    faults = []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
    yield page
    page.close()
    assert faults == []
