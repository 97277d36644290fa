"""canwarden data"""

from typing import Annotated

import typer

from canwarden.cli._output import JsonFlag, print_json

command = typer.Typer(help="Download a public data set.", no_args_is_help=True)


@command.command()
def road(
    mirror: Annotated[str | None, typer.Option(metavar="URL", help="Another copy of road.zip.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Download ORNL's ROAD (557 MB), check it and keep it in the cache."""
    from canwarden.study.datasets import DATASETS, fetch

    dataset = DATASETS["road"]
    path = fetch(dataset, mirror)
    if as_json:
        print_json({"path": str(path), "checksum": dataset.checksum})
    else:
        print(f"{path}\n{dataset.credit}\nNext: canwarden study road -o report/")
