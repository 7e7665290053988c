"""A run's earlier turns: read from their own traces, and fitted to the room that a prompt has."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate

from planloop.core.effects import Write
from planloop.core.event import Event
from planloop.core.results import ToolResult
from planloop.core.status import CONCLUDED, Status
from planloop.core.tools import Tool
from planloop.core.window import clip
from planloop.trace.events import Attached
from planloop.trace.index import ToolUse, TraceIndex, text_of
from planloop.trace.questions import pending_in
from planloop.trace.store import RunNotFound, Summary
from planloop.util.values import JsonObject, as_text, counted, show_call

#: The most that earlier turns take of a prompt, however large the model's window.
MAX_CHARACTERS = 48_000
MAX_TURNS = 100_000

_REMEMBERED = 100_000
_BRIEF = 200
_LEAST_ROOM = 1000
_WAITS = ToolResult(text="not run yet: it waits for approval", effect="none")
_CUT_SHORT = ToolResult(text="it was cut short", effect="unknown")


def reference_to(run_id: str) -> str:
    """What stands for the earlier turns in a recorded prompt."""
    return f"[The turns up to the run {run_id} are shown here.]"


@dataclass(frozen=True)
class Turn:
    id: str
    after: str | None
    #: Its writes, and those that wait for approval.
    writes: Sequence[Write]
    #: A resume may yet change it, or it holds a doubt that every later turn must be shown.
    is_open: bool
    task: str = ""
    answer: str = ""
    #: Its attachments and reads, each as a heading and a text.
    seen: Sequence[tuple[str, str]] = ()

    @classmethod
    def of(cls, events: Sequence[Event]) -> "Turn":
        summary, index, pending = Summary.of(events), TraceIndex(events), pending_in(events)
        start, end = summary.start, summary.end
        calls = [call for call in index.calls.values() if isinstance(call, ToolUse)]
        own = [call for call in calls if call.path not in index.opened]
        writes = [_write(call) for call in own if call.counted and call.effect != "none"]
        writes += [_write(call) for call in own if not call.counted and call.effect == "unknown"]
        writes += [
            Write(path="", tool=call.tool, args=call.args, result=_WAITS)
            for call in pending
            if call.kind == "approval"
        ]
        seen = [(f"Attached, {e.name}:", e.text) for e in events if isinstance(e, Attached)]
        ran = (call for call in calls if call.answer and not call.answer.facts.get("refused"))
        seen += [_read(call) for call in ran if call.effect == "none"]
        answer = as_text(end.answer) if end.status == Status.FINISHED else f"(none: {end.reason})"
        is_open = end.status not in CONCLUDED or any(map(is_in_doubt, writes))
        return cls(start.id, start.previous_turn, writes, is_open, start.task, answer, seen)

    def shown(self, size: int | None = None, seen_room: int = 0) -> str:
        """With its task and answer cut to `size`, and as much of what it saw as has room."""
        seen = self.seen[-max(seen_room // _BRIEF, 1) :] if seen_room else ()
        share = max(seen_room // max(len(seen), 1), _BRIEF)
        task, answer = (clip(text, size or len(text)) for text in (self.task, self.answer))
        return "\n".join(
            [
                f"Earlier task: {task}",
                *(f"{heading} {clip(text, share)}" for heading, text in seen),
                *(f"Write: {write}" for write in self.writes),
                f"Its answer: {answer}",
            ]
        )


def is_in_doubt(write: Write) -> bool:
    return write.result.effect == "unknown" and not write.result.facts.get("skipped")


def _write(call: ToolUse) -> Write:
    return call.start.as_write(call.result() if call.answer else _CUT_SHORT)


def _read(call: ToolUse) -> tuple[str, str]:
    assert call.answer is not None
    mark = "FAILED:" if call.answer.outcome == "error" else "="
    return f"{clip(show_call(call.start.tool, call.start.args), _BRIEF)} {mark}", text_of(
        call.answer
    )


# Turns that are over, with only their links and the calls of their writes. Without these, each turn
# would read every earlier one. Whatever a model is shown is read afresh, so a deletion holds.
_outlines: OrderedDict[str, Turn] = OrderedDict()


def forget(run_id: str) -> None:
    _outlines.pop(run_id, None)


def room_for(context_tokens: int | None) -> int:
    """A third of the window, at three characters a token."""
    return min(context_tokens or MAX_CHARACTERS, MAX_CHARACTERS)


class Conversation:
    """Making one blocks, and raises StoreError.

    Args:
        after: The id of the latest turn.
        read: Gives a turn's events.
        room: How many characters the model may be shown.
        reading_window: How many of those are for what the latest turn saw.
    """

    def __init__(
        self, after: str, read: Callable[[str], Sequence[Event]], room: int, reading_window: int
    ) -> None:
        self.reference = reference_to(after)
        self._events, self._reading_window = read, reading_window
        #: Newest first. Those that were not read are outlines.
        self._turns: list[Turn] = []
        #: An earlier turn that is no longer in the store.
        self.missing: str | None = None
        name: str | None = after
        left = room
        while name and len(self._turns) < MAX_TURNS:
            try:
                turn = (_outlines.get(name) if left < 0 else None) or self._read(name)
            except RunNotFound:
                self.missing = name
                break
            self._turns.append(turn)
            name, left = turn.after, left - (len(turn.shown(_BRIEF)) if turn.task else 0)
        self.fit(room)

    def _read(self, run_id: str) -> Turn:
        turn = Turn.of(self._events(run_id))
        if not turn.is_open:
            calls = [replace(write, result=ToolResult(effect="done")) for write in turn.writes]
            _outlines[run_id] = Turn(turn.id, turn.after, calls, is_open=False)
            if len(_outlines) > _REMEMBERED:
                _outlines.popitem(last=False)
        return turn

    def fit(self, room: int) -> None:
        """Set `text`. Doubts have first claim on the room, and then the latest turns."""
        doubts = [f"- {write}" for write in self._doubts()]
        sizes = accumulate(len(line) + 1 for line in doubts)
        doubts = doubts[: max(sum(size <= room // 3 for size in sizes), 1)]
        left = room - sum(map(len, doubts)) - _BRIEF
        texts: list[str] = []
        for turn in self._turns:
            forms = self._forms(turn, left, is_latest=not texts) if turn.task else ()
            if (text := next((one for one in forms if len(one) <= left), None)) is None:
                break
            texts.append(text)
            left -= len(text) + 1
        #: How many of the latest turns the text has, with their writes.
        self.shown = len(texts)
        if not texts and self._turns:  # the latest alone has too many writes
            texts = [replace(self._turns[0], writes=()).shown(max(left // 3, _BRIEF))]
        heading = []
        if hidden := self._turns[self.shown :]:
            made = counted(sum(len(turn.writes) for turn in hidden), "write")
            heading = [f"({counted(len(hidden), 'earlier turn')}, with {made}, left out.)"]
        if doubts:
            doubts.insert(0, "These earlier writes may have taken effect. Check, do not repeat:")
        self.text = "\n".join([*heading, *reversed(texts), *doubts])

    def halve(self) -> bool:
        """Show about half as much. Returns whether there was much to gain."""
        before = len(self.text)
        self.fit(max(before // 2, _LEAST_ROOM))
        return len(self.text) < before * 0.9

    def _forms(self, turn: Turn, left: int, *, is_latest: bool) -> Iterator[str]:
        if is_latest:
            yield turn.shown(seen_room=min(self._reading_window, left // 2))
        yield turn.shown()
        yield turn.shown(max(left // 6, _BRIEF))
        yield turn.shown(_BRIEF)

    @property
    def is_cut(self) -> bool:
        return self.shown < len(self._turns)

    def _doubts(self) -> Iterator[Write]:
        """Those that no later write of the same call has settled."""
        later: list[Write] = []
        for turn in self._turns:
            for write in reversed(turn.writes):
                same = (w for w in later if (w.tool, w.args) == (write.tool, write.args))
                if is_in_doubt(write) and not any(w.result is not _WAITS for w in same):
                    yield write
                later.append(write)

    def last_write(self, tool: Tool, args: JsonObject) -> tuple[Write, bool] | None:
        """The latest time that this call was made, and whether the model was shown it as done."""
        is_same = tool.same_as(args)
        for age, turn in enumerate(self._turns):
            for write in reversed(turn.writes):
                if write.tool == tool.name and any(map(is_same, write.forms)):
                    return write, age < self.shown and write.result is not _WAITS
        return None

    def search(self, words: str) -> list[str]:
        """The turns that hold every word, oldest first. It blocks, and raises StoreError."""
        wanted, found = words.casefold().split(), []
        for turn in reversed(self._turns):
            with suppress(RunNotFound):
                text = (turn if turn.task else self._read(turn.id)).shown()
                found += [text] if all(word in text.casefold() for word in wanted) else []
        return found
