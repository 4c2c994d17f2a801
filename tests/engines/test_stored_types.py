"""A column of another type than in training is read as Python reads it, or the query stops and says why."""

import datetime
from dataclasses import replace

import pyarrow as pa
import pytest

import pilzwald
from pilzwald import PilzwaldError
from pilzwald.model.features import GAP_WORDS, Spelling
from tests.engines.engine import assert_same
from tests.engines.forests import feature, telling_model

pytestmark = pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")

NOON = datetime.datetime(2024, 3, 31, 12)
AT_NOON = NOON.replace(tzinfo=datetime.UTC).timestamp()
ZONED_TYPES = {"duckdb": "TIMESTAMPTZ", "postgres": "TIMESTAMPTZ", "mysql": "TIMESTAMP NULL", "spark": "TIMESTAMP"}


def rows_of(values):
    return pa.table({"id": range(len(values)), "v": values})


def model_of(kind, values=(), **spelling):
    return telling_model(replace(feature("v", kind, values), spelling=Spelling(**spelling)))


def typed(engine, type_, literals):
    table, storage = engine.new_name(), " ENGINE = Memory" * (engine.name == "clickhouse")
    engine.execute(f"CREATE TABLE {table} (id INT, v {type_}){storage}")
    engine.execute(f"INSERT INTO {table} VALUES {', '.join(f'({n}, {sql})' for n, sql in enumerate(literals))}")
    return table


def agree(engine, model, table, meant):
    """The exported SQL and `predict` give the scores of the values that were meant."""
    engine.agrees(model, rows_of(meant), table)
    assert_same(model.predict_table(engine.connection, "id", table=table).to_pydict(), model, rows_of(meant))


def test_a_column_of_nothing_but_null(engine):
    model = model_of("number", [1])
    chances = model.predict_proba(engine.connection, table=engine.load(rows_of(pa.array([None], pa.string()))))
    assert chances == pytest.approx(model.predict_proba({"v": [None]}))


def test_python_reads_every_word_as_a_gap_that_the_sql_does():
    model = model_of("number", [1])
    assert (model.predict_proba({"v": list(GAP_WORDS)}) == model.predict_proba({"v": [None]})).all()


def test_an_empty_weight_in_a_column_of_text_is_not_taken_for_zero(engine):
    table = engine.load(pa.table({"v": [0, 2, 2], "label": ["no", "yes", "no"], "w": ["1", "2.5", ""]}))
    with pytest.raises(PilzwaldError, match=r"holds nothing|did not finish"):
        model_of("number", [1]).evaluate(engine.connection, sample_weight="w", table=table)


def test_numbers_stored_as_text(engine):
    table = engine.load(rows_of(["10", " 4.5", "-1e1", "0.1", "", "NA", "\\N", None]))
    agree(engine, model_of("number", [-1, 0.1, 5]), table, [10, 4.5, -10, 0.1, None, None, None, None])
    agree(engine, model_of("code", [0.1, 10.0]), table, [10, 4.5, -10, 0.1, None, None, None, None])
    agree(engine, model_of("number", [1, 2], decimal=","), engine.load(rows_of(["1,5", "3", ""])), [1.5, 3, None])


@pytest.mark.parametrize(
    ("text", "model"),
    [
        ("$1,234.56", model_of("number", [1])),
        ("1,234", model_of("number", [1], decimal=".")),
        ("1.234", model_of("number", [1], decimal=",")),
        ("13.5%", model_of("number", [1])),
        ("01/02/2026", model_of("date", [0])),
        ("2026-01-31 10:00:00+09:00", model_of("timestamp", [0])),
        ("2026-01-31 10:00:00", model_of("zoned", [0])),
    ],
    ids=lambda own: own if isinstance(own, str) else "",
)
def test_text_that_the_sql_would_misread_stops_it(engine, text, model):
    table = engine.load(rows_of([text]))
    with pytest.raises(PilzwaldError, match="did not finish"):
        engine.ask(model.to_sql(table, engine.name))
    with pytest.raises(PilzwaldError, match='"v" holds'):
        model.predict(engine.connection, table=table)


@pytest.mark.only("spark")
def test_spark_stops_at_a_word_without_its_ansi_mode_too(engine):
    engine.execute("SET spark.sql.ansi.enabled = false")
    try:
        with pytest.raises(PilzwaldError, match=r"v holds text that is no plain number: \$5"):
            engine.ask(model_of("number", [1]).to_sql(engine.load(rows_of(["$5"])), "spark"))
    finally:
        engine.execute("RESET spark.sql.ansi.enabled")


@pytest.mark.only("sqlite", "mysql", "clickhouse", "spark")
def test_iso_dates_stored_as_text(engine):
    days = engine.load(rows_of(["2024-03-31", "2024-04-01", "", None]))
    meant = [NOON.date(), datetime.date(2024, 4, 1), None, None]
    agree(engine, model_of("date", [AT_NOON - 43200]), days, meant)
    with engine.in_tokyo():
        times = engine.load(rows_of(["2024-03-31 12:00:00", "2024-03-31T12:00:01", "NA"]))
        agree(engine, model_of("timestamp", [AT_NOON]), times, [NOON, NOON.replace(second=1), None])


@pytest.mark.parametrize("n_names", [2, 70])
def test_padding_and_words_for_a_gap_that_a_loader_kept(engine, n_names):
    spelling = {"trim": True, "gaps": ("", "NULL", "\\N")}
    model = model_of("text", ["NL", *(f"other {n}" for n in range(n_names))], **spelling)
    table = engine.load(rows_of(["NL", "NL ", "  NL", "NL\t", "", " ", "NULL", " \\N", "Null", None]))
    meant = ["NL"] * 3 + ["new"] + [None] * 4 + ["new", None]
    agree(engine, model, table, meant)
    engine.agrees(model, rows_of(meant), table, readable=True)
    flags = engine.load(rows_of([" Yes", "no ", "", "NULL", "perhaps"]))
    agree(engine, model_of("flag", **spelling), flags, ["yes", "no", None, None, "perhaps"])


@pytest.mark.only("mysql")
def test_a_column_of_one_bit(engine):
    table = typed(engine, "BIT(1)", ["1", "0", "NULL"])
    for model in (model_of("flag"), model_of("number", [0.5])):
        agree(engine, model, table, [True, False, None])
        assert model.verify(engine.connection, table)


@pytest.mark.only(*ZONED_TYPES)
def test_times_that_gained_or_lost_a_zone_are_refused(engine):
    with engine.in_tokyo():
        gained = typed(engine, ZONED_TYPES[engine.name], ["TIMESTAMP '2024-03-31 00:00:00'"])
    for kind, table, cause in (("timestamp", gained, "with"), ("zoned", engine.load(rows_of([NOON])), "without")):
        model = model_of(kind, [AT_NOON])
        with pytest.raises(PilzwaldError, match=f'"v" holds times {cause} a time zone'):
            model.verify(engine.connection, table)
        if engine.name != "mysql":  # Its expressions cannot tell TIMESTAMP from DATETIME.
            with pytest.raises(PilzwaldError, match=f"{cause} a time zone|TIMESTAMP_NTZ|unix_micros"):
                engine.ask(model.to_sql(table, engine.name))
    with pytest.raises(PilzwaldError, match="dates as times in a time zone"):
        model_of("date", [0]).predict(engine.connection, table=gained)


@pytest.mark.only("clickhouse")
def test_clickhouse_reads_a_time_as_its_column_shows_it(engine):
    table = typed(engine, "DateTime('Asia/Tokyo')", ["'2024-03-31 12:00:00'", "'2024-03-31 12:00:01'"])
    agree(engine, model_of("timestamp", [AT_NOON]), table, [NOON, NOON.replace(second=1)])


def learnt(engine, type_, literal):
    """The model of a table whose label follows from `n`, which `literal` turns into the column's value."""
    table = typed(engine, type_, [literal(n % 40) for n in range(400)])
    query = f"SELECT v, CASE WHEN id % 40 < 20 THEN 'low' ELSE 'high' END AS y FROM {table}"
    model = pilzwald.train(engine.connection, "y", query=query)
    assert model.verify(engine.connection, table)
    return model


@pytest.mark.only("postgres")
def test_infinity_among_decimals_is_learnt_and_json_is_left_out_by_name(engine):
    model = learnt(engine, "NUMERIC", lambda n: "'Infinity'" if n > 30 else n + 0.5)
    assert model.predict({"v": [1.0, float("inf")]}).tolist() == ["low", "high"]
    model = learnt(engine, "JSONB", lambda n: f"'{n}'")
    assert "jsonb" in model.forest.summary.left_out["v"]


@pytest.mark.only("mysql")
def test_unsigned_numbers_beyond_63_bits_are_learnt(engine):
    sizes = iter(range(400))
    model = learnt(engine, "BIGINT UNSIGNED", lambda n: n * 2**58 + 2**62 + next(sizes) * 2**20)
    assert model.predict({"v": [2.0**62, 2.0**64]}).tolist() == ["low", "high"]


@pytest.mark.only("postgres", "mysql", "clickhouse", "spark")
def test_a_column_of_fixed_width_matches_the_model_of_its_export(engine, tmp_path):
    (tmp_path / "export.csv").write_text("v,y\n" + "NL ,1\nUSA,0\nDE ,0\n" * 100)
    model = pilzwald.train(tmp_path / "export.csv", "y")
    table = typed(engine, "FixedString(3)" if engine.name == "clickhouse" else "CHAR(3)", ["'NL'", "'USA'"])
    assert engine.agrees(model, rows_of(["NL ", "USA"]), table)["prediction"] == [1, 0]


@pytest.mark.only("duckdb", "postgres", "mysql", "clickhouse", "spark")
def test_codes_of_19_digits_stay_apart(engine):
    model = learnt(engine, "BIGINT", lambda n: 4 * 10**18 + n)
    assert model.predict({"v": [str(4 * 10**18 + n) for n in (19, 20)]}).tolist() == ["low", "high"]


def test_numbers_stored_as_text_are_learnt_as_numbers_and_codes_as_text(engine):
    text = "VARCHAR(9)"
    assert learnt(engine, text, lambda n: f"'{n}'" if n else "'NA'").features == {"v": "number"}
    assert learnt(engine, text, lambda n: f"'{n:02}'").features == {"v": "text"}
