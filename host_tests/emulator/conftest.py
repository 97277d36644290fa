import io

import pytest
from elftools.elf.elffile import ELFFile

from canwarden.codegen.toolchain import compile_cached
from canwarden.emulator import Board
from canwarden.emulator.machine import Machine

TARGET = ["-target", "thumb-freestanding-eabi", "-mcpu=cortex_m3", "-O2", "-Wl,-e,start", "-Wl,-T,test.ld"]
LAYOUT = "SECTIONS { .text 0x08000000 : { KEEP(*(.text)) } /DISCARD/ : { *(.ARM.exidx*) } }"
PROGRAM = """
    .syntax unified
    .thumb
    .global start
    .word 0x20001000, start
    .fill 14, 4, 0
    .word irq0, irq1
    .thumb_func
irq0: {irq0}
    bx lr
    .ltorg
    .thumb_func
irq1: {irq1}
    bx lr
    .ltorg
    .thumb_func
start: {main}
1:  wfi
    b 1b
    .ltorg
"""


@pytest.fixture
def kit(image):
    return Board(image)


@pytest.fixture(scope="session")
def assembled(image):
    """A powered machine, wired as the kit, that will run `main` and then sleep."""

    def assemble(main="", irq0="", irq1="", **options):
        lines = PROGRAM.format(main=main, irq0=irq0, irq1=irq1).splitlines()
        source = "__asm__(" + "\n".join(f'"{line}\\n"' for line in lines) + ");"
        elf = compile_cached({"test.c": source, "test.ld": LAYOUT}, TARGET, "test.elf").read_bytes()
        code = ELFFile(io.BytesIO(elf)).get_section_by_name(".text").data()
        machine = Machine(code, {}, pins=image.pins, **options)
        machine.act("POWER_ON")
        return machine

    return assemble
