"""The command line.

Each module whose name has no leading underscore is a command of that name. It defines `command`: a
function, or a `typer.Typer` for a group. It imports the work inside the function, so that `--help` is quick.
"""
