import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from canwarden.cli._emulation import FirmwareArgument
from canwarden.cli._kit import PortOption
from canwarden.cli._logs import LogArgument, Reader, reads_logs
from canwarden.cli._output import JsonFlag, print_json
from canwarden.errors import InputError

if TYPE_CHECKING:
    from canwarden.capture import Capture

FAILED_STATUS = 1


@reads_logs
def command(
    firmware: FirmwareArgument,
    log: LogArgument,
    reader: Reader,
    port: PortOption,
    interface: Annotated[
        str | None,
        typer.Option("--interface", "-i", help="The adapter's python-can interface, such as slcan."),
    ] = None,
    adapter: Annotated[
        str | None, typer.Option("--adapter", "-a", help="Its python-can channel: /dev/ttyACM0, can0.")
    ] = None,
    bench: Annotated[bool, typer.Option("--bench", help="Confirm that the bus is not a vehicle's.")] = False,
    bitrate: Annotated[int | None, typer.Option(help="The CAN bit rate. [default: the kit's]")] = None,
    load: Annotated[
        float | None, typer.Option(metavar="PERCENT", help="Space the frames for this bus load.")
    ] = None,
    repeat: Annotated[int, typer.Option(min=1, help="Replay this many times, and show the spread.")] = 1,
    timing_only: Annotated[bool, typer.Option("--timing-only", help="Run the timing rule alone.")] = False,
    over_uart: Annotated[
        bool, typer.Option("--over-uart", help="Use no CAN: check verdicts and features bit for bit.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Replay a log to a kit on a bench, and score the kit beside the offline detector.

    Exits 1 if a run is invalid, or if --over-uart finds a mismatch.
    """
    from canwarden.cli._live_results import gather_results, predict, print_results
    from canwarden.codegen.firmware import checked_bitrate, load_image
    from canwarden.kit.link import connect
    from canwarden.kit.live import run_live
    from canwarden.kit.messages import Settings
    from canwarden.kit.replay import open_adapter
    from canwarden.traffic import bus

    if over_uart:
        if interface or adapter or bitrate or load or repeat > 1:
            raise InputError("--over-uart uses no CAN bus, so it takes none of the options for one")
        _check_over_uart(firmware, reader.read(log), port, timing_only, as_json)
        return
    if interface is None or adapter is None:
        raise InputError("name the CAN adapter with --interface and --adapter, or use --over-uart")
    _confirm_bench(adapter, bench)
    image, capture = load_image(firmware), reader.read(log)
    with connect(port) as kit:
        settings = Settings(
            checked_bitrate(kit.status.settings.bitrate if bitrate is None else bitrate), timing_only
        )
        if load is not None:
            capture = bus.pack(capture, load / 100, settings.bitrate)
        predicted = predict(image, settings, capture)  # first, so that a failure wastes no run
        with open_adapter(interface, adapter, settings.bitrate) as can_bus:
            runs = [run_live(kit, can_bus, image.model, capture, settings) for _ in range(repeat)]
    results = gather_results(kit.status.serial, settings, capture, predicted, runs)
    (print_json if as_json else print_results)(results)
    if not results.valid:
        raise typer.Exit(FAILED_STATUS)


def _confirm_bench(adapter: str, confirmed: bool) -> None:
    question = f"Replayed frames can make a vehicle act. Is {adapter} on a bench, with no vehicle attached?"
    if not confirmed and not (sys.stdin.isatty() and typer.confirm(question, err=True)):
        raise InputError(f"nothing was sent: confirm with --bench that {adapter} is not wired to a vehicle")


def _check_over_uart(firmware: Path, capture: "Capture", port: str, timing_only: bool, as_json: bool) -> None:
    from canwarden.codegen.firmware import read_model
    from canwarden.kit.crosscheck import crosscheck
    from canwarden.kit.link import connect

    model = read_model(firmware)
    with connect(port) as kit:
        check = crosscheck(kit, model, capture, timing_only=timing_only)
    rows = check.mismatched_rows
    if as_json:
        print_json(
            {
                "kit": kit.status.serial,
                "frames": check.frames,
                "mismatches": len(rows),
                "first_mismatch": int(rows[0]) if len(rows) else None,
                "core_cycles": {"mean": check.mean_core_cycles, "max": check.max_core_cycles},
            }
        )
    else:
        where = f", the first at frame {rows[0]:,}" if len(rows) else ""
        print(f"Kit {kit.status.serial}: {check.frames:,} frames, {len(rows):,} mismatches{where}.")
        print(f"Detector cycles: mean {check.mean_core_cycles:.0f}, max {check.max_core_cycles:,}.")
    if len(rows):
        raise typer.Exit(FAILED_STATUS)
