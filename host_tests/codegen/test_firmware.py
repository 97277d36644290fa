import shutil
import subprocess

import pytest

from canwarden.capture import read
from canwarden.codegen import firmware
from canwarden.codegen.firmware import (
    FLASH_BYTES,
    FLASH_START,
    RAM_BYTES,
    ImageTooBigError,
    build,
    load_image,
)
from canwarden.codegen.toolchain import C_ROOT, WARNINGS, zig
from canwarden.emulator import emulate
from canwarden.errors import InputError
from canwarden.learning import learn

PINS = (C_ROOT / "firmware" / "board" / "pins.h").read_text()


@pytest.fixture(scope="module")
def image(model):
    return build(model)


@pytest.fixture
def model_file(model, tmp_path):
    model.save(tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.fixture
def built(cli, model_file, tmp_path):
    assert cli("build", model_file, "-o", tmp_path / "out").status == 0
    return tmp_path / "out"


def test_build_reports_sizes_and_writes_one_image_three_ways(cli, image, model_file, tmp_path):
    intelhex = pytest.importorskip("intelhex")
    result = cli("build", model_file, "-o", tmp_path, "--json").json
    assert (result["flash_bytes"], result["ram_bytes"]) == (image.flash_bytes, image.ram_bytes)
    from_hex = intelhex.IntelHex(str(tmp_path / "firmware.hex"))
    assert from_hex.minaddr() == FLASH_START
    assert from_hex.tobinstr() == (tmp_path / "firmware.bin").read_bytes() == image.binary
    assert load_image(tmp_path / "firmware.elf").binary == image.binary


def test_an_elf_alone_gives_its_model_and_settings(model, tmp_path):
    image = build(model, bitrate=250_000, timing_only=True)
    assert b"canwarden model" not in image.binary
    (tmp_path / "any name").write_bytes(image.elf)
    loaded = load_image(tmp_path / "any name")
    assert (loaded.model, loaded.bitrate, loaded.timing_only) == (model, 250_000, True)
    with pytest.raises(InputError, match="built for 250000"):
        load_image(tmp_path / "any name", 500_000)


@pytest.mark.parametrize("kept", [4, 60, 70_000, -100])
def test_a_truncated_elf_is_refused(image, tmp_path, kept):
    (tmp_path / "cut.elf").write_bytes(image.elf[:kept])
    with pytest.raises(InputError, match=r"cut\.elf"):
        load_image(tmp_path / "cut.elf")


def test_a_foreign_elf_is_refused(image, tmp_path):
    (tmp_path / "other.elf").write_bytes(image.elf.replace(b".canwarden.model", b".something.other"))
    with pytest.raises(InputError, match="not from `canwarden build`"):
        load_image(tmp_path / "other.elf")


@pytest.mark.parametrize("ballast", ["const char ballast[50000] = {1};", "char ballast[18000];"])
def test_an_image_too_big_is_refused_with_its_sizes(cli, model, model_file, tmp_path, monkeypatch, ballast):
    sources = firmware.detector_sources(model) | {"ballast.c": f"__attribute__((used, retain)) {ballast}"}
    monkeypatch.setattr(firmware, "detector_sources", lambda _model: sources)
    with pytest.raises(ImageTooBigError) as refusal:
        build(model)
    assert (refusal.value.flash_bytes > FLASH_BYTES) != (refusal.value.ram_bytes > RAM_BYTES)
    assert "too big" in cli("build", model_file, "-o", tmp_path / "out").refusal
    assert not (tmp_path / "out").exists()


def test_an_image_too_slow_for_its_bus_is_refused(cli, model_file, tmp_path, monkeypatch):
    cycles = cli("build", model_file, "-o", tmp_path / "first", "--json").json["cycles"]
    assert 0 < cycles["bound"] <= cycles["limit"]
    monkeypatch.setattr("canwarden.emulator.bound.cycle_budget", lambda _bitrate: cycles["bound"] - 1)
    assert "too slow" in cli("build", model_file, "-o", tmp_path / "out").refusal
    assert "too slow" in cli("flash", model_file, "--port", tmp_path / "tty").refusal
    assert not (tmp_path / "out").exists()


def test_an_unsupported_bit_rate_is_refused(cli, model_file, tmp_path):
    assert "not at 33333" in cli("build", model_file, "-o", tmp_path / "out", "--bitrate", 33333).refusal


def test_other_wiring_builds_and_runs(model, drive, tmp_path):
    moved = PINS.replace("RX PB(8)", "RX PA(11)").replace("TX PB(9)", "TX PA(12)").replace("PB(15)", "PB(4)")
    (tmp_path / "pins.h").write_text(moved + '/* "??/" \\ é */\n', encoding="utf-8")
    image = build(model, pins=tmp_path / "pins.h")
    assert (image.pins["PIN_CAN_RX"], image.pins["PIN_LCD_D7"]) == (11, 20)
    assert emulate(image, drive.between(0, 0.5)).frames_lost == 0


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("PA(3)", "PA(2)", "PIN_BUZZER is on PA2, which PIN_LED_BLUE needs"),
        ("PA(3)", "PA(13)", "which SWD needs"),
        ("PA(3)", "PC(2)", "does not have"),
        ("PIN_BUZZER", "PIN_BEEPER", "#define PIN_BUZZER"),
        ("RX PB(8)", "RX PB(7)", "can_needs_pb8_and_pb9_or_pa11_and_pa12"),
    ],
)
def test_impossible_wiring_is_refused(model, tmp_path, old, new, words):
    (tmp_path / "pins.h").write_text(PINS.replace(old, new))
    with pytest.raises(InputError, match=words):
        build(model, pins=tmp_path / "pins.h")


def test_the_exported_detector_compiles_alone_with_the_example_of_the_docs(built):
    page = (C_ROOT / "docs" / "kit.md").read_text(encoding="utf-8")
    hal = """#include <stdint.h>
        typedef struct { uint32_t StdId, ExtId, IDE, RTR, DLC; } CAN_RxHeaderTypeDef;
        typedef struct CAN_HandleTypeDef CAN_HandleTypeDef;
        enum { HAL_OK, CAN_RX_FIFO0 = 0, CAN_RTR_REMOTE = 2, CAN_ID_EXT = 4 };
        int HAL_CAN_GetRxMessage(CAN_HandleTypeDef *, uint32_t, CAN_RxHeaderTypeDef *, uint8_t[]);
        uint32_t microseconds(void);
        void report(uint32_t, uint8_t);
    """
    (built / "example.c").write_text(hal + page.split("```c\n")[1].split("```")[0])
    units = [
        path.relative_to(built).as_posix() for path in [built / "example.c", *built.glob("detector/*.c")]
    ]
    zig(["cc", *WARNINGS, "-O2", "-shared", "-Idetector", *units, "-o", "example.so"], cwd=built)
    assert (built / "example.so").stat().st_size


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="arm-none-eabi-gcc is not installed")
def test_gcc_builds_the_exported_sources_into_a_working_kit(built, drive):
    page = (C_ROOT / "docs" / "kit.md").read_text(encoding="utf-8")
    command = "arm-none-eabi-gcc" + page.split("    arm-none-eabi-gcc")[1].split("\n\n")[0]
    subprocess.run(f"{command} -std=c99 -Wall -Wextra -Werror", shell=True, cwd=built, check=True)
    emulation = emulate(load_image(built / "gcc.elf"), drive.between(0, 2))
    assert (emulation.frames_lost, emulation.mismatches) == (0, 0)


def test_the_road_image_leaves_room(shared_data):
    logs = [
        log for log in (shared_data / "attacks" / "road").glob("*.log.gz") if "masquerade" not in log.name
    ]
    image = build(learn([read(log) for log in sorted(logs)]))
    assert FLASH_BYTES - image.flash_bytes >= 12 * 1024
    assert RAM_BYTES - image.ram_bytes >= 6 * 1024
