"""You as the model: see each prompt at the terminal, and type the reply."""

import sys
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from planloop.core.messages import Message
from planloop.core.model import Backend, Complete, ModelError, Price, Reply, Request, Traits, Warn
from planloop.util.terminal import printable
from planloop.util.threads import in_thread

_one_at_a_time = threading.Lock()


class HumanBackend(Backend):
    name = "human"
    traits = Traits(protocol="text")
    price = Price(0, 0, 0)

    @asynccontextmanager
    async def connect(self, warn: Warn) -> AsyncIterator[Complete]:
        seen: list[Message] = []

        def converse(request: Request) -> Reply:
            with _one_at_a_time:
                print(printable(_prompt(request, seen)), file=sys.stderr, flush=True)
                reply = Message("assistant", _read_reply())
                seen[:] = [*request.messages, reply]
                return Reply(reply)

        yield lambda request: in_thread(converse, request)


def _prompt(request: Request, seen: Sequence[Message]) -> str:
    """The part of a prompt that is new since the last reply."""
    messages = list(request.messages)
    same = len(seen) if messages[: len(seen)] == list(seen) else 0
    lines = [f"──── ({same} earlier messages, as above)"] if same else []
    for message in messages[same:]:
        images = f" (with {len(message.images)} images)" if message.images else ""
        lines += [f"──── {message.role}{images}", message.content]
    if request.tools and not same:
        lines += ['──── tools; call one with {"name": ..., "arguments": {...}}']
        lines += [tool.listing for tool in request.tools]
    return "\n".join([*lines, "──── your reply; end it with an empty line"])


def _read_reply() -> str:
    lines: list[str] = []
    while line := sys.stdin.readline():
        if line.strip():
            lines.append(line)
        elif lines:
            break
    if not lines:
        raise ModelError("The input ended before a reply was typed.")
    return "".join(lines).rstrip()
