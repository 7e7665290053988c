"""Notices a model that is going round in circles."""

from collections import Counter

from planloop.core.values import Json

NUDGE_AT = 2
STUCK_AT = 4
MAX_REFUSALS = 100
#: The fact in which an environment says why the run is stuck, where only it can tell.
DEAD_END = "dead_end"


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

    def forget(self) -> None:
        """The run has waited, so the same question may now have another answer."""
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


def is_wait(args: Json, seconds: float) -> bool:
    """Whether a call took as many seconds as one of its arguments says, as `wait(30)` does."""
    given = args.values() if isinstance(args, dict) else ()
    return any(type(value) in (int, float) and 0 < value <= seconds for value in given)


def nudge(repeats: int) -> str:
    text = "You have made this same call before and got the same result. Try something different"
    if repeats < STUCK_AT - 1:
        return f"{text}, or give your final answer."
    # Only a model about to be stopped hears of this: told earlier, models give up too easily.
    return f"{text}. If nothing can work, give the final answer `INFEASIBLE: <the reason>`."
