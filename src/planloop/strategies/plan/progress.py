"""What outlives each plan of a run: what it found, did and held back, and so must not repeat."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass, replace

from pydantic import BaseModel

from planloop.core.context import Context
from planloop.core.results import ErrorKind, ToolResult
from planloop.core.tools import Tool
from planloop.core.window import clip
from planloop.strategies.context_window import shared_out
from planloop.strategies.plan.plan import Plan, Step
from planloop.util.lenient_json import Unreadable
from planloop.util.values import Json, JsonObject, as_text, show_call, to_json


@dataclass(eq=False)
class Guard:
    """A step's `expect`, and what came of it."""

    step: Step
    #: The tools of the writes that its own plan put behind it.
    tools: set[str] = field(default_factory=set)
    #: Whether it held of each of the step's calls so far.
    results: list[bool] = field(default_factory=list)
    answered: bool = False
    #: The values that the step was called with, which say what record it is about.
    subject: set[str] = field(default_factory=set)
    is_false: bool = False

    @property
    def reason(self) -> str:
        state = "is false" if self.is_false else "could not be checked"
        return f"the condition of {self.step.id} ({self.step.expect}) {state}."

    def take(self, args: Json, *, held: bool) -> None:
        self.results.append(held)
        self.is_false |= not held
        self.subject.update(_values_in(args))


class Guards:
    """A run's conditions.

    A step's `only_if` names those that it depends on. A write without one depends on every
    condition before it, unless the plan's shape says otherwise: see `_is_replaced` and `_by_item`.
    """

    def __init__(self) -> None:
        self.by_id: dict[str, Guard] = {}
        #: Those that have been reached and are not known to hold, in order.
        self._open: list[Guard] = []
        #: Those of the plan that is running.
        self._own: dict[Guard, None] = {}
        #: The latest conditions that have no write between them.
        self._group: list[Guard] = []
        self._after_write = True

    def begin(self, plan: Plan) -> None:
        for step in plan.steps:
            self.by_id.pop(step.id, None)
        so_far: list[Guard] = []
        for step in plan.steps:
            if not step.tool.read_only:
                for guard in self._named(step) if step.only_if is not None else so_far:
                    guard.tools.add(step.tool.name)
            if step.expect:
                so_far.append(self.by_id.setdefault(step.id, Guard(step)))
        self._own, self._after_write = dict.fromkeys(so_far), True

    def reach(self, batch: Sequence[Step]) -> None:
        """Note steps that have had their turn, or that a failure has kept from it."""
        for step in batch:
            self._after_write |= not step.tool.read_only
            if step.expect:
                guard = self.by_id[step.id]
                if guard.answered:
                    self._open = [
                        g for g in self._open if g in self._own or not _asks_again(step, g)
                    ]
                if self._after_write:
                    self._group, self._after_write = [], False
                self._group.append(guard)
                if guard.is_false or not guard.answered:
                    self._open.append(guard)

    @property
    def first_false(self) -> Guard | None:
        return next((guard for guard in (*self._open, *self._own) if guard.is_false), None)

    def holding(self, step: Step, args: Json, item: int | None, items: int) -> Guard | None:
        """The condition that holds back a call, which may be for one item of a `for_each`."""
        if step.only_if is not None:
            return next((g for g in self._named(step) if g.is_false or not g.answered), None)
        if step.tool.read_only:
            return None
        if (own := self.by_id.get(step.id)) and own.is_false:
            return own
        values = set(_values_in(args))
        for guard in self._open:
            if not (guard.is_false or guard in self._own):
                continue  # `require_kept` has seen to those that earlier plans left unchecked
            passes = item is not None and self._by_item(guard, step, items) and guard.results[item]
            if not passes and not self._is_replaced(guard, step, values):
                return guard
        return None

    def _is_replaced(self, guard: Guard, step: Step, values: set[str]) -> bool:
        """Whether the plan has moved on to another record: check A, write A, check B, write B."""
        if guard in self._group or guard.step.id in step.needs:
            return False
        return any(
            new.step.tool is guard.step.tool
            and values.isdisjoint(guard.subject - new.subject)
            and (other := new.subject - guard.subject)
            and (new.step.id in step.needs or not values.isdisjoint(other))
            for new in self._group
        )

    def _by_item(self, guard: Guard, step: Step, items: int) -> bool:
        """Whether a step runs over the list that a condition was tested on, or over its results."""
        over = guard.step.for_each
        same = over is not None and step.for_each in (over, f"#{guard.step.id}")
        # In a later plan, the same reference may stand for another list.
        return same and guard in self._own and len(guard.results) == items

    def _named(self, step: Step) -> list[Guard]:
        return [self.by_id[name] for name in step.only_if or () if name in self.by_id]

    def require_kept(self, steps: Sequence[Step]) -> None:
        """A new plan may not just drop a condition that an earlier one never got to check."""
        waiting = [guard for guard in self._open if not guard.is_false]
        for step in steps:
            if step.only_if is None and not step.tool.read_only:
                for guard in waiting:
                    if step.tool.name in guard.tools:
                        raise Unreadable(
                            f"{step.id}: {step.tool.name} waits on a condition that has not been "
                            f"checked yet, so an earlier {guard.step.tool.name} step must have the "
                            '"expect"; or add "only_if": [] if the task sets it no condition'
                        )
            waiting = [guard for guard in waiting if not _asks_again(step, guard)]


def _asks_again(step: Step, guard: Guard) -> bool:
    old = guard.step
    if not step.expect:
        return False
    if guard.is_false:
        return (step.tool.name, step.args, step.for_each, step.expect) == (
            old.tool.name,
            old.args,
            old.for_each,
            old.expect,
        )
    # It failed, so it is asked in another way: with other arguments, or by an `extract`.
    return step.tool.name == old.tool.name or (step.tool.built_in and bool(step.needs))


def _values_in(args: Json) -> Iterator[str]:
    if isinstance(args, list | dict):
        for item in args.values() if isinstance(args, dict) else args:
            yield from _values_in(item)
    elif args is not None and not isinstance(args, bool):
        yield as_text(args).casefold()


@dataclass(frozen=True)
class Finding:
    """One line of evidence for the solver and for the next plan."""

    step: str
    call: str
    #: Follows the call: `= result`, `FAILED: why` or `NOT RUN: why`.
    text: str
    images: tuple[bytes, ...] = ()

    def __str__(self) -> str:
        return f"{self.step}: {self.call} {self.text}".removeprefix(": ")


def brief_call(tool: str, args: Json) -> str:
    """A call with long arguments cut, since they repeat results that are shown anyway."""
    if isinstance(args, dict):
        args = {k: clip(v, 200) if isinstance(v, str) else v for k, v in args.items()}
    return clip(show_call(tool, args), 600)


def found(step: str, tool: str, args: Json, result: ToolResult) -> Finding:
    lead = "="
    if result.outcome == "error":
        lead = "FAILED:" if result.effect in (None, "none") else f"FAILED (effect {result.effect}):"
    text = f"{lead} {what_happened(result)}"
    return Finding(step, brief_call(tool, args), text, () if _shows(result) else result.images)


def what_happened(result: ToolResult) -> str:
    """A result without the state of its environment, of which only the latest is worth showing."""
    end = result.facts.get("snapshot_at")
    return result.text[:end].rstrip() if _shows(result) else result.text


def state_in(result: ToolResult) -> str:
    return result.text[result.facts.get("snapshot_at") :] if _shows(result) else ""


def _shows(result: ToolResult) -> str | None:
    """The name of the environment whose state the result's text ends with."""
    name = result.facts.get("snapshot")
    return name if isinstance(name, str) else None


def report(findings: Sequence[Finding], room: int | None = None) -> tuple[str, tuple[bytes, ...]]:
    """Findings as a prompt's text and images. In limited room, only the last image is kept."""
    images = tuple(image for finding in findings for image in finding.images)
    lines = [str(finding) for finding in findings]
    return ("\n".join(shared_out(lines, room)), images[-1:]) if room else ("\n".join(lines), images)


@dataclass(frozen=True)
class FinishedCall:
    tool: str
    args: JsonObject
    read_only: bool
    result: ToolResult
    #: None for a call that a tool made, or whose environment has been lost.
    step: str | None = None

    @property
    def has_changed(self) -> bool:
        return not self.read_only and self.result.effect != "none"


@dataclass
class Progress:
    values: dict[str, Json] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    finished: list[FinishedCall] = field(default_factory=list)
    #: Why each plan so far was not enough.
    problems: list[str] = field(default_factory=list)
    #: Tools that failed on arguments which the planner wrote out itself.
    bad_guesses: set[str] = field(default_factory=set)
    #: Where the findings of the latest plan begin.
    latest: int = 0
    #: For each read that found nothing, its step and its tool.
    empty: dict[str, str] = field(default_factory=dict)
    guards: Guards = field(default_factory=Guards)
    #: The writes that a condition held back and that no later plan has made, each with the reason.
    held_back: dict[str, str] = field(default_factory=dict)
    #: The latest state of each environment that a call has shown.
    states: dict[str, ToolResult] = field(default_factory=dict)

    @property
    def barred(self) -> str | None:
        """The first condition that was false, as a reason."""
        guard = self.guards.first_false
        return guard.reason if guard else None

    @property
    def size(self) -> int:
        """The characters that the findings and states take up in a prompt."""
        return sum(len(str(finding)) for finding in self.findings) + len(self.state()[0])

    def see(self, result: ToolResult) -> None:
        if name := _shows(result):
            self.states[name] = replace(result, text=state_in(result))
        if result.error_kind == ErrorKind.LOST:  # a new plan must not count on where its steps led
            self.finished = [replace(call, step=None) for call in self.finished]

    def state(self, room: int | None = None) -> tuple[str, tuple[bytes, ...]]:
        texts = [state.text for state in self.states.values()]
        text = "\n\n".join(shared_out(texts, room // 2) if room else texts)
        images = tuple(image for state in self.states.values() for image in state.images)
        return f"How things stand now:\n{text}" if text else "", images

    def up_to_date(self, ctx: Context, room: int | None = None) -> Context:
        """The context, opening with how its environments stand now and not how they began."""
        if not self.states:
            return ctx
        text, images = self.state(room)
        return ctx.derive(briefing=replace(ctx.briefing, snapshot=text, images=images))


class Repeated(Exception):
    """Only the model knows whether it means a write to be made again. The text is for it."""


class Repeats:
    def __init__(self, plan: Plan, progress: Progress, tools: Mapping[str, Tool]) -> None:
        writes = [call for call in progress.finished if call.has_changed and call.tool in tools]
        self._earlier: defaultdict[Hashable, list[FinishedCall]] = defaultdict(list)
        for call in writes:
            self._earlier[_key(tools[call.tool], call.args, call.step)].append(call)
        # A plan for the whole task starts with the writes that were made. They are passed over.
        self._restated = [call for call in writes if call.step] if plan.is_whole else []
        self._is_whole, self._passed, self._situated = plan.is_whole, 0, True

    def take(self, step: Step, args: JsonObject) -> ToolResult | None:
        """The result that stands for a write, or None if it is to be made. Raises Repeated."""
        tool = step.tool
        if tool.read_only or step.again or not self._earlier:
            return None
        alike = self._earlier.get(_key(tool, args, step.id), ())
        if self._passed < len(self._restated):
            due = self._restated[self._passed]
            if _is_call(due, step, args):
                self._passed += 1
                self._situated &= tool.situated
                return due.result
        self.require_all_restated()
        if tool.situated and self._is_whole:  # it has moved on from its old steps
            return None
        if any(_is_call(call, step, args) for call in alike):
            raise Repeated(
                f"an earlier plan has made {brief_call(tool.name, args)} already, so it was not "
                'made again. Leave it out, or add "again": true to the step to repeat it.'
            )
        return None

    def require_all_restated(self) -> None:
        """After "on, off", a plan that says only "on" does not mean "that is done"."""
        left, self._restated = self._restated[self._passed :], []
        if left and not self._situated:
            raise Repeated(
                f"the plan repeats earlier writes and leaves out a later one, "
                f"{brief_call(left[0].tool, left[0].args)}, so they were not made again."
            )


def _is_call(call: FinishedCall, step: Step, args: JsonObject) -> bool:
    """A second click on "Next" is a new action, unless it is the same step over again."""
    same = call.tool == step.tool.name and step.tool.same_as(args)(call.args)
    return same and (call.step == step.id or not step.tool.situated)


def _key(tool: Tool, args: JsonObject, step: str | None) -> Hashable:
    """Equal for two spellings of one call, so that a look-up need not try every earlier call."""
    required = tool.parameters.get("required", ())
    bound, plain = _bound(tool, args), _bound(tool, {k: args[k] for k in args if k in required})
    # Defaults are left out, since one may be a list that has grown since the earlier call.
    given = {k: v for k, v in bound.items() if k in required or k not in plain or v != plain[k]}
    return tool.name, step if tool.situated else None, _frozen(given)


def _bound(tool: Tool, args: JsonObject) -> JsonObject:
    try:
        return tool.bind(args)
    except Exception:  # dispatch will say what is wrong with them
        return args


def _frozen(value: object) -> Hashable:
    if isinstance(value, BaseModel):
        value = dict(value)
    elif is_dataclass(value):
        value = to_json(value)
    if isinstance(value, dict):
        return frozenset((key, _frozen(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    if isinstance(value, set):
        return frozenset(value)
    return value if isinstance(value, Hashable) else None
