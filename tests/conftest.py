import gc
import signal
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from planloop.models import transport
from tests import postgres
from tests.support import Bench, ChatServer, serving

ADDRESS_VARIABLES = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST")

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
    for name in ("PLANLOOP_MODEL", "PLANLOOP_API_KEY", "PLANLOOP_STORE", *ADDRESS_VARIABLES):
        monkeypatch.delenv(name, raising=False)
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


@pytest.fixture(scope="session")
def _postgres_server():
    if not postgres.programs():
        pytest.skip("Postgres is not installed")
    with postgres.postgres_server() as address:
        yield address


@pytest.fixture
def database(_postgres_server):
    address = postgres.empty_database(_postgres_server)
    yield address
    postgres.drop_connections(address)
