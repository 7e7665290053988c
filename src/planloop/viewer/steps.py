"""A step of the timeline, and what each kind of event shows in one."""

import json
import math
from dataclasses import dataclass, field

from planloop.core.event import Event
from planloop.trace import events
from planloop.trace.events import ProgramEnded, ProgramStarted
from planloop.trace.index import ToolUse, error_kind_of, text_of
from planloop.trace.programs import describe_ending, source_lines, went_wrong
from planloop.util.values import (
    Json,
    JsonObject,
    as_text,
    counted,
    digest,
    dump,
    shorten,
    show_call,
)

_BRIEF = 200


@dataclass(kw_only=True)
class Step:
    """One row of the timeline, with all that its detail pane shows."""

    #: The `seq` of the event that began it.
    id: int = 0
    parent: int | None = None
    path: str = ""
    #: Active seconds since the run began.
    at: float | None = 0
    seconds: float | None = None
    #: `model`, `tool`, `program`, `plan`, `repair`, `person`, `resume`, `sample` or `note`.
    kind: str
    #: `running`, `ok`, `empty`, `warning`, `error`, `cut`, `paused` or `plain`.
    state: str
    title: str
    #: The step of a plan that it belongs to.
    label: str | None = None
    #: That plan's own step.
    plan: int | None = None
    #: The step of the program that it belongs to, and its line there.
    program: int | None = None
    line: int | None = None
    #: What it has in common with the same step in a loop's other rounds, such as a tool's name.
    loop: str | None = None
    #: A tool call's.
    effect: str | None = None
    error_kind: str | None = None
    preview: str = ""
    #: A few words beside the title.
    tag: str | None = None
    #: Steps of two runs that have one key are put side by side, and differ if their results do.
    key: str = ""
    result: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    #: Longer texts, by title.
    texts: dict[str, str] = field(default_factory=dict)
    images: list[str] = field(default_factory=list)
    #: Where it clicked, on an earlier step's image.
    click: JsonObject | None = None
    #: A model call's prompt and reply by id, as the trace has them, and its tokens.
    call: JsonObject | None = None
    nodes: list[JsonObject] | None = None
    #: A program's `lines`, and the `error_line` among them.
    code: JsonObject | None = None


def brief(text: str) -> str:
    """The first paragraph, on one line."""
    return shorten(" ".join(text[: _BRIEF * 20].strip().split("\n\n")[0].split()), _BRIEF)


def facts_of(values: JsonObject) -> dict[str, str]:
    return {name: as_text(v) for name, v in values.items() if v not in (None, "", [], {})}


def model_call(event: events.ModelRequested) -> Step:
    names = ("extends", "keep", "messages", "tools", "schema")
    return Step(
        kind="model",
        state="running",
        title=event.purpose,
        key=f"model {event.purpose}",
        facts=facts_of({"model": event.model, "max tokens": event.max_tokens, "stop": event.stop}),
        call={name: getattr(event, name) for name in names},
    )


def add_reply(step: Step, event: events.ModelReplied) -> None:
    reply = event.message
    calls = [show_call(call["name"], call["arguments"]) for call in reply.get("tool_calls", ())]
    said = " ".join([reply["content"], *calls])
    step.state, step.tag = ("warning", "cut off") if reply.get("cut_off") else ("ok", None)
    step.preview, step.result = brief(said.replace("\n", " ")), digest(said)
    step.seconds = figure(event.seconds)
    step.call = (step.call or {}) | {
        "reply": event.id,
        "input": event.input_tokens,
        "cached": event.cached_tokens,
        "output": event.output_tokens,
        "usd": figure(event.usd),
    }


def add_failure(step: Step, event: events.ModelFailed) -> None:
    step.state, step.preview, step.result = "error", brief(event.error), digest(event.error)
    step.texts["Error"] = event.error


def tool_call(event: events.ToolCalled) -> Step:
    return Step(
        kind="tool",
        state="running",
        title=brief_call(event.tool, event.args),
        label=event.step,
        tag=None if event.read_only else "writes",
        key=f"tool {event.hash}",
        texts={"Arguments": readable(event.args)},
    )


def brief_call(tool: str, args: Json) -> str:
    if not isinstance(args, dict):
        return shorten(show_call(tool, args), _BRIEF)
    # One long argument must not hide the others.
    shown = (f"{name}={_brief_value(value)}" for name, value in args.items())
    return shorten(f"{tool}({', '.join(shown)})", _BRIEF)


def _brief_value(value: Json) -> str:
    text = dump(value)
    if len(text) <= 60:
        return text
    return dump(shorten(value, 50)) if isinstance(value, str) else f"{text[0]}…{text[-1]}"


def add_result(step: Step, call: ToolUse, event: events.ToolReturned) -> None:
    text = text_of(event)
    step.effect, step.error_kind = call.effect, error_kind_of(event)
    step.state, step.preview, step.result = event.outcome, brief(text), digest(text)
    step.seconds, step.images = figure(event.seconds), event.images
    step.facts |= facts_of(click_facts(event.facts))
    step.click = click_in(event.facts)
    step.texts["Result"] = text
    if event.text is not None and event.value not in (None, text):
        step.texts["Value"] = readable(event.value)
    if event.facts.get("refused"):
        step.tag = "not run"
    elif step.click and step.click["kind"] == "missed":
        step.tag = "missed"


def message(record: JsonObject) -> JsonObject:
    calls = [
        f"{call['id']}: {show_call(call['name'], call['arguments'])}"
        for call in record.get("tool_calls", ())
    ]
    return {
        "role": str(record["role"]),
        "content": as_text(record["content"]),
        "calls": calls,
        "images": [str(name) for name in record.get("images", ())],
        "answers": record.get("tool_call_id") and as_text(record["tool_call_id"]),
        "opaque": readable(record["opaque"]) if record.get("opaque") else None,
    }


def setup(event: events.RunStarted) -> Step:
    long = ("task", "instructions", "output", "earlier", "prompts", "examples", "spec", "command")
    facts = {name: value for name, value in event.data.items() if name not in long}
    texts = {name.capitalize(): readable(event.data[name]) for name in long if event.data[name]}
    about = f"{event.model} · {event.strategy}"
    step = note("plain", "Started", about)
    step.facts, step.texts = facts_of(facts), texts
    step.result = digest(event.data | {"id": None})
    return step


def opening(event: events.Opened, observation: JsonObject | None) -> Step:
    names = ", ".join(tool["name"] for tool in event.tools) or "no tools"
    step = note("plain", "Sub-agent ready" if event.path else "Ready", names)
    step.texts = {"Opening observation": observation["content"]} if observation else {}
    step.texts["Tools"] = readable(event.tools)
    step.images = observation["images"] if observation else []
    step.result = digest(step.texts)
    return step


def ending(event: events.RunEnded) -> Step:
    answer = None if event.answer is None else readable(event.answer)
    failed = event.status == "error" or event.verdict in ("fail", "errored")
    state = "error" if failed else "ok" if event.status == "finished" else "warning"
    title = {"finished": "Finished", "paused": "Paused"}.get(event.status, f"Ended: {event.status}")
    step = note(
        "paused" if event.status == "paused" else state, title, event.reason or answer or ""
    )
    step.key, step.tag = "ending", None if event.verdict == "unchecked" else event.verdict
    step.result = digest([event.status, event.verdict, event.answer])
    step.facts = facts_of({"status": event.status, "verdict": event.verdict})
    step.texts = facts_of({"Reason": event.reason, "Answer": answer, "Check": event.verdict_reason})
    return step


def note(
    state: str, title: str, text: str, *, kind: str = "note", label: str | None = None
) -> Step:
    return Step(
        kind=kind,
        state=state,
        title=title,
        label=label,
        preview=brief(text),
        key=f"{kind} {title}",
        result=digest(text),
        texts={"Note": text} if text else {},
    )


def decision(event: Event) -> Step:
    """The step for an event that begins no call."""
    match event:
        case events.ReplyRejected():
            return note("warning", "Reply not used", event.reason)
        case events.Nudged():
            return note("warning", f"Nudged after {event.repeats} repeats", event.text)
        case events.Compacted():
            step = note("plain", "Prompt made shorter", event.reason)
            step.texts |= facts_of({"Summary": event.summary})
            return step
        case events.StepPassedOver():
            state = {"failed": "error", "skipped": "warning"}.get(event.state, "plain")
            return note(state, event.state.capitalize(), event.reason, label=event.step)
        case events.Expected():
            state, title = (
                ("ok", "Condition holds") if event.held else ("warning", "Condition false")
            )
            return note(state, title, event.condition, label=event.step)
        case events.Sampled():
            return _sample(event)
        case events.Restarted():
            step = note("warning", "Began again from its record", event.reason, kind="resume")
            step.texts = {"Where it parted from the record": event.reason}
            return step
        case events.Stopped():
            return note("warning", f"Stopped: {event.status}", event.reason)
        case events.Warned():
            return note("warning", "Warning", event.text)
    # A type that a later release added.
    step = note("plain", shorten(event.type, _BRIEF), "")
    step.facts = facts_of(event.data)
    step.preview = brief(", ".join(f"{name}: {text}" for name, text in step.facts.items()))
    return step


def _sample(event: events.Sampled) -> Step:
    if event.source == "sleep":
        step = note("plain", "Slept", f"{as_text(event.value)} s", kind="sample")
        step.seconds = figure(event.value)
    else:
        titles = {"clock": "Read the clock", "random": "Took a random seed"}
        title = titles.get(event.source, event.source)
        step = note("plain", title, as_text(event.value), kind="sample")
    return step


_DECISIONS = {
    "allow": ("ok", "allowed"),
    "refuse": ("warning", "refused"),
    "pause": ("paused", "put off"),
    "lapsed": ("warning", "lapsed"),
}
_CHOICES = {"pause": "The run paused.", "retry": "It was made again.", "skip": "It was skipped."}


def approval_request(event: Event) -> Step:
    data = event.data
    call, told = brief_call(data["tool"], data["args"]), data.get("text") or ""
    title = "Question" if event.type == "question" else "Approval"
    step = note("running", title, told or call, kind="person", label=data.get("step"))
    step.tag, step.key = "waiting", f"approval {data['hash']}"
    step.facts = facts_of({"tool": data["tool"], "target": data.get("target")})
    step.texts = facts_of({"Arguments": readable(data["args"]), "Request": told})
    return step


def add_decision(step: Step, event: Event) -> None:
    decision, reason = as_text(event.data["decision"]), event.data.get("reason")
    step.state, step.tag = _DECISIONS.get(decision, ("plain", decision))
    step.result = decision
    step.facts = step.facts | facts_of({"decided by": event.data.get("by")})
    edited = None if event.data.get("args") is None else readable(event.data["args"])
    told = {"Answer" if decision == "answer" else "Reason": reason, "Changed to": edited}
    step.texts = step.texts | facts_of(told)


def resumption(event: Event) -> Step:
    step = note("plain", "Resumed", "", kind="resume")
    step.facts, step.preview = facts_of(event.data), brief(as_text(event.data.get("model", "")))
    return step


def unknown_outcome(event: Event) -> Step:
    data = event.data
    choice = _CHOICES.get(data["choice"], data["choice"])
    told = f"{brief_call(data['tool'], data['args'])} may or may not have taken effect. {choice}"
    step = note("warning", "Outcome unknown", told, kind="person")
    step.tag = data["choice"]
    return step


def program(event: ProgramStarted) -> Step:
    lines = source_lines(event)
    return Step(
        kind="program",
        state="running",
        title=f"Program {event.number}",
        tag=counted(len(lines), "line"),
        preview=brief(" ".join(lines)),
        key="program",
        result=digest(event.source),
        code={"lines": lines, "error_line": None},
    )


def add_program_end(step: Step, event: ProgramEnded) -> None:
    step.state = "error" if went_wrong(event) else "ok"
    step.facts = {"ending": describe_ending(event)}
    step.texts = facts_of({"Error": event.error, "Printed": event.output})
    step.code = (step.code or {}) | {"error_line": event.line if went_wrong(event) else None}


def program_end(event: ProgramEnded) -> Step | None:
    """None for a program that only gave the answer, since the next row shows that."""
    if event.state == "finished" and not event.output:
        return None
    title = f"Program {event.number} {describe_ending(event)}"
    step = note("error" if went_wrong(event) else "plain", title, event.error or event.output)
    step.key, step.result = "program end", digest([event.state, event.error, event.output])
    step.texts = facts_of({"Error": event.error, "Printed": event.output})
    return step


def click_in(facts: JsonObject) -> JsonObject | None:
    """A result's click, if it can be drawn. Any tool may have a fact of that name."""
    click = facts.get("click")
    if not isinstance(click, dict) or not isinstance(click.get("image"), str):
        return None
    point, size = _numbers(click.get("point"), 2), _numbers(click.get("size"), 2)
    if not (point and size and min(size) > 0):
        return None
    kind = "missed" if click.get("missed") else "control" if click.get("on_control") else "other"
    box = _numbers(click.get("box"), 4)
    return {"image": click["image"], "point": point, "size": size, "box": box, "kind": kind}


def click_facts(facts: JsonObject) -> JsonObject:
    """The facts, with a click's entry spread out as facts of their own."""
    click = facts.get("click")
    if not isinstance(click, dict) or not _numbers(click.get("point"), 2):
        return facts
    shown = {k.replace("_", " "): v for k, v in click.items() if k not in ("image", "size", "box")}
    return shown | {name: value for name, value in facts.items() if name != "click"}


def _numbers(given: Json, count: int) -> list[float] | None:
    fits = isinstance(given, list) and len(given) == count
    usable = fits and all(type(one) in (int, float) and figure(one) is not None for one in given)
    return given if usable else None


def figure(value: Json) -> float | None:
    """A number that JSON can carry. One NaN would make a whole answer unreadable to the page."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int) else None


def readable(value: Json) -> str:
    """Values go to the page as text, since JavaScript would round a long integer."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
