"""The `pilzwald` command. Results go to standard output, messages to standard error."""

import os
import sys
import traceback
import warnings
from typing import Annotated

import typer

from pilzwald.cli import database, evaluating, explaining, scoring, training
from pilzwald.cli.output import say
from pilzwald.cli.process import collect_garbage_rarely, tidy_up_when_stopped
from pilzwald.cli.usage import DiscreetGroup
from pilzwald.errors import PilzwaldError
from pilzwald.passwords import without_passwords
from pilzwald.version import VERSION

app = typer.Typer(
    cls=DiscreetGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    training.train,
    scoring.predict,
    database.sql,
    scoring.rules,
    evaluating.evaluate,
    evaluating.cutoff,
    explaining.explain,
    explaining.importance,
    database.verify,
    explaining.drift,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _pilzwald(version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False) -> None:
    """Train a model on a table, and run it as plain SQL."""
    if version:
        print(f"pilzwald {VERSION}")
        raise typer.Exit


def main() -> None:
    collect_garbage_rarely()
    tidy_up_when_stopped()
    warnings.showwarning = lambda message, *_, **__: say(without_passwords(f"Warning: {message}"))
    try:
        app(prog_name="pilzwald")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python would flush it again at exit.
        sys.exit(2)
    except (PilzwaldError, OSError) as error:
        say(without_passwords(f"Error: {error}"))
        sys.exit(2)
    except Exception:
        say(without_passwords(traceback.format_exc()))
        sys.exit(2)  # Python's 1 would pass for a finding of `drift` or `verify`.
