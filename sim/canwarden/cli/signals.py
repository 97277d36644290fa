"""canwarden signals"""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from canwarden.cli._logs import LogsArgument, Reader, reads_logs
from canwarden.cli._output import JsonFlag, ReportOption, print_json, print_table
from canwarden.cli._overwriting import refuse_overwriting
from canwarden.errors import InputError

if TYPE_CHECKING:
    from canwarden.capture import Capture
    from canwarden.fields import Field
    from canwarden.signals import Signals


class _FindByDefault(TyperGroup):
    """Lets `signals LOG` stand for `signals find LOG`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if args and args[0] in self.commands else ["find", *args])


class Method(StrEnum):
    DYNAMICS = "dynamics"
    TOPOLOGY = "topology"
    BOTH = "both"


command = typer.Typer(cls=_FindByDefault, help="Find and name a vehicle's signals, and write a DBC file.")


@command.command()
@reads_logs
def find(
    logs: LogsArgument,
    reader: Reader,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="F.dbc", help="Write a DBC file.")
    ] = None,
    classifier: Annotated[
        Path | None, typer.Option(metavar="F.json", help="One made by `signals train`.")
    ] = None,
    report: ReportOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the fields in one vehicle's logs; name speed, wheel speeds, RPM, steering, pedal and odometer.

    The word `find` may be left out. To teach it your own vehicles, see: canwarden signals train --help
    """
    from canwarden.signals import find_signals, load_classifier

    refuse_overwriting([output, report], [*logs, *filter(None, [classifier])])
    if report:
        from canwarden.report.signals import require_libraries, signals_page

        require_libraries()
    chosen = load_classifier(classifier) if classifier else None
    captures = reader.read_all(logs)
    found = find_signals(captures, chosen)
    if output:
        found.save_dbc(output)
    if report:
        signals_page(found, ", ".join(Path(capture.name).name for capture in captures)).save(report)
    if as_json:
        print_json(_as_json(found))
    else:
        _print(found, output)


@command.command()
@reads_logs
def train(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="A folder for each vehicle, with its logs and its DBC file."),
    ],
    reader: Reader,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="F.json", help="The new classifier.")],
    dbc: Annotated[
        Path | None,
        typer.Option(metavar="F.dbc", help="Take the paths as logs of the vehicle with this file."),
    ] = None,
    name: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND=SIGNAL", help="The DBC's name for speed, rpm, steering or pedal."),
    ] = None,
    method: Annotated[
        Method | None, typer.Option(help="Start afresh with these features, not from the shipped classifier.")
    ] = None,
    credit: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="Whose data this is.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Add your own logs and DBC files to the classifier. Use the result with --classifier."""
    from canwarden.fields.dbc import read_dbc
    from canwarden.signals import load_classifier
    from canwarden.signals.examples import sister_examples, vehicle_examples
    from canwarden.signals.training import combine, fit_classifier

    refuse_overwriting([output], [*paths, *filter(None, [dbc])])
    names = {kind.lower(): signal for kind, _, signal in (pair.partition("=") for pair in name or [])}
    sources = [(paths, dbc)] if dbc else [([folder], _dbc_in(folder)) for folder in paths]
    features = method.value if method else load_classifier().method
    vehicles = [
        vehicle_examples(_read_vehicle(reader, logs), read_dbc(file), features, names)
        for logs, file in sources
    ]
    trained = fit_classifier(vehicles, sister_examples(features), features, credit or [])
    (trained if method else combine(load_classifier(), trained)).save(output)

    taught = {str(file): vehicle.taught for (_, file), vehicle in zip(sources, vehicles, strict=True)}
    if as_json:
        print_json({"output": str(output), "method": features, "kinds": taught})
    else:
        print_table(
            ["DBC file", "kinds learned"], [(file, ", ".join(kinds)) for file, kinds in taught.items()]
        )
        print(f"Wrote {output}. Next: canwarden signals LOG --classifier {output} -o car.dbc")


def _read_vehicle(reader: Reader, logs: list[Path]) -> "list[Capture]":
    """Vehicles' loggers name their buses differently, so --channel applies only where there is a choice."""
    try:
        return replace(reader, channel=None).read_all(logs)
    except InputError:
        return reader.read_all(logs)


def _dbc_in(folder: Path) -> Path:
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder; to train on logs, name their DBC file with --dbc")
    files = [path for path in folder.iterdir() if path.suffix.lower() == ".dbc"]
    if len(files) != 1:
        raise InputError(f"{folder}: holds {len(files)} DBC files; name the one to use with --dbc")
    return files[0]


def _place(can_id: int, field: "Field") -> dict[str, object]:
    from canwarden.capture import format_id
    from canwarden.signals.dbc import start_bit

    return {
        "arbitration_id": format_id(can_id),
        "start_bit": start_bit(field),
        "length": field.width,
        "byte_order": "big_endian" if field.big_endian else "little_endian",
        "signed": field.signed,
    }


def _as_json(found: "Signals") -> dict[str, object]:
    return {
        "ids": len(found.layouts),
        "signals": [
            {"name": each.field.name, "kind": each.kind, "confidence": each.confidence}
            | _place(each.can_id, each.field)
            for each in found.named
        ],
        "fields": [
            {"role": role} | _place(can_id, field)
            for can_id, layout in found.layouts.items()
            for role, field in layout.parts
        ],
        "advice": found.advice,
    }


def _print(found: "Signals", output: Path | None) -> None:
    if found.named:
        print_table(found.HEADINGS, found.rows())
        print()
    print("Found " + ", ".join(f"{what}: {count}" for what, count in found.counts().items()) + ".")
    for line in found.advice:
        print(line)
    if output:
        print(f"Wrote {output}. Its values are raw counts: a log alone cannot tell a scale.")
