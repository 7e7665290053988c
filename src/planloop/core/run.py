"""A run, as its caller and its check see it."""

from dataclasses import dataclass, field
from typing import Any

from planloop.core.budget import Usage
from planloop.core.events import Event
from planloop.core.status import Status, Verdict
from planloop.core.toolset import Toolset


@dataclass(kw_only=True)
class Run:
    """What came of a task.

    Attributes:
        answer: Text, or a value of the `output=` type. None unless the status is `finished`.
        status: How the loop ended.
        reason: Why, for every status but `finished`.
        verdict: What the check found.
        verdict_reason: What the check raised, or the reason that a built-in check gave.
        trace: Every event, so it holds the work so far however the run ended.
    """

    id: str
    task: str
    answer: Any
    status: Status
    reason: str | None
    verdict: Verdict = Verdict.UNCHECKED
    verdict_reason: str | None = None
    usage: Usage
    trace: list[Event] = field(repr=False)
    _environments: list[tuple[Toolset, Any]] = field(default_factory=list, repr=False)

    def environment(self, toolset: Toolset | type[Toolset]) -> Any:
        """This run's instance of a toolset, given the toolset or its class.

        It is open while the check runs, and closed afterwards.
        """
        for owner, environment in self._environments:
            if owner is toolset or (isinstance(toolset, type) and isinstance(owner, toolset)):
                return environment
        raise LookupError(f"This run did not open the toolset {toolset!r}.")
