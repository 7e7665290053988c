"""A pytest plugin: record an agent's run once, and replay it for free from then on.

pytest loads this at every start, so it imports the rest of planloop only for a test that uses it.
"""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from planloop.testing.recordings import Recordings

__all__ = ["recorded"]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("planloop").addoption(
        "--planloop-record",
        action="store_true",
        help="Record the runs of the `recorded` fixture afresh, with the real model and tools.",
    )


@pytest.fixture
def recorded(request: pytest.FixtureRequest) -> "Recordings":
    """Run agents with `recorded.run(agent, task)`: for real the first time, then as a replay."""
    from planloop.testing.recordings import Recordings

    return Recordings(
        request.path.parent / "recordings" / request.path.stem,
        request.node.nodeid.partition("::")[2],
        afresh=request.config.getoption("--planloop-record", False),
    )
