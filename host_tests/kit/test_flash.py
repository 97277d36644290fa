import os
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import pytest

from canwarden.codegen.export import intel_hex
from canwarden.codegen.firmware import FLASH_BYTES, FLASH_START
from canwarden.emulator import emulate
from canwarden.kit import flashing
from host_tests.kit.rom_bootloader import RomBootloader

pytest.importorskip("stm32loader")


@pytest.fixture
def elf(image, tmp_path):
    (tmp_path / "firmware.elf").write_bytes(image.elf)
    return tmp_path / "firmware.elf"


def test_the_bytes_that_the_bootloader_received_boot_and_detect(cli, image, elf, drive):
    with RomBootloader() as chip:
        assert cli("flash", elf, "--port", chip.port, "--json").json["verified"]
    assert chip.flash == image.binary.ljust(FLASH_BYTES, b"\xff")
    emulation = emulate(replace(image, binary=bytes(chip.flash)), drive.between(0, 1))
    assert (emulation.frames_lost, emulation.mismatches) == (0, 0)


def test_flashing_twice_needs_no_reset_between(cli, elf):
    with RomBootloader() as chip:
        for baud in (115_200, 57_600):  # a pseudo-terminal refuses parity unless something else changes too
            assert "verified" in cli("flash", elf, "--port", chip.port, "--baud", baud).out


@pytest.mark.skipif(not shutil.which("stm32flash"), reason="stm32flash is not installed")
def test_another_flasher_agrees_with_the_modelled_bootloader_and_the_hex_file(image, tmp_path):
    (tmp_path / "firmware.hex").write_text(intel_hex(image.binary))
    with RomBootloader() as chip:
        arguments = ["stm32flash", "-m", "8n1", "-v", "-w", tmp_path / "firmware.hex", chip.port]
        subprocess.run(arguments, check=True, capture_output=True)
    assert chip.flash.startswith(image.binary)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"weak_byte": 0x403}, "0x08000400 reads back wrong"),
        ({"protected": True}, "read protection"),
        ({"writes_left": 3}, "no whole image"),
        ({"device_id": 0x413}, "nothing was erased"),
    ],
)
def test_a_failure_is_named(cli, elf, fault, words):
    with RomBootloader(**fault) as chip:
        assert words in cli("flash", elf, "--port", chip.port).refusal
    assert chip.flash.startswith(b"old firmware") == ("protected" in fault or "device_id" in fault)


def test_a_silent_port_gets_advice_about_boot0(cli, elf, monkeypatch):
    monkeypatch.setattr(flashing, "_ANSWER_S", 0.05)
    ends = os.openpty()
    assert "set BOOT0 to 1" in cli("flash", elf, "--port", os.ttyname(ends[1])).refusal
    for end in ends:
        os.close(end)


def test_the_route_must_be_chosen_and_exist(cli, elf, tmp_path):
    assert "choose one way" in cli("flash", elf).refusal
    assert "choose one way" in cli("flash", elf, "--probe", "--port", tmp_path / "tty").refusal
    assert "No such file" in cli("flash", elf, "--port", tmp_path / "tty").refusal


@pytest.fixture
def swd(image):
    """Stand-ins for pyocd's probe list, session and loader, held to the signatures of the real ones."""
    pytest.importorskip("pyocd")
    with (
        mock.patch("pyocd.core.helpers.ConnectHelper.get_all_connected_probes", autospec=True) as probes,
        mock.patch("pyocd.core.session.Session", autospec=True) as session,
        mock.patch("pyocd.flash.loader.FlashLoader", autospec=True) as loader,
    ):
        probes.return_value = [SimpleNamespace(unique_id="A")]
        target = session.return_value.__enter__.return_value.target
        target.read32.return_value = 0x2003_6410
        target.read_memory_block8 = lambda address, size: list(image.binary[address - FLASH_START :][:size])
        yield SimpleNamespace(probes=probes, target=target, loader=loader)


def test_a_probe_erases_the_whole_chip_then_verifies_and_resets(cli, image, elf, swd):
    assert cli("flash", elf, "--probe", "--json").json["verified"]
    assert swd.loader.call_args.kwargs["chip_erase"] == "chip"
    swd.loader.return_value.add_data.assert_called_once_with(FLASH_START, image.binary)
    swd.target.reset.assert_called_once()


def test_a_probe_that_reads_back_wrong_is_absent_or_has_a_twin(cli, elf, swd):
    swd.target.read_memory_block8 = lambda _address, size: [0] * size
    assert "reads back wrong" in cli("flash", elf, "--probe").refusal
    swd.probes.return_value = []
    assert "no SWD probe" in cli("flash", elf, "--probe").refusal
    swd.probes.return_value = [SimpleNamespace(unique_id=name) for name in "AB"]
    assert "--probe-id: A, B" in cli("flash", elf, "--probe").refusal
