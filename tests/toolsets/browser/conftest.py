import pytest

from planloop.toolsets import Browser
from tests.toolsets.browser.support import OFFLINE, Site, visit


@pytest.fixture(scope="package")
def _site():
    with Site() as site:
        yield site


@pytest.fixture
def site(_site):
    _site.pages, _site.requests = {}, []
    return _site


@pytest.fixture
def other():
    """Another site: another host name and port, on the same loopback."""
    with Site("localhost") as site:
        yield site


@pytest.fixture(scope="package")
def browser(_site):
    with Browser(_site.url, args=OFFLINE, wait=4) as browser:
        yield browser


@pytest.fixture
def on(site, browser):
    """Take steps on a page of this HTML."""

    def take(html, *steps, **options):
        site.pages["/"] = html
        return visit(browser, *steps, **options)

    return take
