"""Folds a program's loops, so that the one call that went differently stands out."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace

from rich.text import Text

from planloop.cli.output.terminal import line
from planloop.core.addresses import scopes_around
from planloop.core.event import Event
from planloop.trace import events
from planloop.trace.index import CallSite
from planloop.util.values import counted, shorten

_SHOWN = 5
_TALLY_SECONDS = 10


@dataclass(frozen=True)
class _Group:
    """The calls from one site that went one way, or a program's sleeps."""

    site: CallSite
    indent: str
    trouble: str = ""


@dataclass
class _Held:
    group: _Group
    lines: list[Text] = field(default_factory=list)


class Loops:
    """Passes on the first few of each group, and a count in place of the rest.

    A later call's lines are held back until its result shows which group it is in.

    Args:
        live: Someone is watching, so counts come as the loop goes, and every question is shown.
    """

    def __init__(self, *, live: bool) -> None:
        self._live = live
        self._begun: Counter[_Group] = Counter()
        self._seen: Counter[_Group] = Counter()
        self._hidden: Counter[_Group] = Counter()
        #: These two go by the address of a call.
        self._held: dict[str, _Held] = {}
        self._in_sight: dict[str, _Group] = {}
        self._told = 0.0

    def fold(
        self,
        event: Event,
        lines: list[Text],
        *,
        site: CallSite | None,
        indent: str,
        trouble: str,
    ) -> list[Text]:
        """What to print in place of an event's lines. `trouble` is what went wrong in a result."""
        if isinstance(event, events.RunEnded | events.Resumed | events.Restarted):
            self._begun.clear()
            self._seen.clear()
            return [*self.close(), *lines]
        if isinstance(event, events.ToolReturned):
            trouble = trouble or ("empty" if event.outcome == "empty" else "")
            if group := self._in_sight.pop(event.path, None):
                self._seen[replace(group, trouble=trouble)] += 1
        if not self._hidden:
            self._told = event.time
        places = len(self._begun)
        around = (event.path, *scopes_around(event.path))
        if holder := next((path for path in around if path in self._held), None):
            shown = self._hold(holder, event, lines, trouble)
        elif site:
            shown = self._start(_Group(site, indent), event, lines)
        else:
            shown = lines
        is_due = self._live and event.time - self._told >= _TALLY_SECONDS
        has_ended = isinstance(event, events.ProgramEnded) and not holder
        has_moved_on = len(self._begun) > places
        return [*self._tally(), *shown] if is_due or has_ended or has_moved_on else shown

    def close(self) -> list[Text]:
        """The counts so far, and the calls that have no result."""
        waiting = [text for path in list(self._held) for text in self._release(path)]
        return [*self._tally(), *waiting]

    def _start(self, group: _Group, event: Event, lines: list[Text]) -> list[Text]:
        if isinstance(event, events.Sampled):
            return lines if lines and self._counts_in(group) else []
        if event.path in self._in_sight:
            return lines
        self._begun[group] += 1
        self._held[event.path] = _Held(group, lines)
        if self._begun[group] <= _SHOWN or self._needs_a_person(event):
            return self._release(event.path)
        return []

    def _hold(self, path: str, event: Event, lines: list[Text], trouble: str) -> list[Text]:
        held = self._held[path]
        held.lines += lines
        if self._needs_a_person(event):
            return self._release(path)
        if not (isinstance(event, events.ToolReturned) and event.path == path):
            return []
        del self._held[path]
        return held.lines if self._counts_in(replace(held.group, trouble=trouble)) else []

    def _counts_in(self, group: _Group) -> bool:
        """Whether one more of this group is shown."""
        self._seen[group] += 1
        if self._seen[group] > _SHOWN:
            self._hidden[group] += 1
        return self._seen[group] <= _SHOWN

    def _needs_a_person(self, event: Event) -> bool:
        if isinstance(event, events.ApprovalDecided):
            return event.decision == "pause"
        asks = isinstance(event, events.ApprovalRequested) and self._live
        return asks or isinstance(event, events.CutShort)

    def _release(self, path: str) -> list[Text]:
        held = self._held.pop(path)
        self._in_sight[path] = held.group
        return held.lines

    def _tally(self) -> list[Text]:
        hidden, self._hidden = self._hidden, Counter()
        in_order = sorted(hidden, key=lambda one: (one.site.program, one.site.line or math.inf))
        return [_count(group, hidden[group]) for group in in_order]


def _count(group: _Group, number: int) -> Text:
    if group.site.line is None:
        return line(group.indent, (f"… {counted(number, 'more sleep')}", "dim"))
    calls = f"… {counted(number, 'more call')} of {shorten(group.site.name, 80)}"
    trouble = f": {group.trouble}" if group.trouble else ""
    return line(
        group.indent, (f"line {group.site.line} ", "bold cyan"), (calls, "dim"), (trouble, "yellow")
    )
