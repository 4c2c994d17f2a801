"""The commands that are about a database: `sql` and `verify`."""

from typing import Annotated, Any

from typer import Exit, Option

from pilzwald.cli.options import Data, Keep, ModelFile, Output, Query, TableName, Where
from pilzwald.cli.output import check_output, write_text
from pilzwald.cli.reading import load, passes_shown, reads_rows
from pilzwald.sql.dialects import DIALECTS


def sql(
    model: ModelFile,
    table: TableName = None,
    query: Query = None,
    where: Where = None,
    dialect: Annotated[str, Option(help=f"One of {', '.join(DIALECTS)}.")] = "duckdb",
    keep: Keep = None,
    view: Annotated[str | None, Option(help="Write CREATE VIEW with this name.")] = None,
    replace: Annotated[bool, Option("--replace", help="Let --view replace a view that exists.")] = False,
    dbt: Annotated[bool, Option("--dbt", help="Write a dbt model. The table is a ref, or source.table.")] = False,
    readable: Annotated[bool, Option("--readable", help="One commented CASE for each tree. Slower.")] = False,
    reasons: Annotated[int, Option(min=0, help="Add each row's strongest reasons, so many, in words.")] = 0,
    output: Output = None,
) -> None:
    """Write the model as one SQL query."""
    check_output(output, model)
    text = load(model).to_sql(
        table,
        dialect,
        keep or (),
        query=query,
        where=where,
        view=view,
        replace=replace,
        dbt=dbt,
        readable=readable,
        reasons=reasons,
    )
    write_text(text, output)


@reads_rows
def verify(
    model: ModelFile,
    data: Data,
    rows: Annotated[int, Option(min=0, help="Check at most so many of your rows, at random; 0 for all.")] = 100_000,
    key: Annotated[list[str] | None, Option(help="The columns that name each row, such as id or id,month.")] = None,
    deployed: Annotated[
        str | None, Option(help="A view or table of scores to check, in place of fresh SQL. Needs --key.")
    ] = None,
    reasons: Annotated[int, Option(min=0, help="Check so many reasons too.")] = 0,
    **reading: Any,
) -> None:
    """Run the SQL in your database and compare it with Python. Exits with 1 if a row differs or a check fails.

    Files are verified in DuckDB.
    """
    loaded = load(model)
    with passes_shown() as progress:
        verdict = loaded.verify(
            data, rows=rows or None, key=key, deployed=deployed, reasons=reasons, progress=progress, **reading
        )
    write_text(str(verdict), None)
    raise Exit(0 if verdict.ok else 1)
