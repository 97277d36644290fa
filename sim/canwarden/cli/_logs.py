"""The options that every command which reads logs shares.

@reads_logs
def command(log: LogArgument, reader: Reader, as_json: JsonFlag = False) -> None:
    capture = reader.read(log)
"""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from canwarden.capture import Capture

LogArgument = Annotated[Path, typer.Argument(metavar="LOG", help="A CAN log in any known format.")]
LogsArgument = Annotated[
    list[Path], typer.Argument(metavar="LOG...", help="CAN logs in any known format, or folders or zips.")
]


@dataclass(frozen=True)
class Reader:
    """Reads logs as the command line says. Each field is an option."""

    channel: Annotated[
        str | None, typer.Option(metavar="NAME", help="The bus to read, if a log holds several.")
    ] = None
    time_unit: Annotated[
        str | None, typer.Option(metavar="s|ms|us|ns", help="The unit of a table's times, if it is unclear.")
    ] = None
    id_base: Annotated[
        int | None, typer.Option(metavar="16|10", help="The base of a table's IDs, if it is unclear.")
    ] = None

    def read(self, path: Path) -> "Capture":
        from canwarden.capture import read

        return read(path, **asdict(self))

    def read_all(self, paths: Iterable[Path]) -> "list[Capture]":
        """A capture for each file, and for each log in a folder or a zip."""
        from canwarden.capture import read_all

        return read_all(paths, **asdict(self))


def reads_logs(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading options, in place of its parameter `reader`."""
    options = inspect.signature(Reader).parameters
    own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [
        each.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for each in (*own, *options.values())
        if each.name != "reader"
    ]

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        reader = Reader(**{name: arguments.pop(name) for name in options})
        command(reader=reader, **arguments)

    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options
