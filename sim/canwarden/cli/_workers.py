"""The options that say where a command's tasks run. Pass them to `canwarden.workers.Workers`."""

from typing import Annotated

import typer

SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler, whose workers see the same paths."),
]
JobsOption = Annotated[int | None, typer.Option(min=1, help="Local processes.  [default: one per core]")]
