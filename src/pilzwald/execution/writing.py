"""Writing scores to a table beside their rows. If that fails, an earlier table stays whole and no other is left."""

import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from pilzwald.errors import PilzwaldError
from pilzwald.execution.in_engine import EngineRows
from pilzwald.execution.results import Wanted
from pilzwald.sources.engines.database import Database
from pilzwald.sources.engines.relation import Relation
from pilzwald.sql.dialect import Dialect, Step, name_parts

Reconnect = Callable[[], AbstractContextManager[Database]]


def check_not_source(into: str, table: str | None, own_sql: str) -> None:
    """By name, before anything is read. `own_sql` is the user's query and condition."""
    parts = [part.casefold() for part in name_parts(into)]
    # Without its schema, a name may be that of any schema.
    same = table is not None and all(map(str.__eq__, parts[::-1], map(str.casefold, name_parts(table)[::-1])))
    if same or (parts[-1] in own_sql.casefold() and _words(parts[-1]) in _words(own_sql.casefold())):
        raise PilzwaldError(
            f"The rows to score may be read from {into}, so the scores cannot take its place. Choose another name."
        )


def _words(text: str) -> str:
    return "".join(letter if letter.isalnum() or letter == "_" else " " for letter in f" {text} ")


def write_scores(rows: EngineRows, wanted: Wanted, into: str, replace: bool, reconnect: Reconnect) -> int:
    """The number of rows written."""
    database, dialect = rows.database, rows.dialect
    query, earlier = rows.results_query(wanted), _columns_of(database, into)
    if earlier is not None:
        _check_replaceable(rows, wanted, into, earlier, replace)
    spare = f"pilzwald_{secrets.token_hex(6)}"
    steps = _steps(query, into, earlier is not None, spare, dialect)
    if earlier is not None and dialect.grants:
        grants = database.ask(dialect.grants.format(dialect.string(dialect.table(into)))).columns[-1]
        steps[-1] = steps[-1]._replace(statements=(*steps[-1].statements, *grants))
    rows.start(f"Writing {into}", query)
    for number, step in enumerate(steps):
        try:
            database.execute(*step.statements)
        except BaseException as error:
            undone = _undone(steps[number::-1], database, reconnect)
            if not isinstance(error, PilzwaldError):
                raise
            left = "" if undone else f" Tables whose names start with {spare} may be left."
            raise PilzwaldError(f"Cannot write the table {into}. {error}{left}") from None
    rows.warn_of_unseen()
    return Relation(database, dialect.table(into), into).count()


def _steps(query: str, table: str, replace: bool, spare: str, dialect: Dialect) -> list[Step]:
    """`spare` starts the names of the tables that exist only meanwhile."""
    steps = dialect.replace_table if replace else dialect.new_table
    if not steps:
        raise PilzwaldError(f"pilzwald cannot write a table in {dialect.title}. Run the query of `pilzwald sql` there.")
    *schema, bare = name_parts(table)
    final, draft, old = (".".join(map(dialect.name, [*schema, name])) for name in (bare, spare, f"{spare}_old"))

    def filled(template: str) -> str:
        return template.format(query=query, final=final, bare=dialect.name(bare), draft=draft, old=old)

    return [Step(tuple(map(filled, step.statements)), step.undo and filled(step.undo)) for step in steps]


def _columns_of(database: Database, table: str) -> list[str] | None:
    """None if it cannot be read. If it is there all the same, creating it will fail."""
    dialect, name = database.dialect, database.dialect.table(table)
    if dialect.is_absent and database.ask(dialect.is_absent.format(dialect.string(name))).columns == [[True]]:
        return None
    with suppress(PilzwaldError):
        return database.ask(dialect.first_rows.format(name, 1)).names
    return None


def _check_replaceable(rows: EngineRows, wanted: Wanted, into: str, columns: list[str], replace: bool) -> None:
    if not replace:
        raise PilzwaldError(
            f"The table {into} exists already. Choose another name, or ask to --replace it (replace=True)."
        )
    if rows.database.is_view(into):
        raise PilzwaldError(f"Cannot write the table {into}: a view has that name.")
    if not rows.relation.head.columns[0]:
        raise PilzwaldError(f"There are no rows to score in {rows.relation.origin}, so {into} stays as it is.")
    # A view or a Spark frame hides where its rows come from, so the columns must tell.
    held = {name.casefold() for name in columns}
    inputs = [feature.name for feature in rows.forest.inputs if feature.name.casefold() in held]
    lost = held - {name.casefold() for name in wanted.names}
    if inputs and ("prediction" not in held or (lost and len(inputs) == len(rows.forest.inputs))):
        raise PilzwaldError(
            f'The table {into} holds "{inputs[0]}", which the model reads, so the rows to score may come from it. '
            "Choose another name, or drop it yourself."
        )


def _undone(steps: list[Step], database: Database, reconnect: Reconnect) -> bool:
    """If the connection is lost, through a new one."""
    statements = [step.undo for step in steps if step.undo]

    def undo(through: Database) -> bool:
        through.ask("SELECT 1")
        for statement in statements:
            with suppress(PilzwaldError):  # The step that failed may have left nothing to undo.
                through.execute(statement)
        return True

    with suppress(PilzwaldError):
        return not statements or undo(database)
    with suppress(PilzwaldError), reconnect() as fresh:
        return undo(fresh)
    return False
