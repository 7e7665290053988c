"""Says how a run differs from its recording."""

import difflib
import json
from collections.abc import Collection, Sequence
from itertools import islice, zip_longest

from planloop.core.model import Request
from planloop.trace.events import ModelRequested, Opened, ToolCalled
from planloop.trace.recording import Recording
from planloop.util.values import Json, JsonObject, as_text, shorten, show_call

_MAX_LINES = 20
_MAX_WIDTH = 200


def name_of(call: ModelRequested | ToolCalled | Request) -> str:
    if isinstance(call, ToolCalled):
        return shorten(show_call(call.tool, call.args), _MAX_WIDTH)
    return "a call to the model"


def between_calls(
    recording: Recording, old: ModelRequested | ToolCalled, new: Request | ToolCalled
) -> str:
    if isinstance(old, ModelRequested) and isinstance(new, Request):
        return _between_requests(recording, old, new)
    shown = [
        show_call(c.tool, c.args) if isinstance(c, ToolCalled) else name_of(c) for c in (old, new)
    ]
    return changed("the call", *shown)


def between_guards(
    old: Opened, tools: Sequence[JsonObject], need_approval: Collection[str]
) -> str | None:
    read_only = {tool["name"]: tool["read_only"] for tool in old.tools}
    for tool in (tool for tool in tools if tool["name"] in read_only):
        name = tool["name"]
        if tool["read_only"] != read_only[name]:
            return f"{name} now has read_only={tool['read_only']}."
        asks = name in need_approval
        if old.need_approval is not None and asks != (name in old.need_approval):
            return f"{name} now has needs_approval={asks}."
    return None


def _between_requests(recording: Recording, old: ModelRequested, new: Request) -> str:
    pairs = zip_longest(recording.prompt(old), (message.record for message in new.messages))
    for number, (before, now) in enumerate(pairs, 1):
        if before != now:
            return changed(f"message {number} of the prompt", _written(before), _written(now))
    options: dict[str, tuple[Json, Json]] = {
        "the list of tools": (recording.blob(old.tools), [t.record for t in new.tools] or None),
        "the reply's schema": (recording.blob(old.schema), new.schema or None),
        "the cap on the reply": (old.max_tokens, new.max_tokens),
        "the text that ends the reply": (old.stop, list(new.stop)),
    }
    for name, (before, now) in options.items():
        if before != now:
            return changed(name, json.dumps(before, indent=1), json.dumps(now, indent=1))
    return "the reply's grammar has changed."


def _written(message: JsonObject | None) -> str:
    if message is None:
        return ""
    rest = [f"[{key}: {as_text(value)}]" for key, value in message.items() if key != "content"]
    return "\n".join([*rest, message["content"]])


def changed(what: str, before: str, now: str) -> str:
    """A sentence, then the lines that differ: `-` as recorded, `+` as they are now."""
    diff = difflib.unified_diff(before.split("\n"), now.split("\n"), n=0, lineterm="")
    lines = list(islice((line for line in islice(diff, 2, None) if line[0] != "@"), _MAX_LINES))
    # A long line is shown from just before its change.
    firsts = [next((line[1:] for line in lines if line[0] == sign), "") for sign in "-+"]
    same = next((n for n, (a, b) in enumerate(zip_longest(*firsts)) if a != b), 0)
    skip = same - 40 if same > _MAX_WIDTH - 40 else 0
    shown = [
        f"{line[0]} …{line[1 + skip :]}" if skip and line[1:] in firsts else f"{line[0]} {line[1:]}"
        for line in lines
    ]
    return "\n".join([f"{what} has changed:", *(shorten(line, _MAX_WIDTH) for line in shown)])
