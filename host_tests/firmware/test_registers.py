"""firmware/board/registers.h against ST's SVD, which pyocd carries."""

import re
import zipfile
from importlib.resources import files
from xml.etree import ElementTree

import pytest

from canwarden.codegen.toolchain import C_ROOT, read_sources

HEADER = (C_ROOT / "firmware" / "board" / "registers.h").read_text()
MACHINERY = {"BOARD_REGISTERS_H", "REGISTER", "BITS", "BIT", "LOWEST_BIT", "PUT", "GET"}
# The SVD lacks these. They are from the ARMv7-M manual's B3.3; no package here has them.
SYSTICK = {
    "SYST_CSR": 0xE000E010,
    "SYST_CSR_ENABLE": 1,
    "SYST_CSR_TICKINT": 2,
    "SYST_CSR_CLKSOURCE": 4,
    "SYST_RVR": 0xE000E014,
    "SYST_CVR": 0xE000E018,
}


def definitions(header):
    """The value of each macro: an address, a mask or a number. One that cannot be read is an error."""
    values = {}
    for name, text in re.findall(r"^#define (\w+)(.*?)(?:/\*.*)?$", header, re.MULTILINE):
        if name in MACHINERY:
            continue
        form, arguments = re.fullmatch(r" (?:(REGISTER|BITS?)\()?([\w, ]+?)\)? *", text).groups()
        first, *others = (int(number.removesuffix("U"), 0) for number in arguments.split(", "))
        width = others[0] if others else 1
        values[name] = ((1 << width) - 1) << first if form in ("BIT", "BITS") else first
    return values


@pytest.fixture(scope="module")
def svd():
    pytest.importorskip("pyocd")
    with zipfile.ZipFile(files("pyocd") / "debug" / "svd" / "svd_data.zip") as archive:
        device = ElementTree.fromstring(archive.read("STM32F103xx.svd"))
    values = {}
    for peripheral in device.iter("peripheral"):
        prefix, base = peripheral.findtext("name"), int(peripheral.findtext("baseAddress"), 0)
        values[prefix] = base
        for interrupt in peripheral.iter("interrupt"):
            values[f"IRQ_{interrupt.findtext('name')}"] = int(interrupt.findtext("value"))
        for register in peripheral.iter("register"):
            name = f"{prefix}_{register.findtext('name').removeprefix(f'{prefix}_')}"
            values[name] = base + int(register.findtext("addressOffset"), 0)
            for field in register.iter("field"):
                mask = (1 << int(field.findtext("bitWidth"))) - 1
                values[f"{name}_{field.findtext('name')}"] = mask << int(field.findtext("bitOffset"))
    return values


@pytest.fixture(scope="module")
def authority(svd):
    from pyocd.coresight.cortex_m import CortexM
    from pyocd.coresight.dwt import DWT

    stm32loader = pytest.importorskip("stm32loader.bootloader")
    dwt = 0xE0001000
    assert svd["GPIOC"] - svd["GPIOB"] == svd["GPIOB"] - svd["GPIOA"]
    others = {
        "GPIO_PORT_STRIDE": svd["GPIOB"] - svd["GPIOA"],
        "UNIQUE_ID": stm32loader.Stm32Bootloader.UID_ADDRESS["F1"],
        "DEMCR": CortexM.DEMCR,
        "DEMCR_TRCENA": CortexM.DEMCR_TRCENA,
        "DWT_CTRL": dwt + DWT.DWT_CTRL,
        "DWT_CTRL_CYCCNTENA": DWT.DWT_CTRL_CYCCNTENA_MASK,
        "DWT_CYCCNT": dwt + DWT.DWT_CYCCNT,
    }
    return svd | SYSTICK | others


def test_every_address_field_and_interrupt_is_as_st_gives_it(authority):
    ours = definitions(HEADER)
    assert len(ours) == HEADER.count("#define") - len(MACHINERY)
    assert ours == {name: authority.get(name) for name in ours}


def test_a_field_that_is_one_bit_off_is_noticed(authority):
    wrong = definitions(HEADER.replace("CAN_BTR_TS1 BITS(16, 4)", "CAN_BTR_TS1 BITS(16, 3)"))
    assert [name for name, value in wrong.items() if value != authority[name]] == ["CAN_BTR_TS1"]


def test_the_second_fifo_has_the_fields_of_the_first(svd):
    for name, mask in definitions(HEADER).items():
        if re.match(r"CAN_R(F|I|DT)0R_", name):
            assert svd[name.replace("0", "1")] == mask


def test_no_other_file_holds_a_register_address():
    sources = read_sources([C_ROOT / "firmware" / "board", C_ROOT / "firmware" / "app"])
    holders = {name for name, text in sources.items() if re.search(r"REGISTER\(|0x(4|E0)0\w{5,6}U", text)}
    assert holders == {"registers.h"}


def test_the_firmware_knows_no_transmit_mailbox(svd):
    mailboxes = range(svd["CAN_TI0R"], svd["CAN_RI0R"])
    assert not [name for name, value in definitions(HEADER).items() if value in mailboxes]
