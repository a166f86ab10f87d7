import pytest

from tests.support.showcase import showcase


@pytest.fixture(scope="session")
def shown(sqlite_server):
    """A public project that tests only read."""
    return showcase(sqlite_server, public=True)
