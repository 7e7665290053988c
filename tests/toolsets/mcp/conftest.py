import pytest

from tests.toolsets.mcp.support import Raw


@pytest.fixture
def raw(tmp_path):
    return Raw(tmp_path)
