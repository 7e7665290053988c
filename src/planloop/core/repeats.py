"""Notices a model that is going round in circles."""

import re
from collections import Counter

from planloop.core.results import ToolResult
from planloop.core.tools import Tool
from planloop.util.values import JsonObject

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
