"""A live picture of an emulated kit, in the terminal."""

import time
from collections.abc import Callable

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from canwarden.capture import US_PER_S
from canwarden.emulator.board import Board
from canwarden.emulator.cycles import CPU_HZ

_REDRAW_S = 0.25
_STEP_S = 0.02
_ALARMS_SHOWN = 6
_WIDTH = 79


class View:
    """Each picture shows the rates since the one before."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._before = self._counters()

    def picture(self) -> RenderableType:
        board = self._board
        before, self._before = self._before, self._counters()
        microseconds, cycles, frames = (new - old for new, old in zip(self._before, before, strict=True))
        seconds = max(microseconds, 1) / US_PER_S
        load = cycles / (seconds * CPU_HZ)

        color = board.led.color
        facts = Table.grid(padding=(0, 2))
        facts.add_row("LED", Text.assemble(("●", "dim" if color == "off" else color), f" {color}"))
        facts.add_row("buzzer", Text("sounding", "red") if board.buzzer.value() else "quiet")
        facts.add_row("bus", f"{frames / seconds:,.0f} frames/s, {board.frames:,} in all")
        facts.add_row("CPU", f"{load:.1%}, modelled", ProgressBar(total=1, completed=load, width=10))
        front = Table.grid(padding=(0, 2))
        front.add_row(Panel(Text("\n".join(board.lcd.lines), "bold white on blue"), expand=False), facts)

        alarms = [Text(f"{at_s:8.1f} s  {reason}") for at_s, reason in list(board.alarms)[-_ALARMS_SHOWN:]]
        title = f"emulated kit, {board.ticks_us() / US_PER_S:.1f} s"
        return Panel(Group(front, "", *alarms or [Text("No alarms.")]), title=title, width=_WIDTH)

    def _counters(self) -> tuple[int, int, int]:
        return self._board.ticks_us(), self._board.ticks_cpu(), self._board.frames


def show_while(board: Board, step: Callable[[], bool], console: Console) -> None:
    """Keep the picture fresh for as long as `step`, which moves the board on, returns true."""
    view = View(board)
    drawn_s = time.monotonic()
    with Live(view.picture(), console=console, auto_refresh=False, redirect_stdout=False) as live:
        while step():
            if time.monotonic() - drawn_s >= _REDRAW_S:
                live.update(view.picture(), refresh=True)
                drawn_s = time.monotonic()


def watch(board: Board, seconds: float = float("inf")) -> None:
    """Run the board in real time and show it, for so long or until Ctrl-C."""
    start_s, start_us = time.monotonic(), board.ticks_us()

    def step() -> bool:
        time.sleep(_STEP_S)
        elapsed_s = min(time.monotonic() - start_s, seconds)
        board.sleep_us(start_us + elapsed_s * US_PER_S - board.ticks_us())
        return elapsed_s < seconds

    try:
        show_while(board, step, Console())
    except KeyboardInterrupt:
        return
