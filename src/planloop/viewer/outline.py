"""Folds a run's events into the steps of its timeline, and its plans into graphs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from planloop.core.addresses import scope_of, scopes_around, within
from planloop.core.event import Event
from planloop.strategies.references import references_in
from planloop.trace import events
from planloop.trace.index import Call, ToolUse, TraceIndex
from planloop.trace.programs import show_step
from planloop.util.values import JsonObject, as_text, digest
from planloop.viewer import steps
from planloop.viewer.steps import Step, brief, figure, readable

K = TypeVar("K")
T = TypeVar("T")

# The time before these went on loading a model or waiting for a person, and is not the run's.
_AFTER_A_WAIT = ("opened", "approval", "resume")
_REPAIR_MARKS = {
    "running": "repairing",
    "ok": "repaired",
    "error": "repair failed",
    "cut": "repair cut short",
    "paused": "repair paused",
}
_BOOKKEEPING = ("message", "blob", "arguments")
# A `for_each` step makes many calls, and shows the gravest of their states.
_GRAVITY = ("ok", "empty", "running", "paused", "cut", "error")


class Outline:
    """Takes events in order, and knows which of them last changed each step."""

    def __init__(self) -> None:
        self._index = TraceIndex()
        self._steps: dict[int, tuple[int, Step]] = {}
        self._messages: dict[str, tuple[int, JsonObject]] = {}
        self._blobs: dict[str, tuple[int, str]] = {}
        self._approvals: dict[str, Step] = {}
        #: The programs with no end, by their steps' ids.
        self._unended: dict[int, Step] = {}
        # These three go by scope.
        self._last_asked: dict[str, Step] = {}
        self._graphs: dict[str, Graph] = {}
        self._repairs: dict[str, Step] = {}
        self._position = 0
        self._clock = self._time = 0.0

    def since(self, position: int) -> JsonObject:
        """What the events from this position on have added or changed."""
        return {
            "steps": [dict(vars(step)) for _, step in _newer(self._steps, position)],
            "messages": dict(_newer(self._messages, position)),
            "blobs": dict(_newer(self._blobs, position)),
        }

    def take(self, event: Event, position: int) -> None:
        self._position = position
        if position and event.type not in _AFTER_A_WAIT:
            self._clock += max(event.time - self._time, 0)
        self._time = event.time
        self._index.take(event)
        readers = (
            self._keep,
            self._follow_call,
            self._follow_program,
            self._follow_plan,
            self._follow_interruption,
        )
        if not any(read(event) for read in readers):
            self._follow_run(event)

    def _keep(self, event: Event) -> bool:
        if isinstance(event, events.MessageStored | events.ModelReplied):
            self._messages[event.id] = self._position, steps.message(event.message)
        elif isinstance(event, events.BlobStored) and event.content is not None:
            self._blobs[event.id] = self._position, readable(event.content)
        return event.type in _BOOKKEEPING

    def _follow_call(self, event: Event) -> bool:
        match event:
            case events.ModelRequested():
                call = self._add(steps.model_call(event), event)
                self._last_asked[scope_of(event.path)] = call
            case events.ToolCalled():
                call = self._add(steps.tool_call(event), event)
            case events.ModelReplied() if asked := self._index.model_call(event.path):
                steps.add_reply(call := self._step_of(asked), event)
            case events.ModelFailed() if asked := self._index.model_call(event.path):
                steps.add_failure(call := self._step_of(asked), event)
                call.seconds = figure(self._clock - (call.at or 0))
            case events.ToolReturned() if used := self._index.tool_use(event.path):
                steps.add_result(call := self._step_of(used), used, event)
                if call.id != next(reversed(self._steps)):
                    self._cut_short(event.path)
            case _:
                return False
        self._settle(call)
        return True

    def _step_of(self, call: Call) -> Step:
        return self._steps[call.start.seq][1]

    def _holder_at(self, scope: str) -> Step | None:
        call = self._index.calls.get(scope)
        return self._repairs.get(scope) or (self._step_of(call) if call else None)

    def _follow_program(self, event: Event) -> bool:
        match event:
            case events.ProgramStarted():
                step = self._unended[event.seq] = self._add(steps.program(event), event)
                step.program = step.id
                if author := self._last_asked.pop(scope_of(event.path), None):
                    author.program = step.id
                    self._changed(author)
            case events.ProgramEnded():
                started = self._index.program_of(event)
                if started and (program := self._unended.pop(started.seq, None)):
                    steps.add_program_end(program, event)
                    program.seconds = figure(self._clock - (program.at or 0))
                    self._changed(program)
                if ending := steps.program_end(event):
                    self._add(ending, event)
            case _:
                return False
        return True

    def _follow_plan(self, event: Event) -> bool:
        scope = scope_of(event.path)
        match event:
            case events.Planned():
                opened = _nearest(self._index.opened, event.path)
                kinds = {tool["name"]: tool["read_only"] for tool in opened.tools} if opened else {}
                self._graphs[scope] = graph = Graph(event, kinds)
                self._add(graph.step, event)
            case events.RepairStarted():
                step = steps.note(
                    "running", "Repair", event.problem, kind="repair", label=event.step
                )
                step.texts = {"Problem": event.problem}
                self._repairs[scope] = self._add(step, event)
                self._settle(step)
            case events.RepairEnded() if scope in self._repairs:
                step = self._repairs.pop(scope)
                step.state, step.tag = ("ok", "repaired") if event.repaired else ("error", "failed")
                step.seconds = figure(self._clock - (step.at or 0))
                step.texts |= {"New value": readable(event.value)} if event.repaired else {}
                self._settle(step)
            case events.StepPassedOver():
                self._mark(self._add(steps.decision(event), event), state=event.state)
            case events.Expected():
                step = self._add(steps.decision(event), event)
                self._mark(step, **({} if event.held else {"condition": False}))
            case _:
                return False
        return True

    def _follow_interruption(self, event: Event) -> bool:
        match event.type:
            case "approval_request" | "question":
                step = self._add(steps.approval_request(event), event)
                self._approvals[event.path] = step
                self._mark(step, state="paused")
            case "approval" if event.path in self._approvals:
                step = self._approvals[event.path]
                if step.state != "running":  # it was put off, or has lapsed
                    step = self._approvals[event.path] = self._add(replace(step), event)
                steps.add_decision(step, event)
                self._changed(step)
            case "resume":
                self._cut_short("")
                self._add(steps.resumption(event), event)
            case "cut_short":
                self._add(steps.unknown_outcome(event), event)
            case _:
                return False
        return True

    def _follow_run(self, event: Event) -> None:
        match event:
            case events.RunStarted():
                step = steps.setup(event)
            case events.Opened():
                _, seen = self._messages.get(event.observation or "", (0, None))
                step = steps.opening(event, seen)
            case events.RunEnded():
                self._cut_short("", "paused" if event.status == "paused" else "cut")
                step = steps.ending(event)
            case events.Restarted():
                self._abandon_programs(scope_of(event.path))
                step = steps.decision(event)
            case _:
                step = steps.decision(event)
        self._add(step, event)
        if isinstance(event, events.Sampled) and step.seconds:  # a sleep is recorded at its end
            step.at = max((step.at or 0) - step.seconds, 0)

    def _add(self, step: Step, event: Event) -> Step:
        step.id, step.path, step.at = event.seq, event.path, figure(round(self._clock, 6))
        # A sub-agent's opening has the address of the call that it serves.
        inside = f"{event.path}/" if isinstance(event, events.Opened) else event.path
        holder = next(filter(None, map(self._holder_at, scopes_around(inside))), None)
        step.parent = holder.id if holder else None
        self._take_up(holder)
        if running := self._index.running_at(event.path):
            self._take_up(self._unended.get(running.seq))
        if site := self._index.site_of(event):
            step.program, step.line = site.program, site.line
            step.loop = None if isinstance(event, events.CutShort) else site.name  # never folded
        elif isinstance(event, events.ProgramEnded) and (program := self._index.program_of(event)):
            step.program, step.line = program.seq, event.line
        self._changed(step)
        return step

    def _take_up(self, step: Step | None) -> None:
        """Something has happened inside it, so a resume goes on with it."""
        if step and step.state in ("cut", "paused"):
            step.state, step.effect = "running", None
            self._settle(step)

    def _abandon_programs(self, agent: str) -> None:
        for program in [one for one in self._unended.values() if within(one.path, agent)]:
            self._unended.pop(program.id).state = "cut"
            self._changed(program)

    def _changed(self, step: Step) -> None:
        self._steps[step.id] = self._position, step

    def _settle(self, call: Step) -> None:
        self._changed(call)
        if call.kind == "repair":
            self._mark(call, repair=_REPAIR_MARKS[call.state])
        elif call.label and (graph := _nearest(self._graphs, call.path)):
            graph.take_call(call)
            self._changed(graph.step)

    def _mark(self, step: Step, **marks: object) -> None:
        if graph := _nearest(self._graphs, step.path):
            graph.mark(step, **marks)
            self._changed(graph.step)

    def _cut_short(self, path: str, state: str = "cut") -> None:
        """Close what is under way inside a call, since it will get no result."""
        for call in self._index.inside(path):
            if (step := self._step_of(call)).state == "running":
                step.state = state
                if isinstance(call, ToolUse) and state == "cut":
                    step.effect = call.effect
                self._settle(step)
        for step in [*self._repairs.values(), *self._unended.values()]:
            if step.state == "running" and within(step.path, path):
                step.state = state
                self._settle(step)
        for step in self._approvals.values():
            if step.state == "running" and within(step.path, path):
                step.state, step.tag = state, "not answered"
                self._changed(step)


def _nearest(by_scope: dict[str, T], path: str) -> T | None:
    return next((by_scope[scope] for scope in scopes_around(path) if scope in by_scope), None)


def _newer(stamped: dict[K, tuple[int, T]], position: int) -> Iterator[tuple[K, T]]:
    return ((key, value) for key, (changed, value) in stamped.items() if changed >= position)


class Graph:
    """Keeps the `nodes` of a plan's step up to date."""

    def __init__(self, event: events.Planned, read_only: Mapping[str, bool]) -> None:
        self._nodes = {step["id"]: _node(step, read_only) for step in event.steps}
        self._calls: dict[str, dict[str, str]] = {}
        self._arrange()
        count = len(event.steps)
        self.step = Step(
            kind="plan",
            state="plain",
            title=f"Plan {event.number}",
            tag=f"{count:,} step{'' if count == 1 else 's'}",
            preview=brief(", ".join(step["tool"] for step in event.steps)),
            key="plan",
            result=digest(event.steps),
            texts={"Steps": "\n".join(map(show_step, event.steps)) or "None."},
            nodes=list(self._nodes.values()),
        )

    def _arrange(self) -> None:
        """Give each node its column. A write waits for all before it, and all after it for it."""
        placed: dict[str, int] = {}
        write: list[str] = []
        loose: dict[str, None] = {}  # what no step has waited for yet
        for name, node in self._nodes.items():
            needs = node["needs"] = [other for other in node["needs"] if other in placed]
            floor = placed[write[0]] if write else -1
            if node["writes"]:
                after = [other for other in loose if other not in needs]
            else:
                after = [] if any(placed[other] >= floor for other in needs) else write
            node["after"] = after
            node["column"] = placed[name] = max((placed[o] for o in needs + after), default=-1) + 1
            for other in needs + after:
                loose.pop(other, None)
            loose[name] = None
            write = [name] if node["writes"] else write

    def take_call(self, call: Step) -> None:
        if call.label and call.label in self._nodes:
            states = self._calls.setdefault(call.label, {})
            states[call.path] = call.state  # one that is made again replaces the first
            self.mark(call, state=max(states.values(), key=_GRAVITY.index), calls=len(states))
            if len(states) == 1:
                self._nodes[call.label]["step"] = call.id

    def mark(self, step: Step, **marks: object) -> None:
        if node := self._nodes.get(step.label):
            step.plan = self.step.id
            node |= marks | {"step": node["step"] or step.id}


def _node(step: JsonObject, read_only: Mapping[str, bool]) -> JsonObject:
    args = step["args"]
    # No toolset lists the built-in steps. `explore` may call any tool.
    built_in_reads = step["tool"] == "extract" or all(read_only.values())
    return {
        "id": step["id"],
        "tool": step["tool"],
        "args": brief(", ".join(map(as_text, args.values()))),
        "needs": references_in([step.get("for_each"), args, step.get("expect")]),
        "writes": not read_only.get(step["tool"], built_in_reads),
        "each": "for_each" in step,
        "state": "waiting",
        "step": None,
    }
