"""A running engine as the tests use it."""

import itertools
import os
import re
from contextlib import contextmanager

import numpy as np
import pytest

from pilzwald.sources.engines.database import connected
from tests.engines.loading import execute, load


def missing(error):
    """In CI every engine must run."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


class Engine:
    def __init__(self, name, connection, url, folder):
        self.name, self.connection, self.url, self.folder = name, connection, url, folder
        self._numbers = itertools.count()

    def new_name(self):
        return f"table_{next(self._numbers)}"

    def load(self, table, name=None):
        name = name or self.new_name()
        load(self.name, self.connection, self.folder, name, table)
        return name

    def execute(self, sql):
        execute(self.name, self.connection, sql)

    def ask(self, sql):
        """Columns by name."""
        with connected(self.connection) as database:
            answer = database.ask(sql)
        return dict(zip(answer.names, answer.columns, strict=True))

    @contextmanager
    def remedied(self, sql):
        """With the ClickHouse settings that the first line of `sql` asks for."""
        statement = sql.partition("\n")[0].removeprefix("-- First run: ")
        self.execute(statement)
        try:
            yield
        finally:
            self.execute(re.sub(r"\d+", "DEFAULT", statement))

    @contextmanager
    def in_tokyo(self):
        setting = {"mysql": "SET time_zone = '{}'", "clickhouse": "SET session_timezone = '{}'"}
        tokyo, utc = ("+09:00", "+00:00") if self.name == "mysql" else ("Asia/Tokyo", "UTC")
        zones = [] if self.name == "sqlite" else [setting.get(self.name, "SET TIME ZONE '{}'")]
        for statement in zones:
            self.execute(statement.format(tokyo))
        try:
            yield
        finally:
            for statement in zones:
                self.execute(statement.format(utc))

    def agrees(self, model, rows, table=None, **form):
        """Assert that the SQL gives what Python gives for `rows`, which have an `id`."""
        sql = model.to_sql(table or self.load(rows), self.name, keep="id", **form)
        return assert_same(self.ask(sql), model, rows)


def assert_same(answer, model, rows):
    ids, predictions, *chances = answer.values()
    order = np.argsort(ids)
    assert [ids[row] for row in order] == rows["id"].to_pylist()
    assert [predictions[row] for row in order] == model.predict(rows).tolist()
    np.testing.assert_allclose(np.array(chances, float).T[order], model.predict_proba(rows), rtol=0, atol=1e-9)
    return {name: [column[row] for row in order] for name, column in answer.items()}
