import pytest

from tests.evidence.shop import Shop


@pytest.fixture
def shop(project):
    return Shop(project)
