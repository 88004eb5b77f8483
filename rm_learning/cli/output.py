"""Results go to standard output, as text for people or JSON for programs."""

import json
from typing import Annotated, Any

import typer

JsonFlag = Annotated[bool, typer.Option('--json', help='Print the result as JSON.')]


def report(text: str, document: Any, as_json: bool) -> None:
    """Print a command's result."""
    print(json.dumps(document) if as_json else text)


def exit_if_signalled(signal_number: int) -> None:
    """Exit as the shell expects if a signal, and not 0, stopped the command."""
    if signal_number:
        raise typer.Exit(128 + signal_number)
