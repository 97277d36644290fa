import io
from dataclasses import replace

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from canwarden import capture as logs
from canwarden.capture import EXTENDED, Capture
from canwarden.codegen import firmware
from canwarden.codegen.source import detector_sources
from canwarden.detector import Detector
from canwarden.emulator import FirmwareError, emulate
from canwarden.emulator.bare import run_core
from canwarden.emulator.bound import MARGIN, TooSlowError, cycle_bound, cycle_budget, require_real_time
from canwarden.emulator.paths import UnboundedError
from canwarden.emulator.profile import profile
from canwarden.emulator.search import search_worst_case
from canwarden.emulator.tally import Tally
from canwarden.errors import InputError
from canwarden.learning import learn
from canwarden.traffic import Attacker, Kind, bus


def random_frames(count, longest=8):
    random = np.random.default_rng(0)
    extended = random.random(count) < 0.3
    ids = np.where(
        extended, random.integers(2**29, size=count) | EXTENDED, random.integers(2**11, size=count)
    )
    lengths = random.integers(longest + 1, size=count, dtype=np.uint8)
    remote = random.random(count) < 0.1
    mask = ~(~np.uint64(0) << 8 * (lengths * ~remote).astype(np.uint64))
    payloads = random.integers(2**64, size=count, dtype=np.uint64) & mask
    return Capture(np.zeros(count, np.int64), ids.astype(np.uint32), lengths, payloads, remote)


@pytest.fixture
def build_with(model, monkeypatch):
    """Firmware whose `cw_step` runs some C before the real one."""

    def build(statements, declarations=""):
        sources = {
            name: "#define cw_step real_step\n" + text if name.endswith(".c") else text
            for name, text in detector_sources(model).items()
        }
        sources["wrapper.c"] = f"""#include "canwarden/detector.h"
            void real_step(cw_detector *, const cw_frame *, cw_verdict *);
            volatile uint32_t sink;
            {declarations}
            void cw_step(cw_detector *detector, const cw_frame *frame, cw_verdict *verdict) {{
                {statements}
                real_step(detector, frame, verdict);
            }}"""
        monkeypatch.setattr(firmware, "detector_sources", lambda _model: sources)
        return firmware.build(model)

    return build


def test_an_attack_raises_the_same_alarm_as_on_the_host(image, drive):
    attacker = Attacker(drive)
    attack = attacker.plan(Kind.FABRICATION, start_s=5)
    attacked = attacker.apply([attack])

    result = emulate(image, attacked)

    assert (result.frames, result.frames_lost, result.mismatches) == (len(attacked), 0, 0)
    on_host = Detector(image.model).scan(attacked).alarms
    assert {alarm.can_id for alarm in result.alarms} == {alarm.can_id for alarm in on_host} >= {attack.can_id}
    assert result.core_instructions.mean < result.core_cycles.mean < result.cycles.mean
    assert result.cycles.mean <= result.cycles.p99 <= result.cycles.max <= result.bound.cycles
    assert result.core_cycles.mean / 72 < result.latency_us.mean < 100
    assert result.cpu_load > result.cycles.mean * result.frames / (72e6 * attacked.duration_s)
    assert 0 < result.stack_bytes < image.symbols["stack_top"].address - image.symbols["stack_bottom"].address


@pytest.mark.parametrize("longest", [0, 8])
def test_every_kind_of_frame_arrives_on_a_saturated_bus(image, longest):
    result = emulate(image, random_frames(20_000, longest), load=1)
    assert (result.frames_lost, result.mismatches) == (0, 0)
    assert result.cycles.max <= result.bound.cycles


def test_a_run_repeats_exactly(image, drive):
    first, second = (emulate(image, drive[:2000]) for _ in range(2))
    assert np.array_equal(first.frame_cycles, second.frame_cycles)
    assert first.latency_us == second.latency_us


@pytest.mark.parametrize("alike", [False, True])
def test_a_slow_detector_loses_frames_and_is_refused(build_with, alike):
    slow = build_with('__asm__ volatile(".rept 1500; udiv r12, r12, r12; .endr" ::: "r12");')
    frames = random_frames(2000, longest=0)

    result = emulate(slow, frames[np.zeros(2000, int)] if alike else frames, load=1)

    assert 0.4 < result.frames_lost / result.frames < 0.7
    assert result.mismatches == 0
    assert result.cpu_load > 0.99
    assert result.latency_us.max < 50_000, "a verdict is set against the right one of many equal frames"
    with pytest.raises(TooSlowError, match=f"--budget-cycles {cycle_budget(500_000)}"):
        require_real_time(slow)


def test_a_detector_at_the_budget_times_the_margin_keeps_up(build_with):
    frames = random_frames(8000, longest=0)
    shortest = frames[bus.frame_bits(frames) <= 49]
    usual = emulate(build_with(""), shortest, load=1).cycles.mean
    divisions = int(cycle_budget(500_000) * MARGIN - usual) // 12
    slow = build_with(f'__asm__ volatile(".rept {divisions}; udiv r12, r12, r12; .endr" ::: "r12");')

    result = emulate(slow, shortest[np.resize(np.arange(len(shortest)), 10_000)], load=1)

    assert result.frames_lost == 0
    assert 0.9 < result.cpu_load < 0.99


def test_masked_interrupts_overrun_the_fifos(build_with):
    stall = "for (uint32_t turn = 0; turn < 20000; turn++) { sink = turn; }"
    result = emulate(
        build_with(f'if (frame->id % 50 == 0) {{ __asm__("cpsid i"); {stall} __asm__("cpsie i"); }}'),
        random_frames(2000, longest=0),
        load=1,
    )
    assert result.frames_lost == result.fifo_overruns > 0
    assert result.bound is None


def test_a_corrupted_model_mismatches(image, drive):
    table = image.symbols["cw_profiles"]
    start = table.address - firmware.FLASH_START
    can_id = int(drive.ids[0]).to_bytes(4, "little")
    binary = bytearray(image.binary)
    binary[binary.index(can_id, start, start + table.size)] ^= 1

    result = emulate(replace(image, binary=bytes(binary)), drive[:3000])

    assert result.mismatches >= np.count_nonzero(drive.ids[:3000] == drive.ids[0])


def test_a_misread_frame_mismatches(image, drive, monkeypatch):
    sources = firmware.kit_sources(image.model)
    swapped = sources["board/registers.h"] + "\n#undef CAN_RDL0R\n#define CAN_RDL0R CAN_RDH0R\n"
    monkeypatch.setattr(firmware, "kit_sources", lambda *_, **__: sources | {"board/registers.h": swapped})
    assert emulate(firmware.build(image.model), drive[:500]).mismatches > 50


def test_a_hung_detector_is_reported(build_with, drive):
    with pytest.raises(FirmwareError, match="stopped responding"):
        emulate(build_with('while (!sink) { __asm__("wfi"); }'), drive.between(0, 3))


def test_the_search_comes_near_the_bound_and_never_passes_it(image, drive):
    worst = search_worst_case(image, drive, rounds=12)
    bound = require_real_time(image)
    assert 0.7 * bound.cycles <= worst.cycles <= bound.cycles
    assert emulate(image, worst.traffic).cycles.max == worst.cycles


@pytest.mark.parametrize(
    ("statements", "declarations"),
    [
        (
            "switch (frame->id % 8) {"
            + "".join(
                f'case {n}: __asm__ volatile(".rept {n * 37 % 8 * size}; nop; .endr"); break;'
                for n in range(8)
            )
            + "}",
            "",
        )
        for size in (5, 90)  # a table of bytes, and one of halfwords
    ]
    + [
        (
            "table[frame->id % 2](frame);",
            """static void quick(const cw_frame *frame) { sink = frame->id; }
            __attribute__((noinline)) static void inner(uint32_t id) { sink = id / sink; }
            static void slow(const cw_frame *frame) { sink = 3; inner(frame->id); }
            static void (*const table[])(const cw_frame *) = {quick, slow};""",
        ),
        ("sink = table[frame->id % 4]; sink = table[sink];", "static const uint8_t table[] = {3, 1, 2, 0};"),
    ],
)
def test_the_bound_is_exact_where_every_path_can_be_taken(model, monkeypatch, statements, declarations):
    sources = detector_sources(model)
    alone = f"""#include "canwarden/detector.h"
        volatile uint32_t sink = 1;
        {declarations}
        void cw_init(cw_detector *detector, cw_mode mode) {{ (void)detector; (void)mode; }}
        const uint8_t *cw_features(const cw_detector *detector) {{ return (const uint8_t *)detector; }}
        void cw_step(cw_detector *detector, const cw_frame *frame, cw_verdict *verdict) {{
            (void)detector; (void)verdict;
            {statements}
        }}"""
    headers = {name: text for name, text in sources.items() if name.endswith(".h")}
    monkeypatch.setattr(firmware, "detector_sources", lambda _model: headers | {"alone.c": alone})

    result = emulate(firmware.build(model), random_frames(200))

    assert result.core_cycles.max == result.bound.core_cycles


@pytest.mark.parametrize(
    ("statements", "declarations", "cause"),
    [
        ("while (sink) {}", "", "a loop in cw_step"),
        ("if (hook) { hook(); }", "void (*volatile hook)(void);", "not from a constant table"),
        ("down();", "static void down(void) { if (sink) { down(); sink = 0; } }", "recursion in down"),
    ],
)
def test_what_has_no_bound_is_refused(build_with, statements, declarations, cause):
    with pytest.raises(UnboundedError, match=cause):
        cycle_bound(build_with(statements, declarations))


def test_the_profile_accounts_for_every_cycle(image, drive):
    result = emulate(image, drive[:5000])
    costs = {cost.function: cost for cost in profile(result)}
    total = sum(cost.cycles_per_frame for cost in costs.values()) * result.frames
    assert total == pytest.approx(result.cpu_load * 72e6 * drive[:5000].duration_s, rel=0.01)
    assert 0 < sum(costs["cw_step"].inlined.values()) <= costs["cw_step"].cycles_per_frame
    assert costs["cw_step"].cycles_per_frame < result.core_cycles.mean


def test_the_profile_refuses_damaged_debugging_information(image, drive):
    start = ELFFile(io.BytesIO(image.elf)).get_section_by_name(".debug_info")["sh_offset"] + 12
    damaged = replace(image, elf=image.elf[:start] + b"\xfe" * 64 + image.elf[start + 64 :])
    with pytest.raises(InputError, match="damaged"):
        profile(emulate(damaged, drive[:10]))


def test_the_core_alone_costs_what_it_does_in_the_firmware(image, drive):
    alone = run_core(detector_sources(image.model), drive[:5000])
    assert np.array_equal(alone.verdicts, Detector(image.model).scan(drive[:5000]).verdicts)
    assert alone.cycles.mean() == pytest.approx(emulate(image, drive[:5000]).core_cycles.mean, rel=0.03)


def test_a_tally_in_parts_equals_the_whole():
    values = np.random.default_rng(0).integers(1000, size=5000, dtype=np.uint32)
    tally = Tally()
    for part in np.split(values, [0, 10, 3000]):
        tally.add(part)
    spread = tally.spread()
    assert spread.mean == pytest.approx(values.mean())
    assert (spread.p99, spread.max) == (np.quantile(values, 0.99, method="inverted_cdf"), values.max())


def test_runs_of_no_length_or_of_years_are_refused(image, drive):
    with pytest.raises(InputError, match="no frames"):
        emulate(image, drive[:0])
    with pytest.raises(InputError, match="check the timestamps"):
        emulate(image, replace(drive[:2], t_us=np.array([0, 10**15])))
    with pytest.raises(InputError, match="at least"):
        emulate(image, drive, load=1e-30)
    assert emulate(image, drive[:1]).frames_lost == 0


def test_frames_that_do_not_fit_on_the_bus_get_a_notice(cli, image, tmp_path):
    (elf := tmp_path / "firmware.elf").write_bytes(image.elf)
    logs.write(replace(random_frames(2000), t_us=np.arange(2000) * 20), log := tmp_path / "fast.log")
    assert "check the bit rate" in cli("emulate", elf, log).err


def test_the_command(cli, image, drive, tmp_path):
    elf, log = tmp_path / "firmware.elf", tmp_path / "drive.log"
    elf.write_bytes(image.elf)
    logs.write(drive[:2000], log)

    result = cli("emulate", elf, log, "--load", 100, "--json").json

    assert (result["frames"], result["frames_lost"], result["mismatches"]) == (2000, 0, 0)
    assert result["cycles"]["max"] <= result["cycles"]["bound"]
    assert all({"mean", "p99", "max"} <= result[name].keys() for name in ("instructions", "latency_us"))
    printed = cli("emulate", elf, log, "--profile").out
    assert "modelled" in printed
    assert "cw_step" in printed
    assert "at most 100%" in cli("emulate", elf, log, "--load", 150).refusal
    assert "built for 500000" in cli("emulate", elf, log, "--bitrate", 250_000).refusal


def test_a_real_attack(shared_data):
    folder = shared_data / "attacks" / "road"
    target = folder / "correlated_signal_attack_3.log.gz"
    others = [path for path in sorted(folder.glob("*.log.gz")) if path != target and "masq" not in path.name]

    result = emulate(learn(logs.read_all(others)), logs.read(target))

    assert (result.frames, result.frames_lost, result.mismatches) == (41_829, 0, 0)
    assert 0x6E0 in {alarm.can_id for alarm in result.alarms}
    assert result.cycles.max <= min(result.bound.cycles, 2700)
