import pytest

from host_tests.kit.bench import Bench


@pytest.fixture
def bench(image):
    return Bench(image)
