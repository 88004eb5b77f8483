"""The `rm-learning` command. Each command imports what it needs only when it runs."""

import importlib
import io
import sys
import warnings

import typer

from rm_learning.errors import InputError
from rm_learning.imports import blame_user_code

COMMANDS = (
    'train', 'graph', 'robot', 'play', 'check', 'infer', 'show', 'score', 'explain', 'diff',
    'label', 'report', 'view', 'export', 'sweep', 'plot', 'reproduce', 'settings', 'doctor',
)  # fmt: skip


def build() -> typer.Typer:
    """The application: the function `NAME` of each module `cli.NAME` is a command."""
    app = typer.Typer(
        help='Learn reward machines, and policies with them.',
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={'help_option_names': ['-h', '--help']},
    )
    app.callback()(lambda: None)
    for name in COMMANDS:
        app.command(name)(getattr(importlib.import_module(f'{__name__}.{name}'), name))
    return app


def main() -> None:
    """Run the command line. Bad input gets one message and exit status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='backslashreplace')
    warnings.formatwarning = lambda message, *_, **__: f'warning: {message}\n'
    try:
        build()(prog_name='rm-learning')
    except InputError as error:
        sys.exit(f'error: {error}')
    except Exception as error:
        if blamed := blame_user_code(error):
            sys.exit(f'error: {blamed}')
        raise
