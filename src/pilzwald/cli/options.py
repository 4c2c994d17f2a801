"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file from `pilzwald train`.")]
DATA_HELP = "A file, a folder or a quoted glob of files, - for standard input, or the URL of a database."
Data = Annotated[str, Argument(metavar="DATA", help=DATA_HELP)]
TableName = Annotated[str | None, Option(help="The table in the database, such as customers or sales.customers.")]
Query = Annotated[str | None, Option(help="A SELECT of your own, in place of a table.")]
Where = Annotated[str | None, Option(help="A SQL condition that chooses the rows. The engine applies it first.")]
TableFile = Annotated[Path | None, Option("--output", "-o", help="Write a table: a CSV or .parquet file.")]
Into = Annotated[str | None, Option(metavar="TABLE", help="Write this table in the database that holds the rows.")]
Replace = Annotated[bool, Option("--replace", help="Let --into replace a table that exists.")]
Output = Annotated[Path | None, Option("--output", "-o", help="Write to this file, not to standard output.")]
Keep = Annotated[list[str] | None, Option(help="Columns to pass through, such as id or id,name. May be repeated.")]
