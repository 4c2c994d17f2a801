"""Whatever holds a user's rows: frames, files, databases and Spark."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from pilzwald.data.table import Table
from pilzwald.errors import PilzwaldError
from pilzwald.model.features import Spelling
from pilzwald.sources.frames import frame_table

if TYPE_CHECKING:
    from pilzwald.sources.engines.relation import Relation
    from pilzwald.sources.files.folders import Files

Progress = Callable[[str, int], None]  # What is being done, and the rows or trees so far.


@contextmanager
def opened(
    data: Any,
    *,
    table: str | None = None,
    query: str | None = None,
    where: str | None = None,
    dialect: str | None = None,
    write: bool = False,
    encoding: str | None = None,
    **spelling: Any,
) -> Iterator["Table | Files | Relation"]:
    """Rows in memory, in files or in an engine. `write` opens a database file so that it can be changed."""
    from pilzwald.sources.engines.database import is_database
    from pilzwald.sources.engines.drivers import package_of
    from pilzwald.sources.engines.relation import database_rows, spark_rows

    if unknown := spelling.keys() - {"decimal", "date_order", "century"}:
        raise PilzwaldError(f'This call has no argument "{min(unknown)}".')
    if is_database(data) or dialect:
        with database_rows(data, table, query, where, dialect, write) as rows:
            yield rows
    elif table is None and query is None and package_of(data) == "pyspark":
        with spark_rows(data, where) as rows:
            yield rows
    elif table is not None or query is not None or where is not None:
        raise PilzwaldError("A table, a query or a condition needs a database, such as postgresql://user@host/db.")
    elif isinstance(data, str | os.PathLike):
        from pilzwald.sources.files.folders import Files

        yield Files(data, Spelling(**spelling), encoding)
    else:
        yield frame_table(data, Spelling(**spelling))
