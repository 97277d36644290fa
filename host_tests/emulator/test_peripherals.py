"""Each model against its manual. The test is the driver: it writes registers while the processor sleeps."""

import pytest

from canwarden.emulator import FirmwareError
from canwarden.emulator.can_port import CanPort
from canwarden.emulator.parts import Lcd, Memory, SpiFlash, Uart

RCC, FLASH_ACR, AFIO_MAPR, PWR_CR = 0x4002_1000, 0x4002_2000, 0x4001_0004, 0x4000_7000
GPIOA, GPIOB, CAN, USART, SPI = 0x4001_0800, 0x4001_0C00, 0x4000_6400, 0x4001_3800, 0x4001_3000
TIM1, RTC, IWDG, DMA_TX = 0x4001_2C00, 0x4000_2800, 0x4000_3000, 0x4002_0044
BSRR = 0x10


class Bench:
    """A chip at 8 MHz with all its clocks on, and the kit's pins in their right modes."""

    def __init__(self, machine):
        self.machine = machine
        self.mem, self.can, self.uart = Memory(machine, 4), CanPort(machine), Uart(machine)
        self.lcd, self.flash = Lcd(machine), SpiFlash(machine)
        self.write({RCC + 0x14: 1, RCC + 0x18: 0x580D, RCC + 0x1C: 1 << 25 | 3 << 27})
        self.write({AFIO_MAPR: 2 << 13, GPIOA + BSRR: 1 << 4, GPIOA: 0xB4B3_3333, GPIOA + 4: 0x4444_44B4})
        self.write({GPIOB + 4: 0x3333_33B4})
        self.wait(100)

    def write(self, values):
        for address, value in values.items():
            self.mem[address] = value

    def wait(self, microseconds):
        until_us = self.machine.status.time_us + microseconds
        self.can.release(until_us)
        self.machine.run_until(until_us)

    def start_can(self, btr=0x001C_0000, banks=((0, 0),), filters=None):
        self.write({CAN: 1, CAN + 0x1C: btr, CAN + 0x20C: 0x3FFF} | (filters or {}))
        for number, (first, second) in enumerate(banks):
            self.write({CAN + 0x240 + 8 * number: first, CAN + 0x244 + 8 * number: second})
        self.write({CAN + 0x21C: 2 ** len(banks) - 1, CAN + 0x200: 0, CAN: 0})
        self.wait(100)

    def send(self, *ids):
        for can_id in ids:
            self.can.send(b"\x11", can_id)
        self.wait(200 * len(ids))

    def drain(self, fifo=0):
        ids = []
        while self.mem[CAN + 0x0C + 4 * fifo] & 3:
            ids.append(self.mem[CAN + 0x1B0 + 0x10 * fifo] >> 21)
            self.mem[CAN + 0x0C + 4 * fifo] = 1 << 5
        return ids

    def spi(self, *sent):
        self.write({SPI: 0x344, GPIOA + BSRR: 1 << 20})
        received = []
        for byte in sent:
            self.mem[SPI + 0x0C] = byte
            self.wait(3)
            received.append(self.mem[SPI + 0x0C])
        self.mem[GPIOA + BSRR] = 1 << 4
        return received

    def program(self, address, *data):
        self.spi(0x06)
        self.spi(0x02, *address.to_bytes(3), *data)

    def nibble(self, value, is_text=False, then_us=60):
        self.mem[GPIOB + 0x0C] = value << 12 | is_text << 10
        self.mem[GPIOB + BSRR] = 1 << 11
        self.wait(1)
        self.mem[GPIOB + BSRR] = 1 << 27
        self.wait(then_us)

    def start_lcd(self):
        self.wait(40_000)
        for value, then_us in [(3, 4100), (3, 100), (3, 60), (2, 60), (2, 1), (8, 60), (0, 1), (12, 60)]:
            self.nibble(value, then_us=then_us)


@pytest.fixture
def bench(assembled):
    return Bench(assembled())


@pytest.mark.parametrize(
    ("writes", "message"),
    [
        ([(RCC + 0x1C, 0), (CAN, 1)], "CAN was accessed with its clock off"),
        ([(RCC + 0x18, 4), (GPIOB, 0)], "GPIOB was accessed with its clock off"),
        ([(RCC + 0x0C, 1 << 14), (USART + 8, 78)], "held in reset"),
        ([(RCC, 1 << 24 | 1), (RCC + 4, 7 << 18)], "PLL's settings cannot change"),
        ([(CAN + 0x1C, 0)], "BTR was written outside initialisation"),
        ([(CAN, 1 << 7)], "errata"),
        ([(CAN + 0x180, 1)], "asked to transmit"),
        ([(CAN + 0x200, 0), (CAN + 0x214, 1)], "without FMR.FINIT"),
        ([(GPIOA, 0x4444_4444), (GPIOA + BSRR, 1), (GPIOA + BSRR, 1 << 16)], "PA0 is switched"),
        ([(USART + 4, 1), (USART + 4, 2)], "before TXE"),
        ([(DMA_TX, 1), (DMA_TX + 4, 8)], "while it was enabled"),
        ([(SPI, 0x44)], "mode fault"),
        ([(RCC + 0x20, 1)], "PWR_CR.DBP"),
        ([(PWR_CR, 1 << 8), (RTC + 0x1C, 5)], "without CNF"),
        ([(IWDG + 4, 3)], "without the key"),
        ([(0xE000_1000, 1)], "TRCENA"),
        ([(0xE000_E014, 1 << 24)], "24 bits"),
        ([(TIM1 + 0x0C, 1)], "does not model"),
    ],
)
def test_a_wrong_write_is_reported(bench, writes, message):
    *preparation, (address, value) = writes
    bench.write(dict(preparation))
    with pytest.raises(FirmwareError, match=message):
        bench.mem[address] = value


@pytest.mark.parametrize(
    ("acr", "cfgr", "message"),
    [(0x11, 0x1D_0400, "wait states are too few"), (0x12, 0x1D_0000, "APB1"), (0x12, 0x21_0400, "72 MHz")],
)
def test_clocks_past_their_limits(bench, acr, cfgr, message):
    bench.write({FLASH_ACR: acr, RCC + 4: cfgr, RCC: 1 << 24 | 1 << 16 | 1})
    assert not bench.mem[RCC] >> 25 & 1
    bench.wait(3000)
    assert bench.mem[RCC] >> 25 & 1
    with pytest.raises(FirmwareError, match=message):
        bench.mem[RCC + 4] = cfgr | 2


def test_a_timer_takes_its_prescaler_only_at_an_update(bench):
    bench.write({TIM1 + 0x28: 7, TIM1: 1})
    bench.wait(100)
    assert bench.mem[TIM1 + 0x24] == 800
    bench.mem[TIM1 + 0x14] = 1
    bench.wait(70_000)
    assert bench.mem[TIM1 + 0x24] == 70_000 - 65_536


def test_the_cycle_counter_stops_in_sleep_unless_told_otherwise(bench):
    bench.write({0xE000_EDFC: 1 << 24, 0xE000_1000: 1})
    bench.wait(100)
    assert bench.mem[0xE000_1004] == 0
    bench.mem[0xE004_2004] = 1
    bench.wait(100)
    assert bench.mem[0xE000_1004] == 800


@pytest.mark.parametrize(("locked", "kept"), [(False, [1, 2, 5]), (True, [1, 2, 3])])
def test_a_fifo_holds_three_frames(bench, locked, kept):
    bench.start_can()
    bench.mem[CAN] = locked << 3
    bench.send(1, 2, 3, 4, 5)
    assert bench.mem[CAN + 0x0C] == 0b11011
    assert bench.mem[CAN + 0x1B8] not in {0x11, 0}, "the bytes past the length are stale"
    assert bench.drain() == kept
    assert bench.mem[CAN + 0x0C] == 1 << 4, "the overrun flag stays until a 1 is written to it"
    assert bench.machine.status.fifo_overruns == 2


@pytest.mark.parametrize(
    ("banks", "filters", "first", "second"),
    [
        ([(0, 0), (0, 0)], {CAN + 0x214: 2}, [4, 5, 6], []),  # of two alike, the lower wins
        ([(0, 1 << 21), (1 << 21, 1 << 21)], {CAN + 0x214: 2}, [4, 6], [5]),
        ([(0, 0), (5 << 21, 6 << 21)], {CAN + 0x214: 2, CAN + 0x204: 2}, [4], [5, 6]),  # a list wins
        ([(4 << 5 | 6 << 21, 0)], {CAN + 0x20C: 0, CAN + 0x204: 1}, [4, 6], []),  # 16 bits wide
        ([], {}, [], []),
    ],
)
def test_filters(bench, banks, filters, first, second):
    bench.start_can(banks=banks, filters=filters)
    bench.send(4, 5, 6)
    assert (bench.drain(0), bench.drain(1)) == (first, second)


def test_a_wrong_bit_rate_gives_errors_and_no_frames(assembled):
    bench = Bench(assembled(strict=False))
    bench.start_can(btr=0x001C_0001)
    bench.send(*range(100))
    assert bench.machine.problems == ["CAN is set to 250000 bit/s on a bus of 500000 bit/s"]
    assert bench.drain() == []
    assert bench.mem[CAN + 0x18] == 100 << 24 | 1 << 4 | 1


@pytest.mark.parametrize(
    ("writes", "message"),
    [
        ({AFIO_MAPR: 0}, "wired to PB8, but AFIO_MAPR puts it on PA11"),
        ({GPIOB + 4: 0x3333_33B0}, "CAN RX needs PB8"),
        ({GPIOB + 4: 0x3333_3334}, "CAN TX needs PB9"),
    ],
)
def test_can_needs_its_pins(bench, writes, message):
    bench.start_can()
    bench.write(writes)
    with pytest.raises(FirmwareError, match=message):
        bench.send(1)


def test_dma_sends_at_the_pace_of_the_line(bench):
    bench.uart.init(500_000)
    bench.machine.ram[:5] = b"hello"
    bench.write({USART + 8: 16, USART + 0x0C: 0x2008, USART + 0x14: 1 << 7})
    bench.write({DMA_TX + 4: 5, DMA_TX + 8: USART + 4, DMA_TX + 12: 0x2000_0000, DMA_TX: 0x91})
    bench.wait(61)
    assert bench.uart.read() == b"hel"
    bench.wait(40)
    assert bench.uart.read() == b"lo"


def test_an_unread_byte_overruns_and_a_wrong_baud_rate_is_reported(bench):
    bench.uart.init(500_000)
    bench.write({USART + 8: 16, USART + 0x0C: 0x2004})
    bench.uart.write(b"ab")
    bench.wait(100)
    assert (bench.mem[USART] & 0x28, bench.mem[USART + 4], bench.mem[USART] & 0x28) == (0x28, ord("a"), 0)
    bench.uart.init(460_800)
    bench.uart.write(b"c")
    with pytest.raises(FirmwareError, match="500000 baud and the PC to 460800"):
        bench.wait(100)


def test_flash_programs_reads_and_erases(bench):
    assert bench.spi(0x9F, 0, 0, 0)[1:] == [0xEF, 0x40, 0x15]
    bench.program(0x1005, 1, 2)
    assert bench.spi(0x05, 0)[1] == 3
    bench.wait(700)
    assert bench.spi(0x03, 0, 0x10, 4, 0, 0, 0, 0)[4:] == [0xFF, 1, 2, 0xFF]
    bench.spi(0x06)
    bench.spi(0x20, 0, 0x1F, 0xFF)
    bench.wait(45_000)
    assert set(bench.flash.data) == {0xFF}


@pytest.mark.parametrize(
    ("wait_us", "misuse", "message"),
    [
        (700, lambda bench: bench.program(0, 0xF0), "without an erase"),
        (700, lambda bench: bench.program(0x1FF, 1, 2), "wraps around"),
        (700, lambda bench: bench.spi(0x02, 0, 0, 9, 1), "without a write enable"),
        (0, lambda bench: bench.spi(0x03, 0, 0, 0, 0), "while it was busy"),
    ],
)
def test_flash_misuse(bench, wait_us, misuse, message):
    bench.program(0, 0x0F)
    bench.wait(wait_us)
    with pytest.raises(FirmwareError, match=message):
        misuse(bench)


def test_a_power_cut_tears_the_chosen_write_alone(bench):
    bench.flash.cut_power_during(2)
    for page in range(2):
        bench.program(256 * page, *[0x0F] * 256)
        bench.wait(700)
    assert not bench.machine.status.powered
    assert set(bench.flash.data[:256]) == {0x0F}
    torn = set(bench.flash.data[256:512])
    assert len(torn) > 2
    assert all(byte & 0x0F == 0x0F for byte in torn)


def test_the_display_shows_text_and_refuses_it_while_busy(bench):
    bench.start_lcd()
    for value, is_text in [(0xC, False), (1, False), (4, True), (1, True), (4, True), (2, True)]:
        bench.nibble(value, is_text)
    assert bench.lcd.lines == [" " * 16, " AB".ljust(16)]
    bench.nibble(0)
    bench.nibble(1, then_us=1000)
    with pytest.raises(FirmwareError, match="while busy"):
        bench.nibble(4, is_text=True)


def test_the_display_needs_time_after_power_up(bench):
    with pytest.raises(FirmwareError, match="while busy"):
        bench.nibble(3)


def test_the_display_needs_a_long_enough_pulse(bench):
    bench.start_lcd()
    bench.mem[GPIOB + BSRR] = 1 << 11
    with pytest.raises(FirmwareError, match="less than 450 ns"):
        bench.mem[GPIOB + BSRR] = 1 << 27


def test_the_clock_runs_through_a_power_cut(bench):
    bench.write({PWR_CR: 1 << 8, RCC + 0x20: 0x8101})
    bench.wait(3_000_000)
    bench.write({RTC + 4: 0x18, RTC + 0x0C: 0x7FFF, RTC + 0x1C: 1000})
    bench.mem[RTC + 4] = 0x08
    bench.machine.act("POWER_OFF")
    bench.wait(10_500_000)
    bench.machine.act("POWER_ON")
    bench.mem[RCC + 0x1C] = 3 << 27
    assert bench.mem[RTC + 0x1C] == 0, "it has not synchronised yet"
    bench.wait(100)
    assert bench.mem[RTC + 0x1C] == 1010


def test_the_watchdog_resets_the_chip_unless_fed(bench):
    bench.write({RCC + 0x24: 1 << 24, IWDG: 0xCCCC})
    for _ in range(5):
        bench.wait(270_000)
        bench.mem[IWDG] = 0xAAAA
    assert bench.mem[RCC + 0x24] == 0
    bench.wait(275_000)
    assert bench.mem[RCC + 0x24] == 1 << 29 | 1 << 26
