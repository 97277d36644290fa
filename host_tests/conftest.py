import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from canwarden import traffic
from canwarden.cli._main import main
from canwarden.codegen.firmware import build
from canwarden.learning import learn

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real recordings, which lies beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real recordings are not in ../shared/data")
    return folder


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        """The one line that bad input gets."""
        assert self.status == 2, self.out + self.err
        assert "Traceback" not in self.err
        return self.err.splitlines()[-1]


@pytest.fixture
def cli(capsys):
    """Run a command in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def model():
    """The default detector for the built-in vehicle."""
    return learn([traffic.drive(120, seed=1)])


@pytest.fixture(scope="session")
def image(model):
    return build(model)


@pytest.fixture(scope="session")
def drive():
    """A clean drive that `model` has not seen."""
    return traffic.drive(20, seed=2)
