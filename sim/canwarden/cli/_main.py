"""The entry point: finds the commands, and turns bad input into one line and exit status 2."""

import importlib
import io
import logging
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

import typer

from canwarden import cli
from canwarden.errors import InputError

BAD_INPUT_STATUS = 2


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    logger = logging.getLogger("canwarden")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        _application(arguments[0] if arguments else "")(args=arguments, prog_name="canwarden")
    except InputError as error:
        _refuse(str(error))
    except OSError as error:
        _refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _application(requested: str) -> typer.Typer:
    """The program with the requested command alone, or with all of them if there is no such command."""
    app = typer.Typer(
        add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_about)
    names = [module.name for module in pkgutil.iter_modules(cli.__path__) if not module.name.startswith("_")]
    for name in [requested] if requested in names else names:
        command = importlib.import_module(f"canwarden.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _about() -> None:
    """Learn a CAN intrusion detector from a log, and run it as real Cortex-M3 firmware.

    Start with: canwarden demo
    """


def _refuse(message: str) -> NoReturn:
    print("canwarden:", " ".join(message.splitlines()), file=sys.stderr)
    sys.exit(BAD_INPUT_STATUS)
