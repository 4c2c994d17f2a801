"""The commands that use a saved model: `predict` and `rules`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import pilzwald
from pilzwald.cli.options import Data, DateOrder, Decimal, Keep, ModelFile
from pilzwald.cli.output import check_output, write_table, write_text


def predict(
    model: ModelFile,
    data: Data,
    keep: Keep = None,
    output: Annotated[Path | None, Option("--output", "-o", help="A CSV or .parquet file to write.")] = None,
    spreadsheet: Annotated[
        bool, Option("--spreadsheet", help="Put ' before text that a spreadsheet would run as a formula.")
    ] = False,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Score a table: each row's class, probabilities and, with a cut-off, flag, as CSV."""
    check_output(output, model, data)
    scores = pilzwald.load(model).predict_table(data, keep or (), decimal=decimal, date_order=date_order)
    write_table(scores, output, for_people=spreadsheet)


def rules(
    model: ModelFile,
    top: Annotated[int | None, Option(min=1, help="Only so many rules.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Write a table: a CSV or .parquet file.")] = None,
) -> None:
    """Print the model's rules, the most important first."""
    from pilzwald.insight.rules import rules_text, with_bases

    check_output(output, model)
    loaded = pilzwald.load(model)
    if output:
        write_table(with_bases(loaded.forest, loaded.rules(top)), output, for_people=True)
    else:
        write_text(rules_text(loaded.forest, top), None)
