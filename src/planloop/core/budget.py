"""What stops a run that does not finish: a spent budget, or a model going round in circles."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from planloop.core.results import ToolResult
from planloop.core.status import Status, Stop
from planloop.core.tools import Tool
from planloop.util.values import JsonObject

N = TypeVar("N", int, float)
Stored = TypeVar("Stored", "Budget", "Usage")


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits on one run, its sub-agents included. `None` lifts a limit.

    Args:
        llm_calls: Calls to the model.
        tool_calls: Calls to tools.
        tokens: Input and output tokens together.
        usd: Dollars. The model needs a price.
        seconds: Active time.
        plan_tokens: Output tokens of one planning call. Here `None` means the model's default.
    """

    llm_calls: int | None = 30
    tool_calls: int | None = 100
    tokens: int | None = None
    usd: float | None = None
    seconds: float | None = None
    plan_tokens: int | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            limit = getattr(self, field.name)
            whole = field.name not in ("usd", "seconds")
            least = 1 if field.name == "plan_tokens" else 0
            if limit is None:
                continue
            if isinstance(limit, bool) or not isinstance(limit, int if whole else int | float):
                kind = "a whole number" if whole else "a number"
                raise TypeError(f"The budget's {field.name} is {kind} or None, not {limit!r}.")
            if not least <= limit < float("inf"):
                raise ValueError(f"The budget's {field.name} is {least} or more, not {limit!r}.")


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What a run used. A figure that the provider left out of any reply is `None`."""

    llm_calls: int = 0
    tool_calls: int = 0
    input_tokens: int | None = 0
    cached_tokens: int | None = 0
    output_tokens: int | None = 0
    usd: float | None = 0.0
    seconds: float = 0.0


def from_record(kind: type[Stored], record: dict[str, Any]) -> Stored:
    """Read a stored budget or usage, passing over fields that a later release added."""
    return kind(**{f.name: record[f.name] for f in fields(kind) if f.name in record})


def add_known(total: N | None, more: N | None) -> N | None:
    """A sum with an unknown part is unknown: the known parts alone would understate it."""
    return None if total is None or more is None else total + more


@dataclass(kw_only=True)
class Spent:
    """What a budget had been charged before a resume."""

    llm_calls: int = 0
    tool_calls: int = 0
    tokens: int = 0
    usd: float = 0.0
    seconds: float = 0.0


class OverBudget(Stop):
    def __init__(self, meter: "Meter", limit: str, amount: str) -> None:
        super().__init__(Status.BUDGET, f"The run reached its limit of {amount}.", limit)
        self.meter = meter


class Meter:
    """Counts spending against a budget. A sub-agent's meter also charges its parent's."""

    def __init__(
        self, budget: Budget, parent: "Meter | None" = None, spent: Spent | None = None
    ) -> None:
        self.budget, spent = budget, spent or Spent()
        self._chain: tuple[Meter, ...] = (*(parent._chain if parent else ()), self)
        self._started = time.monotonic() - spent.seconds
        self._stopped_at: float | None = None
        self._llm_calls, self._tool_calls = spent.llm_calls, spent.tool_calls
        self._tokens, self._usd = spent.tokens, spent.usd
        #: Cuts the work short when its time is up. Whoever does the work enters it.
        self.timer = asyncio.timeout_at(self._deadline)

    @property
    def limits_tokens(self) -> bool:
        return any(meter.budget.tokens is not None for meter in self._chain)

    @property
    def limits_dollars(self) -> bool:
        return any(meter.budget.usd is not None for meter in self._chain)

    @property
    def seconds(self) -> float:
        return (self._stopped_at or time.monotonic()) - self._started

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Stop the clocks: waiting for a person is not active time."""
        began = time.monotonic()
        for meter in self._chain:
            meter._set_clock(began)
        try:
            yield
        finally:
            for meter in self._chain:
                meter._started += time.monotonic() - began
                meter._set_clock(None)

    def _set_clock(self, stopped_at: float | None) -> None:
        self._stopped_at = stopped_at
        with suppress(RuntimeError):  # it has fired already
            self.timer.reschedule(self._deadline)

    @property
    def _deadline(self) -> float | None:
        if self.budget.seconds is None or self._stopped_at:
            return None
        return asyncio.get_running_loop().time() + self.budget.seconds - self.seconds

    def out_of_time(self) -> OverBudget:
        return OverBudget(self, "seconds", f"{self.budget.seconds:g} seconds")

    def start_model_call(self, least_tokens: int, least_usd: float) -> None:
        """Count a model call, or refuse it if even its least cost would pass a limit."""
        for meter in self._chain:
            meter._check_time()
            budget = meter.budget
            if budget.llm_calls is not None and meter._llm_calls >= budget.llm_calls:
                raise OverBudget(meter, "llm_calls", f"{budget.llm_calls:,} model calls")
            if budget.tokens is not None and meter._tokens + least_tokens >= budget.tokens:
                raise OverBudget(meter, "tokens", f"{budget.tokens:,} tokens")
            if budget.usd is not None and meter._usd + least_usd > budget.usd:
                raise OverBudget(meter, "usd", f"${budget.usd:g}")
        for meter in self._chain:
            meter._llm_calls += 1

    def charge(self, tokens: int, usd: float) -> None:
        for meter in self._chain:
            meter._tokens += tokens
            meter._usd += usd

    def require_tool_call(self) -> None:
        for meter in self._chain:
            meter._check_time()
            limit = meter.budget.tool_calls
            if limit is not None and meter._tool_calls >= limit:
                raise OverBudget(meter, "tool_calls", f"{limit:,} tool calls")

    def start_tool_call(self) -> None:
        self.require_tool_call()
        for meter in self._chain:
            meter._tool_calls += 1

    def _check_time(self) -> None:
        # The run's timer cannot fire while an async tool blocks the loop.
        limit = self.budget.seconds
        if limit is not None and self.seconds >= limit:
            raise self.out_of_time()


NUDGE_AT = 2
STUCK_AT = 4
MAX_REFUSALS = 100
#: The fact in which an environment says why the run is stuck, where only it can tell.
DEAD_END = "dead_end"
#: The fact in which a tool says that it let time pass on purpose.
WAITED = "waited"

_NOTICEABLE_SECONDS = 0.02


class Repeats:
    """Counts each (action, observation) pair since the last time that anything new was seen.

    One rule covers a single repeated action and cycles of any length, and it leaves alone a test
    that fails the same way between different edits.
    """

    def __init__(self) -> None:
        self._last_plan: dict[str, int | None] = {}
        self._counts: Counter[str] = Counter()
        #: Calls in a row that were refused before they ran.
        self.refusals = 0
        self.has_waited = False

    def forget(self) -> None:
        """The run has waited, so the same question may now have another answer."""
        self.has_waited = True
        self._counts.clear()

    def count(self, pair: str, plan: int | None) -> int:
        """Note a pair and return how often it has come; 0 if this plan has already made it.

        A plan that says "press Next" five times is one decision, not a loop.
        """
        if pair not in self._last_plan:
            self._counts.clear()
        elif plan is not None and self._last_plan[pair] == plan:
            return 0
        self._last_plan[pair] = plan
        self._counts[pair] += 1
        return self._counts[pair]


def is_wait(tool: Tool, args: JsonObject, result: ToolResult, seconds: float) -> bool:
    """Whether a call was made to let time pass. A call that is merely slow is not a wait.

    It took as long as one of its arguments says, as `wait(30)` does; or it takes nothing, gives
    nothing and took time.
    """
    if result.outcome == "error":
        return False
    if result.facts.get(WAITED):
        return True
    parameters = tool.parameters.get("properties", {})
    if not parameters and result.value is None:
        return seconds >= _NOTICEABLE_SECONDS
    if any(type(value) in (int, float) and 0 < value <= seconds for value in args.values()):
        return True
    if len(parameters) != 1:
        return False
    # A tool's only argument may also be left to its default, be written as text, or be in ms.
    ((name, schema),) = parameters.items()
    given = str(args.get(name, schema.get("default") if isinstance(schema, dict) else None))
    n = float(given) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", given) else 0
    return 0 < n <= seconds or _NOTICEABLE_SECONDS <= n / 1000 <= seconds <= n / 950 + 0.05


def nudge(repeats: int) -> str:
    text = "You have made this same call before and got the same result. Try something different"
    if repeats < STUCK_AT - 1:
        return f"{text}, or give your final answer."
    # Only a model about to be stopped hears of this: told earlier, models give up too easily.
    return f"{text}. If nothing can work, give the final answer `INFEASIBLE: <the reason>`."
