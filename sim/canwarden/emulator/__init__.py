"""The firmware's own bytes on an emulated STM32F103C8 and kit."""

from canwarden.emulator.board import Board
from canwarden.emulator.machine import FirmwareError
from canwarden.emulator.replay import Emulation, emulate
from canwarden.emulator.tally import Spread

__all__ = ["Board", "Emulation", "FirmwareError", "Spread", "emulate"]
