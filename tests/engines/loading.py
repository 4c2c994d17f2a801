"""Arrow tables into an engine, by its driver or a Parquet file: never by the SQL literals under test."""

import uuid

import pyarrow as pa
import pyarrow.parquet

# Arrow's type: that of PostgreSQL, and of MariaDB.
TYPES = {
    pa.float64(): ("float8", "DOUBLE"),
    pa.float32(): ("real", "FLOAT"),
    pa.int64(): ("bigint", "BIGINT"),
    pa.int32(): ("integer", "INTEGER"),
    pa.int16(): ("smallint", "SMALLINT"),
    pa.int8(): ("smallint", "TINYINT"),
    pa.bool_(): ("boolean", "BOOLEAN"),
    pa.string(): ("text", "VARCHAR(100)"),
    pa.large_string(): ("text", "VARCHAR(100)"),
    pa.decimal128(38, 18): ("numeric(38,18)", "DECIMAL(38,18)"),
    pa.date32(): ("date", "DATE"),
    pa.timestamp("us"): ("timestamp", "DATETIME(6)"),
    pa.timestamp("us", "UTC"): ("timestamptz", "TIMESTAMP(6) NULL"),
}


def quoted(engine, name):
    mark = "`" if engine in ("sqlite", "mysql", "spark") else '"'
    name = name.replace("\\", "\\\\") if engine == "clickhouse" else name
    return mark + name.replace(mark, mark * 2) + mark


def execute(engine, connection, sql):
    """A statement whose rows are not wanted."""
    if engine == "spark":
        connection.sql(sql).collect()
    elif engine in ("duckdb", "sqlite"):
        connection.execute(sql).fetchall()
    elif engine in ("clickhouse", "mysql"):
        connection.query(sql)
    else:
        connection.execute(sql)


def load(engine, connection, folder, name, table):
    """Create the table `name`, which is given as SQL."""
    path = f"{folder}/{uuid.uuid4().hex}.parquet"
    if engine in ("duckdb", "clickhouse", "spark"):
        pyarrow.parquet.write_table(table, path)
        create = {
            "duckdb": f"CREATE TABLE {name} AS FROM '{path}'",
            "clickhouse": f"CREATE TABLE {name} ENGINE = Memory AS SELECT * FROM file('{path}')",
            "spark": f"CREATE TABLE {name} USING parquet LOCATION '{path}'",
        }
        execute(engine, connection, create[engine])
        return
    columns = ", ".join(f"{quoted(engine, field.name)} {_type(engine, field.type)}" for field in table.schema)
    execute(engine, connection, f"CREATE TABLE {name} ({columns})")
    rows = zip(*(_values(engine, column) for column in table.columns), strict=True)
    if engine == "postgres":
        with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        connection.execute(f"ANALYZE {name}")
        return
    marks = ",".join(["?" if engine == "sqlite" else "%s"] * table.num_columns)
    execute(engine, connection, "SET time_zone = '+00:00'" if engine == "mysql" else "BEGIN")
    connection.cursor().executemany(f"INSERT INTO {name} VALUES ({marks})", list(rows))
    connection.commit()


def _type(engine, type_):
    if engine == "sqlite" and (pa.types.is_temporal(type_) or "string" in str(type_)):
        return "TEXT"
    return TYPES[type_][engine != "postgres"]


def _values(engine, column):
    values = column.to_pylist()
    if engine == "sqlite" and pa.types.is_temporal(column.type):
        return [value and value.isoformat() for value in values]
    if engine == "sqlite" and pa.types.is_decimal(column.type):  # It has no decimals.
        return [None if value is None else float(value) for value in values]
    if engine == "mysql" and pa.types.is_floating(column.type):  # It has no NaN and no infinity.
        largest = 1.7976931348623157e308
        return [None if value is None or value != value else max(-largest, min(largest, value)) for value in values]
    return values
