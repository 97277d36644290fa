"""Models are cut down to the chip, and to a budget of cycles."""

import numpy as np
import pytest

import canwarden as cw
from canwarden import traffic
from canwarden.capture import Capture
from canwarden.codegen.firmware import ImageTooBigError
from canwarden.emulator.bound import cycle_bound
from canwarden.learning import Learner
from canwarden.learning.fitting import fit_chip


def crowded_bus(ids=192, frames=300):
    """Each ID has four 16-bit signals, and each signal has copies in other IDs."""
    steps = np.random.default_rng(0).normal(size=(frames, 16))
    walks = (30_000 + 3 * np.cumsum(np.cumsum(steps, axis=0), axis=0)).clip(0, 65_535).astype("<u2")
    payloads = np.ascontiguousarray(walks).view("<u8")[:, np.arange(ids) % 4].ravel()
    count = len(payloads)
    return Capture(
        t_us=np.arange(count) * 100_000 // ids,
        ids=np.tile(np.arange(ids, dtype=np.uint32) * 7, frames),
        lengths=np.full(count, 8, np.uint8),
        payloads=payloads,
        remote=np.zeros(count, bool),
    )


def test_192_ids_fit_once_the_weakest_checks_are_dropped():
    bus = crowded_bus()
    whole = Learner([bus]).rules
    with pytest.raises(ImageTooBigError):
        cw.build(whole)
    model, dropped = fit_chip(whole)

    def checks(model):
        return sum(len(profile.signals) + len(profile.relations) for profile in model.profiles)

    assert len(model.profiles) == 192
    assert checks(whole) - checks(model) == len(dropped)
    assert all(name.endswith((": relation", ": step limit")) for name in dropped)
    assert cw.build(model).flash_bytes > 60_000
    emulation = cw.emulate(model, bus[:10_000])
    assert (emulation.frames_lost, emulation.mismatches, emulation.alarms) == (0, 0, [])


def test_a_budget_of_cycles(cli, tmp_path):
    log, output = tmp_path / "drive.log", tmp_path / "model.json"
    cw.write(traffic.drive(30, seed=1), log)
    result = cli("learn", log, "-o", output, "--scorer", "rules", "--budget-cycles", 2000, "--json").json
    assert result["dropped"]
    model = cw.load_model(output)
    assert model.scorer.kind == "rules"
    assert cycle_bound(model).cycles <= 2000
    refused = cli("learn", log, "-o", tmp_path / "no.json", "--scorer", "timing", "--budget-cycles", 100)
    assert "the timing rule alone takes" in refused.refusal
    assert not (tmp_path / "no.json").exists()
