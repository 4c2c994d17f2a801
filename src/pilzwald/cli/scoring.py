"""The commands that use a saved model: `predict` and `rules`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import pilzwald
from pilzwald.cli.options import Data, DateOrder, Decimal, Keep, ModelFile
from pilzwald.cli.output import check_output, say, write_table, write_text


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
    """Score a table: each row's class and probabilities, as CSV."""
    check_output(output, model, data)
    scores = pilzwald.load(model).predict_table(data, keep or (), decimal=decimal, date_order=date_order)
    write_table(scores, output, for_people=spreadsheet)


def rules(
    model: ModelFile,
    top: Annotated[int | None, Option(min=1, help="Only so many rules.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Write a table: a CSV or .parquet file.")] = None,
) -> None:
    """Print the model's rules, the most important first."""
    check_output(output, model)
    loaded = pilzwald.load(model)
    table = loaded.rules(top)
    if output:
        write_table(table, output, for_people=True)
    elif len(table):
        write_text("\n".join(map(_rule_line, table.to_pylist())), None)
    else:
        say("The model has no rules: every row gets the same probabilities.")


def _rule_line(rule: dict[str, Any]) -> str:
    from pilzwald.insight.words import text_words

    cover = f"{rule['rows']:>7,.0f} rows, {rule['target_rate'] or 0:>4.0%} {text_words(str(rule['class']))}"
    return f"{rule['score']:+.3f} {cover}  {rule['rule']}"
