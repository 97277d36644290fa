import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from canwarden.cli._emulation import BitrateOption, FirmwareArgument
from canwarden.cli._logs import Reader, reads_logs
from canwarden.cli._output import JsonFlag

if TYPE_CHECKING:
    from canwarden.emulator import Board

_BANNER = """An emulated kit is in `kit`, and canwarden in `cw`. Time passes in sleeps and in watch().
    kit.can.send(b"\\x01\\x02", 0x0D0); kit.sleep_ms(10)
    kit.lcd.lines, kit.led.color, kit.buzzer.value(), kit.uart.read(), kit.mem32[0x40006400]
    kit.can.replay(cw.read("drive.log")); watch(10)"""


@reads_logs
def command(
    firmware: FirmwareArgument,
    reader: Reader,
    serve: Annotated[
        bool, typer.Option("--serve", help="Run in real time behind an slcan port and a UART port.")
    ] = False,
    replay: Annotated[
        Path | None, typer.Option(metavar="LOG", help="Watch the kit receive this log.")
    ] = None,
    other_nodes: Annotated[bool, typer.Option(help="Whether others on the bus acknowledge frames.")] = True,
    bitrate: BitrateOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Try an emulated kit: in a Python prompt, in a live view, or from other programs."""
    from canwarden.codegen.firmware import load_image
    from canwarden.emulator import Board
    from canwarden.emulator.view import watch

    capture = reader.read(replay) if replay else None
    board = Board(load_image(firmware, bitrate), strict=not serve, other_nodes=other_nodes)
    replay_ms = board.can.replay(capture) if capture else 0
    if serve:
        _serve(board, as_json)
    elif capture:
        watch(board, replay_ms / 1000)
    else:
        _prompt(board)


def _serve(board: "Board", as_json: bool) -> None:
    import json
    from contextlib import suppress

    from rich.console import Console

    from canwarden.emulator.server import Server
    from canwarden.emulator.view import show_while

    def step() -> bool:
        server.step()
        while board.problems:
            logging.getLogger(__name__).warning(board.problems.pop(0))
        return True

    with Server(board) as server, suppress(KeyboardInterrupt):
        if as_json:  # on one line, so that a script can read it while the kit runs on
            print(json.dumps({"can": server.can_port, "uart": server.uart_port}), flush=True)
        else:
            print(f"CAN (slcan): {server.can_port}\nUART: {server.uart_port}\nCtrl-C stops it.", flush=True)
        console = Console(stderr=True)
        if console.is_terminal:
            show_while(board, step, console)
        while step():
            pass


def _prompt(board: "Board") -> None:
    import code
    from contextlib import suppress
    from functools import partial

    import canwarden
    from canwarden.emulator.view import watch

    names = {"kit": board, "cw": canwarden, "watch": partial(watch, board)}
    with suppress(ImportError):  # Windows has no readline
        import readline
        import rlcompleter

        readline.set_completer(rlcompleter.Completer(names).complete)
        readline.parse_and_bind("tab: complete")
    code.interact(_BANNER, local=names, exitmsg="")
