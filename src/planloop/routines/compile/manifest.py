"""What a routine takes from the start and the end of its run."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from planloop.agent.spec import RunSpec
from planloop.agent.uses import Uses
from planloop.core.event import Event
from planloop.core.results import ToolResult
from planloop.trace.events import MessageStored, Opened, RunStarted
from planloop.trace.index import ending_of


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
    spec = RunSpec.from_manifest(start)
    if spec and spec.uses and spec.folder:
        uses = spec.uses.moved(Path(spec.folder), None)
        uses.visible = False  # it is for whoever watches a run to ask for
    else:
        uses = Uses(browser=first_page or None).moved(Path(), None)
    if uses.browser and (parts := urlsplit(uses.browser)).password:
        uses.browser = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return uses
