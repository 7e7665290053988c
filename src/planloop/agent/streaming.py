"""A run as a stream of events, with the text of its answer told apart from all that led to it."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any

from planloop.agent.setup import Setup
from planloop.core.event import Event
from planloop.core.run import Run
from planloop.core.status import Status
from planloop.runtime.recorder import Listener
from planloop.trace.events import AnswerArrived, ModelRequested, RunEnded, TextArrived
from planloop.util.values import as_text

#: Prose is taken for the answer once it is this long. Until then it may lead up to a call.
HELD_BACK = 300

_REASONING = re.compile(r"\s*<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL | re.I)
_LABEL = re.compile(r"^final answer:\s*", re.MULTILINE | re.IGNORECASE)
_NOT_PROSE = re.compile(r"```|~~~|\A\s*[\[{<]|\AINFEASIBLE|^(?:Thought|Action):", re.MULTILINE)


async def stream(
    setup: Setup, start: Callable[[Listener], Coroutine[Any, Any, Run]], *, is_typed: bool
) -> AsyncGenerator[Event, None]:
    """Closing it cancels the run."""
    queue: asyncio.Queue[Event | None] = asyncio.Queue()
    running = asyncio.create_task(start(queue.put_nowait))
    running.add_done_callback(lambda _: queue.put_nowait(None))
    answer = _Answer(setup, follows_replies=not is_typed and not setup.custom)
    try:
        while event := await queue.get():
            if piece := answer.take(event):
                yield piece
            yield event
        await running
    finally:
        running.cancel()
        await asyncio.wait([running])


class _Answer:
    def __init__(self, setup: Setup, *, follows_replies: bool) -> None:
        self._has_label, self._follows_replies = setup.protocol == "text", follows_replies
        self._asked: ModelRequested | None = None
        self._reply = self._given = ""

    def take(self, event: Event) -> AnswerArrived | None:
        if isinstance(event, RunEnded):
            return self._change_to(as_text(event.answer) if event.status == Status.FINISHED else "")
        if "/" in event.path or not self._follows_replies:
            return None
        if isinstance(event, TextArrived) and self._asked:
            self._reply = self._reply[: event.offset] + event.text
            return self._change_to(self._so_far(self._asked.purpose))
        if isinstance(event, ModelRequested) or event.type in ("tool_call", "program", "rejected"):
            self._asked, self._reply = event if isinstance(event, ModelRequested) else None, ""
            return self._change_to("")
        return None

    def _so_far(self, purpose: str) -> str:
        reasoning = _REASONING.match(self._reply)
        text = self._reply[reasoning.end() if reasoning else 0 :].strip()
        if purpose == "step" and self._has_label:
            return text[label.end() :] if (label := _LABEL.search(text)) else ""
        least = {"solve": len("Final Answer: "), "program": HELD_BACK, "step": HELD_BACK}
        if len(text) < least.get(purpose, len(text) + 1) or _NOT_PROSE.search(text):
            return ""
        return _LABEL.sub("", text, count=1).rstrip("`~")

    def _change_to(self, text: str) -> AnswerArrived | None:
        if text == self._given:
            return None
        kept = len(self._given) if text.startswith(self._given) else 0
        self._given = text
        kind, now = AnswerArrived.kind, time.time()
        return AnswerArrived(seq=-1, type=kind, time=now, offset=kept, text=text[kept:])
