import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from canwarden.cli._emulation import emulation_as_json, print_emulation
from canwarden.cli._output import JsonFlag, print_json, print_table

TRAINING_S = 240
TEST_S = 60

log = logging.getLogger(__name__)


def command(
    report: Annotated[Path, typer.Option(help="Where to write the HTML report.")] = Path(
        "canwarden-demo.html"
    ),
    as_json: JsonFlag = False,
) -> None:
    """Run the whole path on the built-in, synthetic vehicle."""
    from canwarden.capture import format_id
    from canwarden.codegen.firmware import build
    from canwarden.emulator import emulate
    from canwarden.learning import learn
    from canwarden.report.emulation import write_emulation_report
    from canwarden.traffic import Attacker, Kind, drive, true_signals

    log.info("1. Learning from a synthetic drive of %d s", TRAINING_S)
    model = learn([drive(TRAINING_S, seed=1)])
    log.info("2. Building the firmware for an STM32F103C8T6")
    image = build(model)
    log.info("3. Attacking another drive, and playing it to that firmware in the emulator")
    attacker = Attacker(drive(TEST_S, seed=2))
    speed_id, speed = true_signals("speed_kmh")[0]
    attacks = [
        attacker.plan(Kind.FLOOD, start_s=5, duration_s=2),
        attacker.plan(Kind.DRIFT, start_s=15, can_id=speed_id, field=speed.field),
        attacker.plan(Kind.FABRICATION, start_s=28),
        attacker.plan(Kind.SUSPENSION, start_s=40),
        attacker.plan(Kind.FUZZING, start_s=52, duration_s=2),
    ]
    result = emulate(image, replace(attacker.apply(attacks), name="a synthetic drive"))
    write_emulation_report(result, report)
    if as_json:
        print_json({"synthetic": True, "report": str(report), **emulation_as_json(result)})
        return
    print("\nThe attacks on the synthetic vehicle:")
    targets = ["any" if attack.can_id is None else format_id(attack.can_id) for attack in attacks]
    rows = [
        (each.start_s, each.end_s, each.kind, target) for each, target in zip(attacks, targets, strict=True)
    ]
    print_table(["from (s)", "to (s)", "attack", "ID"], rows)
    print("\nWhat the firmware made of them:")
    print_emulation(result)
    print(f"\nThe report, with pictures: {report.resolve().as_uri()}")
