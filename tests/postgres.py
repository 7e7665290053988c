"""A real Postgres server of its own, on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg


def programs():
    """The folder of the server's programs, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return Path(found).parent if found else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@contextmanager
def postgres_server(*, durable=False):
    """Gives its address."""
    user = "nobody" if os.geteuid() == 0 else None  # it will not run as root
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)
        port, data = free_port(), f"{folder}/data"

        def run(program, *arguments):
            command = [programs() / program, "-D", data, *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "--no-sync",
            "--auth=trust",
            "--username=planloop",
            "--encoding=UTF8",
            "--no-locale",
        )
        options = f"-p {port} -k {folder} -h 127.0.0.1 {'' if durable else '-F'}"
        run("pg_ctl", "start", "-l", f"{folder}/log", "-o", options)
        try:
            yield f"postgresql://planloop@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def empty_database(server):
    """An address whose tables are in a new schema, which is quicker to make than a database."""
    schema = f"s{secrets.token_hex(8)}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"create schema {schema}")
    return f"{server}?options=-csearch_path%3D{schema}&application_name={schema}"


def execute(address, statement):
    with psycopg.connect(address, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def drop_connections(address):
    execute(
        address,
        "select pg_terminate_backend(pid, 5000) from pg_stat_activity "
        "where application_name = current_setting('application_name') and pid <> pg_backend_pid()",
    )
