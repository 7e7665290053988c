"""Traces in Postgres, for workers that share their runs.

A run is held by an advisory lock, and written through the connection that has the lock. So a worker
that dies frees its runs at once, and one that has lost a run can add nothing to it.
"""

import json
import os
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.json import Jsonb

from planloop.core.status import Status
from planloop.trace.events import RunEnded
from planloop.trace.store import Query, RunInUse, StoreError

#: Of the tables. A change needs a new number, and a migration in `_prepare`.
VERSION = 1
#: For each process, however many runs it has.
CONNECTIONS = 4

# Each end gives up on a silent other after about 30 seconds, which frees a lost machine's runs.
_CLIENT = {"connect_timeout": 10, "keepalives_idle": 15, "keepalives_interval": 5}
_CLIENT |= {"keepalives_count": 3, "tcp_user_timeout": 30_000}
_SESSION = """
set tcp_keepalives_idle = 15; set tcp_keepalives_interval = 5; set tcp_keepalives_count = 3;
set client_encoding = 'UTF8'; set statement_timeout = '60s';
select set_config('synchronous_commit', 'on', false)
where current_setting('synchronous_commit') = 'off'
"""
# A line is text, since jsonb cannot hold every string that a tool may return.
_TABLES = f"""
create table planloop_version (version integer not null);
insert into planloop_version values ({VERSION});
create table planloop_runs (
    id text primary key,
    conversation text not null,
    metadata jsonb not null,
    status text not null,
    lines integer not null
);
create index on planloop_runs (status);
create index on planloop_runs (conversation);
create index on planloop_runs using gin (metadata jsonb_path_ops);
create table planloop_events (
    run text references planloop_runs on delete cascade,
    number integer,
    line text not null,
    primary key (run, number)
)
"""
_KEY = "hashtextextended(current_schema() || ' planloop ' || %(id)s, 0)"
_APPEND = """
with run as (
    insert into planloop_runs values (%(id)s, %(conversation)s, %(metadata)s, %(status)s, %(end)s)
    on conflict (id) do update set status = excluded.status, lines = excluded.lines
)
insert into planloop_events
select %(id)s, %(start)s + place - 1, line
from unnest(%(lines)b::text[]) with ordinality as batch (line, place)
returning pg_backend_pid()
"""
_RUNS = """
select opening.line, latest.line from planloop_runs r
join planloop_events opening on (opening.run, opening.number) = (r.id, 0)
join planloop_events latest on (latest.run, latest.number) = (r.id, r.lines - 1)
where metadata @> %(metadata)s
"""


@dataclass
class _Session:
    connection: psycopg.Connection[Any] | None = None
    opening: threading.Lock = field(default_factory=threading.Lock)


class PostgresStore:
    """It connects, and makes its tables, when it is first used."""

    def __init__(self, address: str) -> None:
        try:
            self._options: dict[str, Any] = _CLIENT | conninfo_to_dict(address)
        except psycopg.ProgrammingError:  # its message may quote the password
            raise StoreError(
                "A Postgres address has the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
            ) from None
        self._guard = threading.Lock()
        self._start_afresh()

    def __str__(self) -> str:
        host, port, name = (self._options.get(part, "") for part in ("host", "port", "dbname"))
        return f"postgresql://{host}{f':{port}' if port else ''}/{name}"

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        self._sessions = [_Session() for _ in range(CONNECTIONS)]
        # A session is granted a lock that it already has, so this process keeps its own account.
        self._held: set[str] = set()

    def lock(self, run_id: str) -> "_Lease":
        self._session(run_id)
        with self._guard:
            is_free = run_id not in self._held
            self._held.add(run_id)
        try:
            if is_free:
                taking = f"select pg_try_advisory_lock({_KEY}), pg_backend_pid()"
                connection, [(is_taken, backend)] = self._ask(run_id, taking, {"id": run_id})
                if is_taken:
                    return _Lease(run_id, connection, backend, self._held)
            raise RunInUse(f"The run {run_id} is in use: it is still going.")
        except BaseException:
            if is_free:
                self._held.discard(run_id)
            raise

    def read(self, run_id: str, start: int = 0) -> Sequence[str]:
        reading = "select line from planloop_events where run = %s and number >= %s order by number"
        return [line for (line,) in self._ask(run_id, reading, (run_id, start))[1]]

    def runs(self, query: Query) -> Iterable[tuple[str, str]]:
        given = vars(query) | {"metadata": Jsonb(dict(query.metadata))}
        tests = [f" and {name} = %({name})s" for name in ("status", "conversation") if given[name]]
        return self._ask("", _RUNS + "".join(tests), given)[1]

    def _session(self, run_id: str) -> _Session:
        if self._process != os.getpid():  # a forked worker must not speak on its parent's sockets
            self._start_afresh()
        return self._sessions[hash(run_id) % CONNECTIONS]

    def _ask(
        self, run_id: str, statement: str, values: Any
    ) -> tuple[psycopg.Connection[Any], list[Any]]:
        """For a statement that is safe to send twice: an idle connection may have been dropped."""
        session = self._session(run_id)
        if connection := session.connection:
            try:
                return connection, connection.execute(statement, values).fetchall()
            except psycopg.Error:
                if not connection.closed:
                    raise
        with session.opening:
            if session.connection is None or session.connection is connection:
                session.connection = self._connect()
            connection = session.connection
        return connection, connection.execute(statement, values).fetchall()

    def _connect(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(autocommit=True, **self._options)
        try:
            connection.execute(_SESSION)
            self._prepare(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _prepare(self, connection: psycopg.Connection[Any]) -> None:
        with connection.transaction():
            connection.execute(f"select pg_advisory_xact_lock({_KEY})", {"id": ""})
            # Not to_regclass, whose cache may predate the tables of the worker that was ahead.
            made = "select from pg_tables where (schemaname, tablename) = (current_schema(), %s)"
            if not connection.execute(made, ["planloop_version"]).rowcount:
                connection.execute(_TABLES)
            [(version,)] = connection.execute("select version from planloop_version").fetchall()
        if version != VERSION:
            raise StoreError(
                f"The tables in {self} have version {version}, and this planloop reads "
                f"version {VERSION}: upgrade planloop."
            )


class _Lease:
    def __init__(
        self, run_id: str, connection: psycopg.Connection[Any], backend: int, held: set[str]
    ) -> None:
        self._id, self._connection, self._backend, self._held = run_id, connection, backend, held
        self._count: int | None = None

    def append(self, lines: Sequence[str]) -> None:
        if self._count is None:
            counting = "select coalesce(max(lines), 0) from planloop_runs where id = %s"
            [(self._count,)] = self._connection.execute(counting, [self._id]).fetchall()
        first, last = {} if self._count else json.loads(lines[0]), json.loads(lines[-1])
        values = {
            "id": self._id,
            "conversation": first.get("conversation") or self._id,
            "metadata": Jsonb(first.get("metadata", {})),
            "status": last["status"] if last["type"] == RunEnded.kind else Status.UNFINISHED.value,
            "start": self._count,
            "end": self._count + len(lines),
            "lines": list(lines),
        }
        if self._connection.execute(_APPEND, values).fetchone() != (self._backend,):
            raise StoreError("A pooler is sharing out its connections: use session pooling.")
        self._count += len(lines)

    def delete(self) -> None:
        self._connection.execute("delete from planloop_runs where id = %s", [self._id])

    def release(self) -> None:
        with suppress(psycopg.Error):  # the lock went with the connection
            self._connection.execute(f"select pg_advisory_unlock({_KEY})", {"id": self._id})
        self._held.discard(self._id)
