"""A trace as lines of text, for a run in progress and for a stored one."""

from rich.text import Text

from planloop.cli.output.loops import Loops
from planloop.cli.output.terminal import line
from planloop.core.addresses import enclosing
from planloop.core.event import Event
from planloop.trace import events
from planloop.trace.events import ProgramEnded, ProgramStarted
from planloop.trace.index import FromLine, TraceIndex, error_kind_of, text_of
from planloop.trace.programs import (
    describe_ending,
    show_step,
    source_line,
    source_lines,
    went_wrong,
)
from planloop.util.values import JsonObject, as_text, counted, dump, shorten, show_call

_SOURCE_LINES, _OUTPUT_LINES, _WIDTH = 60, 10, 200


def listing(program: ProgramStarted, *, full: bool) -> list[Text]:
    numbered = [(str(number), text) for number, text in enumerate(source_lines(program), 1)]
    title = line((f"program {program.number}", "bold cyan"))
    return [title, *_block(numbered, _SOURCE_LINES, "", full=full)]


def quote(program: ProgramStarted | None, number: int | None, *, full: bool) -> list[Text]:
    """One line of a program, if it has one of that number."""
    text = source_line(program, number) if program else ""
    return _block([(str(number), text)], 1, "", full=full) if text else []


def ending(program: ProgramStarted | None, end: ProgramEnded, *, full: bool) -> list[Text]:
    shown = []
    if end.output.strip():
        shown.append(line((f"program {end.number} printed", "cyan")))
        shown += _block(_unnumbered(end.output), _OUTPUT_LINES, "dim", full=full)
    if went_wrong(end):
        where = f", at line {end.line}" if end.line else ""
        shown.append(line((f"program {end.number} {describe_ending(end)}{where}", "bold red")))
        shown += quote(program, end.line, full=full)
        shown += _block(_unnumbered(end.error or ""), _OUTPUT_LINES, "red", full=full)
    return shown


def _unnumbered(text: str) -> list[tuple[str, str]]:
    return [("", one) for one in text.rstrip().splitlines()]


def _block(rows: list[tuple[str, str]], most: int, style: str, *, full: bool) -> list[Text]:
    """Each row is behind a gutter, so that none can pass for a line of planloop's own."""
    kept = rows if full or len(rows) <= most + 1 else rows[:most]
    shown = [
        line((f"{number:>4} | ", "dim"), (text if full else shorten(text, _WIDTH), style))
        for number, text in kept
    ]
    if left_out := len(rows) - len(kept):
        shown.append(line((f"     … {counted(left_out, 'more line')}", "dim")))
    return shown


_BRIEF = 160
_RESULT_MARKS = {"ok": ("→", "green"), "empty": ("→", "yellow"), "error": ("✗", "red")}


class Timeline:
    """Takes a run's events in order.

    Args:
        full: Add each prompt, and cut or fold nothing.
        live: Someone is watching the run.
    """

    def __init__(self, *, full: bool = False, live: bool = False) -> None:
        self._full, self._live = full, live
        self._index, self._loops = TraceIndex(), Loops(live=live)
        #: The programs whose text is in sight, by `seq`.
        self._listed: set[int] = set()
        self._last_call = ""

    def lines(self, event: Event) -> list[Text]:
        self._index.take(event)
        program, trouble = self._index.program_of(event), self._trouble(event)
        around = filter(None, map(self._index.tool_use, enclosing(event.path)))
        indent = "    " * sum(not call.answer for call in around)
        found = (
            self._about_model(event)
            or self._about_tools(event, trouble)
            or self._about_program(event, program)
            or self._about_plan(event)
            or self._about_pauses(event)
        )
        if found and not isinstance(event, events.ToolCalled):
            self._last_call = ""
        if program and program.seq not in self._listed and (found or event is program):
            self._listed.add(program.seq)
            found = [*listing(program, full=self._full), *found]
        found = [Text(indent) + text for text in found]
        if self._full:
            return found
        site = self._index.site_of(event)
        return self._loops.fold(event, found, site=site, indent=indent, trouble=trouble)

    def close(self) -> list[Text]:
        """What was held back, for a trace that has no ending."""
        return self._loops.close()

    def _trouble(self, event: Event) -> str:
        """A result's kind of error, and its effect if that is unknown."""
        if not isinstance(event, events.ToolReturned):
            return ""
        call = self._index.tool_use(event.path)
        kind = shorten(" ".join((error_kind_of(event) or "").replace("_", " ").split()), 40)
        in_doubt = call and call.effect == "unknown"
        return ", ".join(filter(None, [kind, "effect unknown" if in_doubt else ""]))

    def _cut(self, text: str) -> str:
        if self._full:
            return text.replace("\n", "\n        ")
        return shorten(" ".join(text[: _BRIEF * 20].split()), _BRIEF)

    def _about_model(self, event: Event) -> list[Text]:
        match event:
            case events.Opened() if event.tools:
                names = ", ".join(tool["name"] for tool in event.tools)
                return [line((f"tools: {self._cut(names)}", "dim"))]
            case events.ModelRequested():
                return self._prompt(event) if self._full else []
            case events.ModelReplied():
                return self._reply(event)
            case events.ReplyRejected():
                return [line(("  reply not used: ", "yellow"), self._cut(event.reason))]
            case events.Compacted():
                return [line((f"prompt made shorter: {event.reason}", "yellow"))]
            case events.Nudged():
                return [
                    line((f"  the same call and result {event.repeats} times: nudged", "yellow"))
                ]
        return []

    def _prompt(self, event: events.ModelRequested) -> list[Text]:
        kept = f", after {counted(event.keep, 'message')} from above" if event.keep else ""
        shown = [line((f"prompt ({event.purpose}{kept})", "bold magenta"))]
        return shown + [self._message(self._index.messages[name]) for name in event.messages]

    def _message(self, message: JsonObject) -> Text:
        calls = [
            show_call(call["name"], call["arguments"]) for call in message.get("tool_calls", ())
        ]
        images = ["[image]"] * len(message.get("images", ()))
        text = "\n".join(filter(None, [message["content"], *calls, *images]))
        return line((f"    {message['role']}: ", "magenta"), self._cut(text))

    def _reply(self, event: events.ModelReplied) -> list[Text]:
        call = self._index.model_call(event.path)
        purpose = call.start.purpose if call else "ask"
        cost = f"{event.seconds:.1f} s"
        if event.input_tokens is not None and event.output_tokens is not None:
            cost = f"{event.input_tokens:,} tokens in, {event.output_tokens:,} out, {cost}"
        shown = [line((f"model: {purpose}", "bold blue"), (f"  {cost}", "dim"))]
        said = event.message["content"].strip()
        if self._full:
            shown.append(self._message(event.message))
        elif said.startswith("Thought:"):
            shown.append(line((f"  {self._cut(said.splitlines()[0])}", "dim")))
        return shown

    def _about_tools(self, event: Event, trouble: str) -> list[Text]:
        if isinstance(event, events.ToolCalled):
            self._last_call = event.path
            return [line(self._origin(event), self._cut(_call_text(event, self._full)))]
        if not isinstance(event, events.ToolReturned):
            return []
        call = self._index.tool_use(event.path)
        mark, style = _RESULT_MARKS[event.outcome]
        # A result that does not follow its own call says whose it is.
        whose = "" if self._last_call == event.path or not call else f"{_name(call.start)} "
        text = text_of(event)
        if isinstance(event.facts.get("snapshot"), str) and not self._full:
            text = text.partition("\n\n")[0]  # what happened, without the page
        told = (f"[{trouble}] " if trouble else "", "red" if event.outcome == "error" else "yellow")
        return [line((f"  {whose}{mark} ", style), told, self._cut(text))]

    def _about_program(self, event: Event, program: events.ProgramStarted | None) -> list[Text]:
        match event:
            case events.ProgramEnded():
                return ending(program, event, full=self._full)
            case events.Sampled(source="sleep"):
                return [line((f"slept {as_text(event.value)} s", "dim"))]
            case events.Sampled() if self._full:
                return [line((f"{event.source}: {as_text(event.value)}", "dim"))]
        return []

    def _about_plan(self, event: Event) -> list[Text]:
        match event:
            case events.Planned():
                steps = [line((f"  {self._cut(show_step(s))}", "dim")) for s in event.steps]
                return steps or [line(("  no steps", "dim"))]
            case events.StepPassedOver():
                state = (f"{event.state}: ", "yellow")
                return [line((f"{event.step} ", "bold cyan"), state, self._cut(event.reason))]
            case events.Expected():
                held = ("holds", "green") if event.held else ("is false", "yellow")
                return [line(f"  expect {self._cut(event.condition)}: ", held)]
            case events.RepairStarted():
                return [line((f"repairing {event.step}", "bold yellow"))]
            case events.RepairEnded() if event.repaired:
                return [
                    line((f"{event.step} repaired: ", "green"), self._cut(as_text(event.value)))
                ]
            case events.RepairEnded():
                return [line((f"{event.step} could not be repaired", "red"))]
        return []

    def _about_pauses(self, event: Event) -> list[Text]:
        match event:
            case events.Resumed():
                if self._live:  # what came before was printed by another command
                    self._listed.clear()
                return [line((f"resumed · model {event.model}", "bold yellow"))]
            case events.Restarted():
                title = ("began again from its record: ", "bold yellow")
                return [line(title, self._cut(event.reason))]
            case events.RunEnded(status="paused"):
                return self._waiting_line()
            case events.QuestionAsked():
                return [line(self._origin(event), ("asks: ", "yellow"), self._cut(event.text))]
            case events.ApprovalRequested():
                asked = f"{show_call(event.tool, event.args)} {event.text}".strip()
                return [line(self._origin(event), ("needs approval: ", "yellow"), self._cut(asked))]
            case events.ApprovalDecided():
                style = "green" if event.decision == "allow" else "yellow"
                said = f"  approval: {event.decision}" + (f" ({event.by})" if event.by else "")
                edited = event.args is not None and f"with {show_call('', event.args)}"
                detail = edited or event.reason
                return [line((said, style), f" {self._cut(detail)}" if detail else "")]
            case events.CutShort():
                call, choice = self._cut(show_call(event.tool, event.args)), f"  {event.choice}"
                return [
                    line(
                        self._origin(event), ("outcome unknown: ", "yellow"), call, (choice, "dim")
                    )
                ]
        return []

    def _waiting_line(self) -> list[Text]:
        asked = self._index.question
        if not asked or not (program := self._index.program_of(asked)):
            return []
        whose = "a sub-agent's " if "/" in program.path else ""
        said = line(
            (f"waiting at line {asked.line} of {whose}program {program.number}", "bold yellow")
        )
        return [said, *quote(program, asked.line, full=self._full)]

    def _origin(self, event: FromLine) -> tuple[str, str]:
        place = f"line {event.line}" if event.line else event.data.get("step")
        if event.line and self._index.program_of(event) is not self._index.running_at(event.path):
            place = f"program {event.program} {place}"
        return f"{place} " if place else "", "bold cyan"


def _name(call: events.ToolCalled) -> str:
    """One line of a program may have many calls of a tool under way."""
    return shorten(_call_text(call, False), 60) if call.line else call.step or call.tool


def _call_text(call: events.ToolCalled, full: bool) -> str:
    args = call.args
    if isinstance(args, dict) and not full:  # one long argument must not hide the others
        args = {k: v if len(dump(v)) <= 80 else shorten(as_text(v), 50) for k, v in args.items()}
    return show_call(call.tool, args)
