"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file from `pilzwald train`.")]
Data = Annotated[str, Argument(metavar="DATA", help="A CSV or Parquet file.")]
Output = Annotated[Path | None, Option("--output", "-o", help="Write to this file, not to standard output.")]
Keep = Annotated[list[str] | None, Option(help="A column to pass through, such as an id. May be repeated.")]
Decimal = Annotated[str | None, Option(help='"." or ",", where a number such as 1,234 could be read either way.')]
DateOrder = Annotated[str | None, Option(help="dmy or mdy, where a date such as 03/04/2026 could be read either way.")]
