"""The facts of each engine. The last three follow their manuals, and no test runs them."""

from functools import partial

from pilzwald.errors import PilzwaldError, closest
from pilzwald.sql.dialect import CREATE_TABLE, Dialect, Literals, Step
from pilzwald.sql.literals import doubled, escaped, joined, mysql_string, postgres_string

_in_quotes = partial(doubled, mark='"')
_in_backticks = partial(doubled, mark="`")


def _spark_name(name: str) -> str:
    if "${" in name:
        raise PilzwaldError(f"Spark would take part of the name {name!r} for a variable. Rename it.")
    return _in_backticks(name)


_DROP_AND_CREATE = (Step(("DROP TABLE {final}", CREATE_TABLE)),)
_DRAFT = Step(("CREATE TABLE {draft} AS\n{query}",), "DROP TABLE IF EXISTS {draft}")
_DROP_OLD = Step(("DROP TABLE {old}",))
_RENAME_DRAFT = Step(("ALTER TABLE {draft} RENAME TO {final}",))
_MERGE_TREE = "ENGINE = MergeTree ORDER BY tuple() AS\n{query}"

# Default privileges are taken back first. Row security comes too, or the grants would show more rows than before.
_POSTGRES_GRANTS = """WITH t AS (SELECT oid, oid::regclass AS name, relacl, relowner,
 relrowsecurity, relforcerowsecurity FROM pg_class WHERE oid = to_regclass({0})),
roles AS (SELECT oid, quote_ident(rolname) AS role FROM pg_roles UNION ALL SELECT 0, 'PUBLIC'),
rights AS (SELECT '' AS part, a.* FROM t, aclexplode(coalesce(relacl, acldefault('r', relowner))) a
 UNION ALL SELECT format('(%I)', attname), a.* FROM t JOIN pg_attribute ON attrelid = t.oid, aclexplode(attacl) a
 WHERE NOT attisdropped)
SELECT 0, format('REVOKE ALL ON %s FROM %s', name, role) FROM t, pg_default_acl, aclexplode(defaclacl), roles
 WHERE roles.oid = grantee AND role <> quote_ident(current_user)
UNION SELECT 1, format('GRANT %s%s ON %s TO %s%s', privilege_type, part, name, role,
 CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) FROM t, rights JOIN roles ON roles.oid = grantee
UNION SELECT 2, format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', name) FROM t WHERE relrowsecurity
UNION SELECT 2, format('ALTER TABLE %s FORCE ROW LEVEL SECURITY', name) FROM t WHERE relforcerowsecurity
UNION SELECT 2, format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', policyname, name, permissive, cmd,
 (SELECT string_agg(quote_ident(role), ',') FROM unnest(p.roles) role),
 ' USING (' || qual || ')', ' WITH CHECK (' || with_check || ')')
 FROM t JOIN pg_policies p ON to_regclass(format('%I.%I', schemaname, tablename)) = t.oid
ORDER BY 1"""

DUCKDB = Dialect(
    title="DuckDB",
    name=_in_quotes,
    string=partial(joined, plus="||", character="chr"),
    literals=Literals(zoned="TIMESTAMPTZ '{time}+00'", special="'{word}'::DOUBLE"),
    number="nullif({0}::DOUBLE,'NaN')",
    text="{0}::TEXT",
    trim="if(prefix({0},' ') OR suffix({0},' '),trim({0},' '),{0})",  # To trim every value is slow.
    exact='{0} COLLATE "binary"',
    seconds="floor(epoch({0}))",
    refusal="error({message}||{value})",
    is_text="typeof({0})='VARCHAR'",
    has_zone="typeof({0}) LIKE '%Z%'",
    choice="if({0},{1},{2})",
    lookup="('[{values}]'::INT[])[(1+{index})::INT8]",  # As text, a list is planned in half the time.
    indicator="({0})::REAL",  # Integers would be checked for overflow, at several times the cost of the sum.
    # This becomes a hash join. A long IN becomes one too, so a search through many of them is very slow.
    position="coalesce((SELECT u.i::INT FROM unnest([{names}]) WITH ORDINALITY u(n,i) WHERE u.n={0}),0)",
    position_from=49,
    repeats_operand=True,
    row_hash="(hash({0})>>2)::BIGINT",
    fan_out="unnest([{0}])",
    in_process=True,
    resource_limits=(
        "SET memory_limit = '{memory}B'",
        "SET threads = {threads}",
        "SET temp_directory = {folder}",
        "SET enable_progress_bar = false",
    ),
    replace_table=_DROP_AND_CREATE,
)

SQLITE = Dialect(
    title="SQLite",
    name=_in_backticks,  # A name in double quotes turns into a string if there is no such column.
    string=partial(joined, plus="||", character="char"),
    all_digits=True,
    literals=Literals("'{day}'", "'{time}'", "'{time}Z'"),
    number="CAST({0} AS REAL)",
    text="CAST({0} AS TEXT)",
    exact="{0} COLLATE BINARY",
    # The fraction is cut out, or .9999 would be rounded up.
    seconds="unixepoch(substr({0},1,19)||ltrim(substr({0},20),'.0123456789'))",
    refusal="json_extract('{{}}',{message}||{value})",  # It quotes a path that it cannot read.
    is_text="+{0}>=''",  # Numbers sort below all text.
    has_zone="substr({0},17) GLOB '*[Z+-]*'",
    text_number="CAST({0} AS REAL)",
    spells_number="{0}=CAST({0} AS NUMERIC)",
    casts_text_to_time=True,
    value_type="typeof({0})",
    greatest="max",
    least="min",
    lookup="CAST(substr('{padded}',1+{width}*({index}),{width}) AS INT)",
    mask_bits=63,
    nests_tables=True,
    fence="LIMIT -1 OFFSET 0",
    max_nesting=7,  # Before version 3.46, the parser's stack holds about 18 CASEs.
    max_columns=2000,
    # It has no hash, but always reads rows in the same order. The square keeps neighbours' draws apart.
    row_hash="row_number() OVER ()*row_number() OVER ()",
    replace_table=_DROP_AND_CREATE,
    replace_view="DROP VIEW IF EXISTS {0};\nCREATE VIEW {0} AS",
)

POSTGRES = Dialect(
    title="PostgreSQL",
    name=_in_quotes,
    string=postgres_string,
    float_literal="'{0}'::float8",
    literals=Literals(zoned="TIMESTAMPTZ '{time}+00'", special="'{word}'::float8"),
    name_bytes=63,
    number="nullif({0}::float8,'NaN')",
    zero_or_one="CASE {0}::text WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE nullif({0}::text::float8,'NaN') END",
    text="{0}::text",
    exact='{0} COLLATE "C"',
    seconds="floor(extract(epoch FROM {0}))::float8",
    refusal="concat({message},{value})::float8",  # Unlike ||, concat is not computed while the query is planned.
    is_text="pg_typeof({0}) IN ('text','varchar','bpchar')",
    has_zone="pg_typeof(coalesce({0},NULL))='timestamptz'::regtype",  # coalesce looks through a domain.
    text_number="{0}::float8",
    lookup="('[0:{last}]={{{values}}}'::int[])[{index}]",
    grid_axes=6,  # The planner counts operators but not subscripts, and starts its slow JIT by that count.
    position="coalesce(({json}::jsonb->>({0}))::int,0)",
    fence="OFFSET 0",
    max_columns=1664,
    row_hash="(hash_record_extended(ROW({0}),1)&4611686018427387903)",  # With seed 0, 0 hashes as NULL does.
    fan_out="unnest(ARRAY[{0}])",
    # Readers of the earlier table wait only from the DROP on.
    replace_table=(Step((*_DRAFT.statements, "DROP TABLE {final}", "ALTER TABLE {draft} RENAME TO {bare}")),),
    is_absent="SELECT to_regclass({0}) IS NULL",
    grants=_POSTGRES_GRANTS,
    tuning="SET jit = off",  # Compiling a model's query takes longer than it saves.
)

MYSQL = Dialect(
    title="MySQL",
    name=_in_backticks,
    string=mysql_string,
    literals=Literals(zoned="FROM_UNIXTIME({seconds})"),
    name_bytes=64,
    unfit_in_names="[\x00\U00010000-\U0010ffff]|\\s$",
    number="CAST({0} AS DOUBLE)",
    text="CONVERT({0} USING utf8mb4)",
    bit_flags=True,
    exact="CAST({0} AS BINARY)",  # Even utf8mb4_bin ignores spaces at the end.
    seconds="(TO_SECONDS({0})-62167219200)",
    zoned_seconds="floor(UNIX_TIMESTAMP({0}))",
    refusal="exp(999+length(concat({message},{value})))",  # It quotes an expression that overflows.
    is_text="CHARSET({0})<>'binary'",
    spells_number="{0} REGEXP '^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$'",
    casts_text_to_time=True,
    choice="IF({0},{1},{2})",
    lookup="CAST(ELT(1+{index},{values}) AS SIGNED)",  # ELT gives text.
    mask_bits=63,
    nests_tables=True,
    fence="LIMIT 18446744073709551615",
    max_columns=2000,
    max_bytes=16 << 20,
    more_bytes="SET GLOBAL max_allowed_packet = {0}",
    row_hash="CAST(CONV(LEFT(MD5(CONCAT_WS(',',{0})),15),16,10) AS SIGNED)",
    wide="CAST({0} AS SIGNED)",
    replace_table=(  # Grants go by a table's name, and stay.
        _DRAFT,
        Step(
            ("RENAME TABLE {final} TO {old}, {draft} TO {final}",), "RENAME TABLE {final} TO {draft}, {old} TO {final}"
        ),
        _DROP_OLD,
    ),
    random="rand()",
)

CLICKHOUSE = Dialect(
    title="ClickHouse",
    name=partial(escaped, mark='"'),
    string=escaped,
    literals=Literals(
        "toDate32('{day}')", "toDateTime64('{time}',6,'UTC')", "toDateTime64('{time}',6,'UTC')", "toFloat64('{word}')"
    ),
    # A decimal is rounded correctly only by way of its text. The test of the type is folded away.
    # A cast that may give NULL does so for any word, and does not stop.
    number=(
        "if({0}={0},if(toTypeName({0}) LIKE '%Decimal%',toFloat64OrNull(toString({0})),"
        "toFloat64(assumeNotNull({0}))),NULL)"
    ),
    text="toString({0})",
    # It stores only instants. A time without a zone is the one that its column shows, as it was loaded.
    seconds="(floor(toUnixTimestamp64Micro(toDateTime64({0},6))/1e6)+timeZoneOffset(toDateTime64({0},6)))",
    zoned_seconds="floor(toUnixTimestamp64Micro(toDateTime64({0},6,'UTC'))/1e6)",
    naive_times=False,
    refusal="toFloat64(concat({message},assumeNotNull({value})))",
    is_text="toTypeName({0}) LIKE '%String%'",
    text_number="toFloat64(assumeNotNull({0}))",
    casts_text_to_time=True,
    choice="if({0},{1},{2})",
    bits="bitAnd(bitShiftRight({0},{1}),{2})",
    whole="toInt32({0})",
    lookup="[{values}][1+{index}]",
    character_code="ascii(substring({text},1+{index},1))",
    position="ifNull(transform({0},[{names}],range(1,{count}+1),0),0)",
    max_bytes=262_144,
    max_nodes=50_000,
    more_bytes="SET max_query_size = {0}, max_ast_elements = {0}, max_expanded_ast_elements = {0}0",
    row_hash="toInt64(bitShiftRight(cityHash64(tuple({0})),2))",
    wide="toInt64({0})",
    fan_out="arrayJoin([{0}])",
    new_table=(Step(("CREATE TABLE {draft} " + _MERGE_TREE,), _DRAFT.undo), Step(("RENAME TABLE {draft} TO {final}",))),
    replace_table=(Step(("CREATE OR REPLACE TABLE {final} " + _MERGE_TREE,)),),
    # CREATE OR REPLACE VIEW would also take the place of a table.
    replace_view="DROP VIEW IF EXISTS {0};\nCREATE VIEW {0} AS",
    random="rand()",
    session_limits=True,
)

SPARK = Dialect(
    title="Spark",
    name=_spark_name,
    string=partial(escaped, code=r"\u{:04x}", also="$"),  # It would replace ${...} even inside a literal.
    literals=Literals(timestamp="TIMESTAMP_NTZ '{time}'", special="double('{word}')"),
    unfit_in_names=r"\x00|\$(?=\{)",
    number="nanvl(CAST({0} AS DOUBLE),NULL)",
    text="CAST({0} AS STRING)",
    exact="{0} COLLATE UTF8_BINARY",
    seconds="floor(timestampdiff(MICROSECOND,TIMESTAMP_NTZ'1970-01-01',CAST({0} AS TIMESTAMP_NTZ))/1e6)",
    zoned_seconds="floor(unix_micros({0})/1e6)",
    refusal="raise_error({message}||{value})",
    is_text="typeof({0}) RLIKE '^(string|char|varchar)'",
    has_zone="typeof({0})='timestamp'",
    spells_number="NOT isnan(coalesce(try_cast({0} AS DOUBLE),double('NaN')))",  # Without ANSI mode no cast fails.
    casts_text_to_time=True,
    choice="if({0},{1},{2})",
    bits="(shiftright({0},{1})&{2})",
    group="double({0})",  # It would flatten groups of integers again, and overflow its stack.
    # Spark would compile the whole query into one method, too long for Java to optimise. The added
    # zero is a function that it cannot compile, so it makes many short methods, which run three times as fast.
    whole="int({0}+zip_with(array(0),array(0),(y,z)->y)[0])",
    lookup="array({values})[{index}]",
    position="coalesce(int(array_position(array({names}),{0})),0)",
    repeats_operand=True,
    row_hash="shiftrightunsigned(xxhash64({0}),2)",
    fan_out="explode(array({0}))",
    new_table=(_DRAFT, _RENAME_DRAFT),
    replace_table=(
        _DRAFT,
        Step(("ALTER TABLE {final} RENAME TO {old}",), "ALTER TABLE {old} RENAME TO {final}"),
        _RENAME_DRAFT,
        _DROP_OLD,
    ),
)

BIGQUERY = Dialect(
    title="BigQuery",
    name=partial(escaped, mark="`"),
    string=escaped,
    literals=Literals(timestamp="DATETIME '{time}'", special="CAST('{word}' AS FLOAT64)"),
    unfit_in_names=r"\W",
    number="IF(IS_NAN(CAST({0} AS FLOAT64)),NULL,CAST({0} AS FLOAT64))",
    zero_or_one=(
        "CASE LOWER(CAST({0} AS STRING)) WHEN 'true' THEN 1 WHEN 'false' THEN 0 WHEN 'nan' THEN NULL "
        "ELSE CAST(CAST({0} AS STRING) AS FLOAT64) END"
    ),
    text="CAST({0} AS STRING)",
    trim="TRIM({0},' ')",
    exact="COLLATE({0},'')",
    seconds="UNIX_SECONDS(TIMESTAMP(CAST({0} AS DATETIME),'UTC'))",  # A project can have another default zone.
    zoned_seconds="UNIX_SECONDS(CAST({0} AS TIMESTAMP))",
    choice="IF({0},{1},{2})",
    modulo="MOD({0},{1})",
    lookup="[{values}][OFFSET({index})]",
    replace_table=(Step(("CREATE OR REPLACE TABLE {final} AS\n{query}",)),),
    random="RAND()",
    max_bytes=1_024_000,
    max_view_bytes=256_000,
)

SNOWFLAKE = Dialect(
    title="Snowflake",
    name=_in_quotes,
    string=escaped,
    float_literal="'{0}'::DOUBLE",  # A bare literal is a decimal, even with an exponent.
    literals=Literals(timestamp="'{time}'::TIMESTAMP_NTZ", zoned="'{time}+00:00'::TIMESTAMP_TZ"),
    number="NULLIF({0}::DOUBLE,'NaN'::DOUBLE)",
    zero_or_one="NULLIF({0}::VARIANT::DOUBLE,'NaN'::DOUBLE)",
    text="{0}::VARCHAR",
    exact="COLLATE({0},'')",
    seconds="FLOOR(DATE_PART(EPOCH_MICROSECOND,{0}::TIMESTAMP_NTZ)/1000000)",
    zoned_seconds="FLOOR(DATE_PART(EPOCH_MICROSECOND,{0})/1000000)",
    choice="IFF({0},{1},{2})",
    bits="BITAND(BITSHIFTRIGHT({0},{1}),{2})",
    lookup="GET([{values}],{index})::INT",
    replace_table=(Step(("CREATE OR REPLACE TABLE {final} COPY GRANTS AS\n{query}",)),),
    replace_view="CREATE OR REPLACE VIEW {0} COPY GRANTS AS",
)

TSQL = Dialect(
    title="SQL Server",
    name=lambda name: "[" + name.replace("]", "]]") + "]",
    string=partial(joined, plus="+", character="NCHAR", prefix="N"),
    booleans=("CAST(0 AS BIT)", "CAST(1 AS BIT)"),
    literals=Literals("CAST('{day}' AS DATE)", *["CAST('{time}' AS DATETIME2)"] * 2),
    name_bytes=128,
    number="CAST({0} AS FLOAT)",
    ln="log",
    text="CAST({0} AS NVARCHAR(4000))",
    # Every collation ignores spaces at the end, so both sides of a comparison get a last character.
    exact="({0}+N'.') COLLATE Latin1_General_100_BIN2",
    exact_suffix=".",
    # It counts the starts of seconds that are passed, which rounds down.
    seconds="DATEDIFF_BIG(SECOND,'19700101',{0})",
    zoned_seconds="DATEDIFF_BIG(SECOND,'19700101',SWITCHOFFSET({0},'+00:00'))",  # The manual has it ignore offsets.
    bits="(RIGHT_SHIFT({0},{1})&{2})",
    lookup="CAST(SUBSTRING('{padded}',1+{width}*({index}),{width}) AS INT)",
    new_table=(),
    replace_view="CREATE OR ALTER VIEW {0} AS",
    first_rows="SELECT TOP {1} * FROM {0}",
    random="NEWID()",
    max_nesting=7,  # CASE may be nested 10 deep.
    max_columns=4096,
)

DIALECTS = {
    "duckdb": DUCKDB,
    "sqlite": SQLITE,
    "postgres": POSTGRES,
    "mysql": MYSQL,
    "clickhouse": CLICKHOUSE,
    "spark": SPARK,
    "bigquery": BIGQUERY,
    "snowflake": SNOWFLAKE,
    "tsql": TSQL,
}
_OTHER_NAMES = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql"}


def get_dialect(name: str) -> Dialect:
    name = _OTHER_NAMES.get(name, name)
    if name not in DIALECTS:
        raise PilzwaldError(f'There is no dialect "{name}". {closest(name, DIALECTS)}')
    return DIALECTS[name]
