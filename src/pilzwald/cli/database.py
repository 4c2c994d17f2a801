"""The commands that are about a database: `sql` and `verify`."""

from typing import Annotated

from typer import Argument, Context, Exit, Option

import pilzwald
from pilzwald.cli.options import Keep, ModelFile, Output
from pilzwald.cli.output import check_output, write_text
from pilzwald.errors import PilzwaldError
from pilzwald.sql.dialects import DIALECTS

TableName = Annotated[str | None, Option(help="The table to score, such as customers or sales.customers.")]
Query = Annotated[str | None, Option(help="A SELECT of your own to score, in place of a table.")]
Where = Annotated[str | None, Option(help="A SQL condition. The engine applies it before it scores.")]


def sql(
    model: ModelFile,
    table: TableName = None,
    query: Query = None,
    where: Where = None,
    dialect: Annotated[str, Option(help=f"One of {', '.join(DIALECTS)}.")] = "duckdb",
    keep: Keep = None,
    view: Annotated[str | None, Option(help="Write CREATE VIEW with this name.")] = None,
    dbt: Annotated[bool, Option("--dbt", help="Write a dbt model. The table is a ref, or source.table.")] = False,
    readable: Annotated[bool, Option("--readable", help="One commented CASE for each tree. Slower.")] = False,
    reasons: Annotated[int, Option(min=0, help="Add each row's strongest reasons, so many, in words.")] = 0,
    output: Output = None,
) -> None:
    """Write the model as one SQL query."""
    check_output(output, model)
    text = pilzwald.load(model).to_sql(
        table, dialect, keep or (), query=query, where=where, view=view, dbt=dbt, readable=readable, reasons=reasons
    )
    write_text(text, output)


def verify(
    context: Context,
    model: ModelFile,
    url: Annotated[str, Argument(metavar="URL", help="Such as postgresql://user@host/db or duckdb:///file.")],
    table: TableName = None,
    query: Query = None,
    where: Where = None,
    rows: Annotated[int, Option(min=0, help="Check at most so many of your rows; 0 for all.")] = 100_000,
    key: Annotated[str | None, Option(help="A column that names each row, such as an id.")] = None,
    deployed: Annotated[
        str | None, Option(help="A view or table of scores to check, in place of fresh SQL. Needs --key.")
    ] = None,
    reasons: Annotated[int, Option(min=0, help="Check so many reasons too.")] = 0,
) -> None:
    """Run the SQL in your database and compare it with Python. Exits with 1 if any row differs."""
    if context.args:  # The usual message would repeat them, and one may be a URL with its password.
        raise PilzwaldError("verify takes a model and a URL. Name the table with --table.")
    verdict = pilzwald.load(model).verify(
        url, table, query=query, where=where, rows=rows or None, key=key, deployed=deployed, reasons=reasons
    )
    write_text(str(verdict), None)
    raise Exit(0 if verdict.ok else 1)
