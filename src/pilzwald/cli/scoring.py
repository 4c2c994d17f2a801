"""The commands that use a saved model: `predict` and `rules`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from pilzwald.cli.options import Data, Into, Keep, ModelFile, Replace, TableFile
from pilzwald.cli.output import check_output, is_parquet, say, write_batches, write_table, write_text
from pilzwald.cli.reading import load, passes_shown, reads_rows
from pilzwald.errors import PilzwaldError

Spreadsheet = Annotated[bool, Option(help="In CSV, put ' before text that a spreadsheet would run as a formula.")]


@reads_rows
def predict(
    model: ModelFile,
    data: Data,
    keep: Keep = None,
    output: TableFile = None,
    into: Into = None,
    replace: Replace = False,
    spreadsheet: Spreadsheet = True,
    **reading: Any,
) -> None:
    """Score rows: each one's number, or its class, probabilities and any flag, as CSV."""
    write_scores(model, data, output, into, replace, spreadsheet, keep=keep or (), **reading)


def write_scores(
    model: Path, data: str, output: Path | None, into: str | None, replace: bool, for_people: bool, **options: Any
) -> None:
    if into is not None and output is not None:
        raise PilzwaldError("Write either a table (--into) or a file (-o).")
    if replace and into is None:
        raise PilzwaldError("--replace goes with --into, which names the table.")
    check_output(output, model, data)
    loaded = load(model)
    if into is not None:
        with passes_shown() as progress:
            count = loaded.predict_into(data, into, replace=replace, progress=progress, **options)
        say(f"Wrote {count:,} rows to the table {into}.")
        return
    from pilzwald.execution.results import with_steady_types
    from pilzwald.sources.engines.database import is_database

    # Drivers guess a kept column's type from each batch, and a Parquet file has one type.
    guessed = is_parquet(output) and options["keep"] and is_database(data)
    with (
        passes_shown(output is not None or not sys.stdout.isatty()) as progress,
        closing(loaded.predict_batches(data, progress=progress, **options)) as batches,
    ):
        escaped = write_batches(with_steady_types(batches) if guessed else batches, output, for_people)
    if escaped:
        say(
            f"Put ' before {escaped:,} of the fields, which a spreadsheet would run as formulas. "
            "--no-spreadsheet writes them as they are."
        )


def rules(
    model: ModelFile,
    top: Annotated[int | None, Option(min=1, help="Only so many rules.")] = None,
    output: TableFile = None,
) -> None:
    """Print the model's rules, the most important first."""
    from pilzwald.explain.rules import rules_text, with_bases

    check_output(output, model)
    loaded = load(model)
    if output:
        write_table(with_bases(loaded.forest, loaded.rules(top)), output, for_people=True)
    else:
        write_text(rules_text(loaded.forest, top), None)
