import pytest

from canwarden.errors import InputError
from canwarden.faults import Fault, FaultBase, meaning

WORKSHOP = [
    Fault(
        "Display remains dark after start", "Infotainment", "Backlight fuse blown", "Replace fuse F12", "1"
    ),
    Fault("Radio crackles on rough roads", "Infotainment", "Loose antenna plug", "Reseat the plug", "2"),
    Fault("Engine stalls at idle, code P0505", "Engine", "Dirty throttle body", "Clean it", "3"),
    Fault("Engine idles roughly and stalls when cold", "Engine", "Dirty throttle body", "Clean it", "4"),
    Fault("Brake pedal feels soft", "Brakes", "Air in the lines", "Bleed the brakes", "5"),
    Fault("Steering wheel shakes when braking", "Brakes", "Warped discs", "Fit new discs", "6"),
    Fault("Gateway drops 0x0D0 after wake-up", "Network", "Old gateway firmware", "Update it", "7"),
]


@pytest.fixture
def db(tmp_path):
    return tmp_path / "faults.db"


@pytest.fixture
def base(db):
    """An empty database that matches by the classic method."""
    with FaultBase(db, embeddings=False) as opened:
        yield opened


@pytest.fixture
def workshop(base):
    base.add_all(WORKSHOP)
    return base


@pytest.fixture(scope="session")
def encoder():
    try:
        return meaning.Encoder()
    except InputError as error:
        pytest.skip(f"the sentence model cannot be had: {error}")
