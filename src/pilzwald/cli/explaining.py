"""The commands that question and watch a saved model: `explain`, `importance` and `drift`."""

from typing import Annotated, Any

from typer import Exit, Option

from pilzwald.cli.options import Data, Into, Keep, ModelFile, Output, Replace, TableFile
from pilzwald.cli.output import check_output, say, write_table, write_text
from pilzwald.cli.reading import load, passes_shown, reads_rows
from pilzwald.cli.scoring import Spreadsheet, write_scores

BAR = 30


@reads_rows
def explain(
    model: ModelFile,
    data: Data,
    top: Annotated[int, Option(min=0, help="So many reasons for each row.")] = 3,
    keep: Keep = None,
    points: Annotated[bool, Option("--points", help="Add every column's contribution, in whole points.")] = False,
    output: TableFile = None,
    into: Into = None,
    replace: Replace = False,
    spreadsheet: Spreadsheet = True,
    **reading: Any,
) -> None:
    """Score rows and give each one's strongest reasons, as CSV."""
    write_scores(
        model, data, output, into, replace, spreadsheet, keep=keep or (), reasons=top, points=points, **reading
    )


def importance(
    model: ModelFile,
    top: Annotated[int, Option(min=1, help="Print only so many combinations.")] = 10,
    output: TableFile = None,
) -> None:
    """Print how far each column, and each strong combination, typically moves the score."""
    from pilzwald.explain.words import number_words, text_words

    check_output(output, model)
    table = (loaded := load(model)).importance()
    if output:
        write_table(table.drop_columns("columns"), output, for_people=True)
    elif rows := table.to_pylist():
        columns = sum(row["kind"] == "column" for row in rows)
        largest, lines = max(row["importance"] for row in rows) or 1, ["Columns"]
        words = "{:.3f}".format if loaded.loss == "log_loss" else number_words
        sizes = [words(row["importance"]) for row in rows[: columns + top]]
        for place, (row, size) in enumerate(zip(rows, sizes, strict=False)):
            lines += ["", "Combinations, beyond what their columns do apart"] * (place == columns)
            bar, name = "#" * round(BAR * row["importance"] / largest), " × ".join(map(text_words, row["columns"]))
            lines.append(f"{size:>{max(6, *map(len, sizes))}}  {bar:<{BAR}}  {name}")
        write_text("\n".join(lines), None)
    else:
        say("The model uses no column: every row gets the same score.")


@reads_rows
def drift(
    model: ModelFile,
    data: Data,
    json: Annotated[bool, Option("--json", help="Write JSON, not text.")] = False,
    output: Output = None,
    **reading: Any,
) -> None:
    """Compare new rows with those of training. Exits with 0 if they are calm, and 1 on drift."""
    check_output(output, model, data)
    with passes_shown() as progress:
        found = load(model).drift(data, progress=progress, **reading)
    write_text(found.to_json() if json else str(found), output)
    raise Exit(0 if found.calm else 1)
