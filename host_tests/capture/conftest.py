import logging

import pytest

from canwarden.capture import read


@pytest.fixture
def notices():
    """The messages that the package has logged."""
    messages = []
    handler = logging.Handler()
    handler.emit = lambda record: messages.append(record.getMessage())
    logger = logging.getLogger("canwarden")
    before = logger.handlers, logger.level
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    yield messages
    logger.handlers = before[0]
    logger.setLevel(before[1])


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes, under a name that says nothing about the format."""

    def save(content, name="file.dat"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def load(saved):
    return lambda content, **options: read(saved(content), **options)
