import gc
import signal
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from planloop.models import transport
from tests.support import Bench, ChatServer, serving

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=200,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A background job starts with SIGINT ignored, and would pass that on to the processes under test.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that the vendors' SDKs define


@pytest.fixture(autouse=True)
def _own_folders(request, tmp_path_factory, monkeypatch):
    """No test touches the user's traces or keys. Only a real-model test sees the model cache."""
    folder = tmp_path_factory.mktemp("planloop")
    monkeypatch.setenv("PLANLOOP_HOME", str(folder / "home"))
    monkeypatch.delenv("PLANLOOP_MODEL", raising=False)
    monkeypatch.delenv("PLANLOOP_API_KEY", raising=False)
    if not request.node.get_closest_marker("real_model"):
        monkeypatch.setenv("PLANLOOP_CACHE", str(folder / "cache"))


@pytest.fixture
def bench():
    return Bench()


@pytest.fixture
def serve(monkeypatch):
    """Start a scripted Chat Completions server on loopback."""
    monkeypatch.setattr(transport, "FIRST_WAIT", 0.001)
    with ExitStack() as stack:
        yield lambda *replies: stack.enter_context(serving(ChatServer(replies)))
