"""Turns what a user gives as `store=`, or as a run's name, into the thing itself."""

import functools
import os
import re
from pathlib import Path
from typing import TypeAlias

from planloop.trace.folder import FolderStore, stored_file
from planloop.trace.store import Store, StoredRun, StoreError, Traces
from planloop.util.files import home

StoreLike: TypeAlias = str | os.PathLike[str] | Store

_FORMS = "A store is a folder, a postgresql:// address, or an object with the methods of Store"
# One letter is a Windows drive. A Path has already made one slash of the two.
_SCHEME = re.compile(r"([a-z][\w+.-]+):/", re.IGNORECASE)


def open_store(store: StoreLike) -> Traces:
    """Nothing is contacted or made yet. Raises TypeError, StoreError or ImportError."""
    if not isinstance(store, str | os.PathLike):
        if not isinstance(store, Store):
            raise TypeError(f"{_FORMS}, not a {type(store).__name__}.")
        return store if isinstance(store, Traces) else Traces(store)
    address = os.fspath(store).strip()
    if address.startswith(("postgresql://", "postgres://")):
        return _postgres(address)
    # The rest of an address may hold a password.
    if scheme := _SCHEME.match(address):
        raise StoreError(f"{_FORMS}, not {scheme[1]}:/….")
    if not address or re.search(r"(^|\s)(host|dbname)=", address):
        raise StoreError(f"{_FORMS}, not {'KEY=VALUE settings' if address else 'empty text'}.")
    return FolderStore(Path(store))


def optional_store(store: StoreLike | None) -> Traces | None:
    return None if store is None else open_store(store)


def default_store(address: str | None = None) -> Traces:
    """Where commands keep traces."""
    return open_store(address or os.environ.get("PLANLOOP_STORE") or home())


@functools.cache  # so that agents made for each request share their connections
def _postgres(address: str) -> Traces:
    try:
        from planloop.trace.postgres import PostgresStore
    except ImportError:
        raise ImportError(
            "A store in Postgres needs the extra `postgres`. In planloop's source folder, run: "
            'pip install ".[postgres]"'
        ) from None
    return Traces(PostgresStore(address))


def find_run(name: str | os.PathLike[str], traces: Traces | None) -> StoredRun:
    """A trace file, or else what the store finds by that name. Raises StoreError."""
    text = os.fspath(name)
    is_path = isinstance(name, os.PathLike) or text.endswith(".jsonl")
    if is_path and (traces is None or os.path.isfile(text)):  # noqa: PTH113 - it may be too long
        return stored_file(Path(text))
    if traces is None:
        raise StoreError(f"This agent has no store= in which to look for the run {text}.")
    return traces.find(text)
