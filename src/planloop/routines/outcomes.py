"""What came of a batch, and of each of its rows."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias

from planloop.util.values import Json, JsonObject

if TYPE_CHECKING:
    from planloop.routines.routine import Routine

Outcome: TypeAlias = Literal["passed", "failed", "errored", "unknown", "skipped", "pending"]
BatchStatus: TypeAlias = Literal["finished", "stopped", "paused", "errored", "cancelled"]

#: A row with one of these is not run again.
DONE = ("passed", "skipped")


@dataclass(frozen=True, kw_only=True)
class RowResult:
    """One row of a batch.

    Attributes:
        number: Its row in the spreadsheet, its line in JSON Lines, or its place in a list, from 1.
        outcome: `passed`, `failed`, `errored`, `unknown`, `skipped` or `pending`.
        run: The id of its run.
    """

    number: int
    inputs: JsonObject
    outcome: Outcome = "pending"
    reason: str | None = None
    answer: Json = None
    run: str | None = None


@dataclass(frozen=True, kw_only=True)
class Batch:
    """What came of `Routine.map`.

    Attributes:
        status: `finished`, `stopped` (by `max_failures`), `paused`, `errored` or `cancelled`.
        reason: Why, for every status but `finished`.
        rows: Every row, those of earlier calls too.
        ran: How many rows this call ran.
        llm_calls: How many times this call asked the model.
        mended: The routine with its mended steps, if any were.
    """

    status: BatchStatus
    reason: str | None
    rows: list[RowResult] = field(repr=False)
    ran: int
    llm_calls: int
    mended: "Routine | None" = None

    @property
    def counts(self) -> dict[str, int]:
        """How many rows have each outcome."""
        return dict(Counter(row.outcome for row in self.rows))
