"""A plan as a graph, and what became of each of its steps."""

from collections.abc import Mapping

from planloop.strategies.references import references_in
from planloop.trace import events
from planloop.trace.programs import show_step
from planloop.util.values import JsonObject, as_text, digest
from planloop.viewer.steps import Step, brief

# A `for_each` step makes many calls, and shows the gravest of their states.
_GRAVITY = ("ok", "empty", "running", "paused", "cut", "error")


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
