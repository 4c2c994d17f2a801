"""The statements that make a table of a query's rows, or put one in the place of an earlier table."""

from pilzwald.errors import PilzwaldError
from pilzwald.sql.dialect import Dialect, Step, name_parts


def writing_steps(query: str, table: str, replace: bool, spare: str, dialect: Dialect) -> list[Step]:
    """`spare` starts the names of the tables that exist only meanwhile."""
    steps = dialect.replace_table if replace else dialect.new_table
    if not steps:
        raise PilzwaldError(f"pilzwald cannot write a table in {dialect.title}. Run the query of `pilzwald sql` there.")
    *schema, bare = name_parts(table)
    final, draft, old = (".".join(map(dialect.name, [*schema, name])) for name in (bare, spare, f"{spare}_old"))

    def filled(template: str) -> str:
        return template.format(query=query, final=final, bare=dialect.name(bare), draft=draft, old=old)

    return [Step(tuple(map(filled, step.statements)), step.undo and filled(step.undo)) for step in steps]
