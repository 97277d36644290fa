"""Writing an image into a kit through existing flashers, and reading it back."""

from collections.abc import Callable

import serial

from canwarden.codegen.image import FLASH_START
from canwarden.errors import InputError, import_extra
from canwarden.kit.link import open_port
from canwarden.progress import progress

BOOTLOADER_BAUD = 115_200  # the fastest that AN3155 vouches for

_MEDIUM_DENSITY_ID = 0x410  # of the STM32F103C8 and CB
_DBGMCU_IDCODE = 0xE004_2000
_DEVICE_ID_BITS = 0xFFF
_BLOCK_BYTES = 256  # the most that the bootloader moves at once
_ANSWER_S = 2.0  # its slowest step, a mass erase, takes 40 ms
_PYOCD_OPTIONS = {
    "target_override": "stm32f103rc",  # pyocd's only built-in F1
    "connect_mode": "halt",
    "no_config": True,  # a pyocd.yaml in the working folder belongs to some other project
}


def flash_by_bootloader(binary: bytes, path: str, baud: int = BOOTLOADER_BAUD) -> None:
    """Through the ROM bootloader on USART1, which runs after a reset with BOOT0 high."""
    stm32loader = import_extra("stm32loader.bootloader", "flash")
    with open_port(path, baudrate=baud, timeout=_ANSWER_S, parity=serial.PARITY_EVEN) as port:
        loader = stm32loader.Stm32Bootloader(port, device_family="F1", verbosity=0)
        # stm32loader raises IndexError where an answer does not come.
        failures = (stm32loader.Stm32LoaderError, OSError, IndexError, TypeError)
        try:
            loader.reset_from_system_memory()
            loader.get()
            device_id = loader.get_id()
        except failures as error:
            raise InputError(
                f"{path}: no bootloader answers; set BOOT0 to 1, press reset and try again"
            ) from error
        _require_kit_chip(device_id, path)
        try:
            loader.erase_memory()
            with progress("writing", len(binary)) as advance:
                for offset in range(0, len(binary), _BLOCK_BYTES):
                    loader.write_memory(FLASH_START + offset, binary[offset : offset + _BLOCK_BYTES])
                    advance(_BLOCK_BYTES)
            _verify(binary, loader.read_memory, path)
        except failures as error:
            raise InputError(
                f"{path}: the bootloader stopped or refused ({error}), so the kit holds no whole image; "
                "check the cable and the chip's read protection, press reset and flash again"
            ) from error


def flash_by_probe(binary: bytes, probe_id: str | None = None) -> None:
    """Through an SWD probe that pyocd knows, such as an ST-Link. The kit then starts by itself."""
    helpers = import_extra("pyocd.core.helpers", "flash")
    from pyocd.core.exceptions import Error
    from pyocd.core.session import Session
    from pyocd.flash.loader import FlashLoader

    probes = helpers.ConnectHelper.get_all_connected_probes(False, probe_id, print_wait_message=False)
    if not probes:
        raise InputError("no SWD probe was found" + (f" with the ID {probe_id}" if probe_id else ""))
    if len(probes) > 1:
        raise InputError(f"choose a probe with --probe-id: {', '.join(probe.unique_id for probe in probes)}")
    name = f"probe {probes[0].unique_id}"
    try:
        with Session(probes[0], options=_PYOCD_OPTIONS) as session:
            target = session.target
            _require_kit_chip(target.read32(_DBGMCU_IDCODE) & _DEVICE_ID_BITS, name)
            target.reset_and_halt()  # stops the watchdog and the DMA of the firmware that was running
            # That target has 2 KB pages and this chip 1 KB, so only erasing the whole chip is right.
            loader = FlashLoader(session, chip_erase="chip", smart_flash=False, keep_unwritten=False)
            loader.add_data(FLASH_START, binary)
            loader.commit()
            _verify(binary, target.read_memory_block8, name)
            target.reset()
    except Error as error:
        raise InputError(f"{name}: {error}; check the kit's power and the SWD wires") from error


def _require_kit_chip(device_id: int, name: str) -> None:
    if device_id != _MEDIUM_DENSITY_ID:
        raise InputError(
            f"{name}: this chip has the device ID {device_id:#05x}, and an STM32F103C8 has "
            f"{_MEDIUM_DENSITY_ID:#05x}; nothing was erased"
        )


def _verify(binary: bytes, read: Callable[[int, int], bytes], name: str) -> None:
    with progress("verifying", len(binary)) as advance:
        for offset in range(0, len(binary), _BLOCK_BYTES):
            block = binary[offset : offset + _BLOCK_BYTES]
            if bytes(read(FLASH_START + offset, len(block))) != block:
                raise InputError(
                    f"{name}: the block at {FLASH_START + offset:#010x} reads back wrong; flash again"
                )
            advance(len(block))
