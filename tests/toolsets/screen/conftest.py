import pytest

from planloop.toolsets import Screen
from tests.toolsets.browser.support import OFFLINE, Site, visit
from tests.toolsets.screen.support import KEY


@pytest.fixture(scope="package")
def site():
    with Site() as site:
        yield site


@pytest.fixture(scope="package")
def other():
    with Site("localhost") as site:
        yield site


@pytest.fixture(scope="package")
def screen(site, other):
    """A screenshot's pixel is neither a CSS pixel nor a device's: it is 0.75 and 1.5 of them."""
    options = {"viewport": (800, 400), "pixel_ratio": 2, "scale": 0.75, "marks": True, "zoom": True}
    with Screen(
        site.url, allow=other.url, secrets={"key": KEY}, args=OFFLINE, wait=4, **options
    ) as screen:
        yield screen


@pytest.fixture
def on(site, screen):
    def take(html, *steps, **options):
        site.pages["/"] = html
        return visit(screen, *steps, **options)

    return take
