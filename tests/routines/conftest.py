import pytest

from tests.routines.support import Fleet, loaded


@pytest.fixture
def fleet():
    return Fleet()


@pytest.fixture
def resize(tmp_path):
    return loaded(tmp_path)
