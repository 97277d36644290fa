import pytest

from canwarden.codegen.firmware import build
from host_tests.kit.bench import Bench


@pytest.fixture(scope="session")
def image(model):
    return build(model)


@pytest.fixture
def bench(image):
    return Bench(image)
