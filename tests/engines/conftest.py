from contextlib import ExitStack

import pytest

from tests.engines.engine import Engine, missing
from tests.engines.servers import SERVERS, MissingEngineError, started


@pytest.fixture(scope="session", params=SERVERS)
def engine(request):
    with ExitStack() as stack:
        try:
            running = stack.enter_context(started(request.param))
        except MissingEngineError as error:
            missing(error)
        yield Engine(request.param, *running)


def pytest_collection_modifyitems(config, items):
    """`@pytest.mark.only("duckdb")` drops the other engines. Overriding the parameter would restart the servers."""

    def wanted(item):
        mark = item.get_closest_marker("only")
        return mark is None or item.callspec.params["engine"] in mark.args

    items[:] = filter(wanted, items)
