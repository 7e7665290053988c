"""What a routine takes from the start and the end of its run."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from planloop.core.event import Event
from planloop.core.results import ToolResult
from planloop.routines.format.script import Uses
from planloop.toolsets.browser.toolset import DEMO
from planloop.trace.events import MessageStored, Opened, RunStarted
from planloop.trace.index import ending_of
from planloop.util.values import JsonObject

PATHS = ("login", "downloads", "uploads", "tools", "docs")


def require_success(trace: Sequence[Event]) -> RunStarted:
    start, end = trace[0], ending_of(trace)
    assert isinstance(start, RunStarted)
    if not end or end.status != "finished":
        status = f"ended as {end.status}" if end else "has no ending"
        raise ValueError(f"The run {start.id} {status}: only a finished run can be saved.")
    if end.verdict == "fail":
        raise ValueError(f"The run {start.id} failed its check, so it cannot be saved.")
    return start


def opening_page(trace: Sequence[Event]) -> tuple[ToolResult, str]:
    """The first browser's first observation, and the name of its `read`."""
    texts = {e.id: e.message.get("content", "") for e in trace if isinstance(e, MessageStored)}
    for opened in (event for event in trace if isinstance(event, Opened)):
        for seen in opened.observations:
            names = (tool["name"] for tool in opened.toolsets[seen["toolset"]]["tools"])
            read = next((name for name in names if name.endswith("read")), None)
            if read and "url" in seen["facts"] and "snapshot" in seen["facts"]:
                return ToolResult(text=texts[seen["message"]], facts=seen["facts"]), read
    return ToolResult(), ""


def uses_of(start: RunStarted, first_page: str) -> Uses:
    """The options that gave the run its tools, with each path absolute."""
    command = start.command or {"browser": first_page}
    given: JsonObject = {name: command[name] for name in Uses.model_fields if command.get(name)}
    if given.get("grounder") == "context":
        del given["grounder"]
    uses = moved(Uses.model_validate(given), Path(command.get("folder", "")), None)
    if uses.browser and (parts := urlsplit(uses.browser)).password:
        uses.browser = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return uses


def moved(uses: Uses, folder: Path, to: Path | None) -> Uses:
    """The same files, as they are named from another folder or, without one, from anywhere."""

    def path(name: str) -> str:
        whole = Path(os.path.normpath(folder.absolute() / Path(name).expanduser()))
        with suppress(ValueError):  # on another drive
            return (Path(os.path.relpath(whole, to)) if to else whole).as_posix()
        return whole.as_posix()

    is_file = bool(uses.browser and uses.browser != DEMO and os.path.isfile(folder / uses.browser))  # noqa: PTH113
    changes = {
        name: path(value) if isinstance(value, str) else [path(one) for one in value]
        for name in (*PATHS, *["browser"] * is_file)
        if (value := getattr(uses, name))
    }
    return uses.model_copy(update=changes)
