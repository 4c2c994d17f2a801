"""Six real engines, each started for as long as a `with` block lasts. The SQL benchmark uses them too.

Each yields what `model.verify` takes: a URL, an open connection or a Spark session.
"""

import getpass
import importlib
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

PASSWORD = "s3cret-Pilz"


class MissingEngineError(Exception):
    pass


def need_module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        raise MissingEngineError(f'{name} is not installed: pip install ".[engines]"') from None


def need_program(name, package):
    folders = [os.environ.get("PATH", ""), "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return found
    raise MissingEngineError(f"{name} is not installed: apt-get install {package}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, connect, folder, stop_signal=15, **how):
    """Run a server, and yield the first connection that it accepts."""
    log = Path(folder, "log")
    with log.open("w") as stream:
        server = subprocess.Popen(command, stdout=stream, stderr=stream, **how)
    try:
        deadline = time.monotonic() + 60
        while True:
            try:
                connection = connect()
                break
            except Exception as error:
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}") from error
                time.sleep(0.1)
        with closing(connection):
            yield connection
    finally:
        server.send_signal(stop_signal)
        server.wait()


@contextmanager
def duckdb(folder):
    with need_module("duckdb").connect(config={"threads": 1}) as connection:
        yield connection, None


@contextmanager
def sqlite(folder):
    with closing(sqlite3.connect(f"{folder}/db", isolation_level=None)) as connection:
        yield connection, f"sqlite:///{folder}/db"


@contextmanager
def postgres(folder):
    psycopg, port = need_module("psycopg"), free_port()
    initdb, server = need_program("initdb", "postgresql"), need_program("postgres", "postgresql")
    how = {"cwd": folder}
    Path(folder, "password").write_text(PASSWORD)
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
        how["user"] = "nobody"
        for path in (folder, f"{folder}/password"):
            shutil.chown(path, "nobody")
    setup = ["-D", "data", "-U", "pilz", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--locale=C", "-N"]
    subprocess.run([initdb, *setup], check=True, capture_output=True, **how)
    url = f"postgresql://pilz:{PASSWORD}@127.0.0.1:{port}/postgres"
    command = [server, "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
    command += ["-c", "max_parallel_workers_per_gather=0"]
    with serving(command, lambda: psycopg.connect(url, autocommit=True), folder, stop_signal=2, **how) as connection:
        yield connection, url


@contextmanager
def mysql(folder):
    pymysql, port = need_module("pymysql"), free_port()
    install = need_program("mariadb-install-db", "mariadb-server-core mariadb-client-core")
    common = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
    setup = ["--auth-root-authentication-method=normal", "--skip-test-db"]
    subprocess.run([install, *common, *setup], check=True, capture_output=True)
    command = [need_program("mariadbd", "mariadb-server-core"), *common, f"--socket={folder}/s", f"--port={port}"]
    command += [f"--pid-file={folder}/pid", "--bind-address=127.0.0.1", "--character-set-server=utf8mb4"]

    def connect():
        return pymysql.connect(host="127.0.0.1", port=port, user="root", autocommit=True, ssl_disabled=True)

    with serving(command, connect, folder) as connection:
        connection.query("CREATE DATABASE pilz")
        connection.query(f"GRANT SELECT ON pilz.* TO reader@localhost IDENTIFIED BY '{PASSWORD}'")
        connection.select_db("pilz")
        yield connection, f"mysql://reader:{PASSWORD}@127.0.0.1:{port}/pilz"


@contextmanager
def clickhouse(folder):
    with closing(need_module("chdb.session").Session(f"{folder}/db")) as session:
        session.query("SET max_threads = 1")
        yield session, None


@contextmanager
def spark(folder, master="local[1]", more=()):
    need_program("java", "default-jre-headless")
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ["PYSPARK_PYTHON"] = sys.executable
    builder = need_module("pyspark.sql").SparkSession.builder.master(master)
    settings = {"ui.enabled": False, "ui.showConsoleProgress": False, "log.level": "OFF", "sql.warehouse.dir": folder}
    # Even without its UI, Spark keeps the plans of a thousand queries, which would fill its default heap.
    settings |= dict.fromkeys(("sql.ui.retainedExecutions", "ui.retainedJobs", "ui.retainedStages"), 5) | dict(more)
    session = builder.config(map={f"spark.{name}": value for name, value in settings.items()}).getOrCreate()
    try:
        yield session, None
    finally:
        session.stop()


SERVERS = {server.__name__: server for server in (duckdb, sqlite, postgres, mysql, clickhouse, spark)}


@contextmanager
def started(name):
    """An open connection, a URL if other processes can reach the engine, and a scratch folder."""
    with tempfile.TemporaryDirectory(prefix="pilzwald-") as folder, SERVERS[name](folder) as (connection, url):
        yield connection, url, folder
