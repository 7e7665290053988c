"""A trace as lines of text, for a run in progress and for a stored one."""

from rich.text import Text

from planloop.cli.printing import line
from planloop.core import events
from planloop.core.trace import Prompts, text_of
from planloop.core.values import JsonObject, as_text, counted, dump, shorten, show_call

_BRIEF = 160
_RESULT_MARKS = {"ok": ("→", "green"), "empty": ("→", "yellow"), "error": ("✗", "red")}


class Timeline:
    """Takes a run's events in order. With `full`, it adds each prompt and cuts nothing."""

    def __init__(self, *, full: bool = False) -> None:
        self._full = full
        self._prompts = Prompts()
        self._purposes: dict[str, str] = {}
        self._calls: dict[str, events.ToolCalled] = {}
        self._last_call = ""

    def lines(self, event: events.Event) -> list[Text]:
        self._prompts.take(event)
        inside = sum(event.path.startswith(f"{path}/") for path in self._calls)
        found = self._about_model(event) or self._about_tools(event) or self._about_plan(event)
        found = found or self._about_pauses(event)
        if found and not isinstance(event, events.ToolCalled):
            self._last_call = ""
        return [Text("    " * inside) + text for text in found]

    def _cut(self, text: str) -> str:
        if self._full:
            return text.replace("\n", "\n        ")
        return shorten(" ".join(text[: _BRIEF * 20].split()), _BRIEF)

    def _about_model(self, event: events.Event) -> list[Text]:
        match event:
            case events.Opened() if event.tools:
                names = ", ".join(tool["name"] for tool in event.tools)
                return [line((f"tools: {self._cut(names)}", "dim"))]
            case events.ModelRequested():
                self._purposes[event.path] = event.purpose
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
        return shown + [self._message(message) for message in self._prompts.added_by(event)]

    def _message(self, message: JsonObject) -> Text:
        calls = [
            show_call(call["name"], call["arguments"]) for call in message.get("tool_calls", ())
        ]
        images = ["[image]"] * len(message.get("images", ()))
        text = "\n".join(filter(None, [message["content"], *calls, *images]))
        return line((f"    {message['role']}: ", "magenta"), self._cut(text))

    def _reply(self, event: events.ModelReplied) -> list[Text]:
        purpose = self._purposes.pop(event.path, "ask")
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

    def _about_tools(self, event: events.Event) -> list[Text]:
        if isinstance(event, events.ToolCalled):
            self._calls[event.path], self._last_call = event, event.path
            label = f"{event.step} " if event.step else ""
            return [line((label, "bold cyan"), self._cut(_call_text(event, self._full)))]
        if not isinstance(event, events.ToolReturned):
            return []
        call = self._calls.pop(event.path, None)
        mark, style = _RESULT_MARKS[event.outcome]
        # A result that does not follow its own call says whose it is.
        whose = "" if self._last_call == event.path or not call else f"{call.step or call.tool} "
        text = text_of(event)
        if isinstance(event.facts.get("snapshot"), str) and not self._full:
            text = text.partition("\n\n")[0]  # what happened, without the page
        return [line((f"  {whose}{mark} ", style), self._cut(text))]

    def _about_plan(self, event: events.Event) -> list[Text]:
        match event:
            case events.Planned():
                steps = [line((f"  {self._cut(_step_text(s))}", "dim")) for s in event.steps]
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

    def _about_pauses(self, event: events.Event) -> list[Text]:
        match event:
            case events.Resumed():
                return [line((f"resumed · model {event.model}", "bold yellow"))]
            case events.ApprovalRequested():
                asked = f"{show_call(event.tool, event.args)} {event.text}".strip()
                return [line(("needs approval: ", "yellow"), self._cut(asked))]
            case events.ApprovalDecided():
                style = "green" if event.decision == "allow" else "yellow"
                said = f"  approval: {event.decision}" + (f" ({event.by})" if event.by else "")
                return [line((said, style), f" {self._cut(event.reason)}" if event.reason else "")]
            case events.CutShort():
                call = self._cut(show_call(event.tool, event.args))
                return [line(("outcome unknown: ", "yellow"), call, (f"  {event.choice}", "dim"))]
        return []


def _call_text(call: events.ToolCalled, full: bool) -> str:
    args = call.args
    if isinstance(args, dict) and not full:  # one long argument must not hide the others
        args = {k: v if len(dump(v)) <= 80 else shorten(as_text(v), 50) for k, v in args.items()}
    return show_call(call.tool, args)


def _step_text(step: JsonObject) -> str:
    extras = "".join(
        f" {key} {as_text(step[key])}" for key in ("for_each", "expect") if key in step
    )
    return f"{step['id']} = {show_call(step['tool'], step['args'])}{extras}"
