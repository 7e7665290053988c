"""Finds a stored run, for a resume or a replay."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from planloop.agent.setup import SetupError
from planloop.core.briefing import Output
from planloop.core.run import Run
from planloop.trace.recording import Recording
from planloop.trace.store import Store, TraceError

#: An id or a unique part of one, a trace file, or the run itself.
RunName: TypeAlias = str | os.PathLike[str] | Run


@contextmanager
def as_setup_error() -> Iterator[None]:
    try:
        yield
    except TraceError as error:
        raise SetupError(str(error)) from None


def trace_of(run: RunName, store: Store | None) -> Path:
    if not isinstance(run, str | os.PathLike | Run):
        raise TypeError(f"A run is named by its id or its trace file, not {run!r}.")
    name = run.id if isinstance(run, Run) else os.fspath(run)
    if isinstance(run, os.PathLike) or name.endswith(".jsonl"):
        if store is None or Path(name).is_file():
            return Path(name).absolute()
    elif store is None:
        raise SetupError(f"This agent has no store= in which to look for the run {name}.")
    with as_setup_error():
        return store.find(name)


def require_output(recording: Recording, output: Output | None) -> None:
    if recording.manifest.output is not None and output is None:
        raise SetupError("This run has a typed answer: pass the same type as output=.")
