"""The commands that question and watch a saved model: `explain`, `importance` and `drift`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option

import pilzwald
from pilzwald.cli.options import Data, DateOrder, Decimal, Keep, ModelFile, Output
from pilzwald.cli.output import check_output, say, write_table, write_text
from pilzwald.errors import PilzwaldError

BAR = 30
TableFile = Annotated[Path | None, Option("--output", "-o", help="Write a table: a CSV or .parquet file.")]


def explain(
    model: ModelFile,
    data: Data,
    top: Annotated[int, Option(min=0, help="So many reasons for each row.")] = 3,
    keep: Keep = None,
    points: Annotated[bool, Option("--points", help="Add every column's contribution, in whole points.")] = False,
    output: TableFile = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Score a table and give each row's strongest reasons, as CSV."""
    check_output(output, model, data)
    table = pilzwald.load(model).explain(data, top, keep or (), decimal=decimal, date_order=date_order)
    shown = table if points else table.select(range(table.column_names.index("points")))
    write_table(shown, output, for_people=True)


def importance(
    model: ModelFile,
    top: Annotated[int, Option(min=1, help="Print only so many combinations.")] = 10,
    output: TableFile = None,
) -> None:
    """Print how far each column, and each strong combination, typically moves the score."""
    from pilzwald.insight.words import text_words

    check_output(output, model)
    table = pilzwald.load(model).importance()
    if output:
        write_table(table.drop_columns("columns"), output, for_people=True)
    elif rows := table.to_pylist():
        columns = sum(row["kind"] == "column" for row in rows)
        largest, lines = max(row["importance"] for row in rows) or 1, ["Columns"]
        for place, row in enumerate(rows[: columns + top]):
            lines += ["", "Combinations, beyond what their columns do apart"] * (place == columns)
            bar, name = "#" * round(BAR * row["importance"] / largest), " × ".join(map(text_words, row["columns"]))
            lines.append(f"{row['importance']:6.3f}  {bar:<{BAR}}  {name}")
        write_text("\n".join(lines), None)
    else:
        say("The model uses no column: every row gets the same probabilities.")


def drift(
    context: Context,
    model: ModelFile,
    data: Annotated[str, Argument(metavar="DATA", help="A CSV or Parquet file, or the URL of a database.")],
    table: Annotated[str | None, Option(help="The table in the database. Its rows are counted there.")] = None,
    query: Annotated[str | None, Option(help="A SELECT of your own, in place of a table.")] = None,
    where: Annotated[str | None, Option(help="A SQL condition that chooses the rows.")] = None,
    json: Annotated[bool, Option("--json", help="Write JSON, not text.")] = False,
    output: Output = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Compare new rows with those of training. Exits with 0 if they are calm, and 1 on drift."""
    if context.args:  # The usual message would repeat them, and one may be a URL with its password.
        raise PilzwaldError("drift takes a model, and a file or a URL. Name a database's table with --table.")
    check_output(output, model, data)
    found = pilzwald.load(model).drift(
        data, table=table, query=query, where=where, decimal=decimal, date_order=date_order
    )
    write_text(found.to_json() if json else str(found), output)
    raise Exit(0 if found.calm else 1)
