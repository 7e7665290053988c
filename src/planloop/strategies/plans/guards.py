"""Which steps a condition holds back, in its own plan and in later ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from planloop.strategies.plans.plan import Plan, Step
from planloop.util.lenient_json import Unreadable
from planloop.util.values import Json, as_text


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
