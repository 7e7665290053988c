"""Where in a run a call is made. This gives each call its stable address."""

from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from planloop.core.gate import Gate
from planloop.core.repeats import Repeats
from planloop.core.status import Stop


@dataclass
class Scope:
    """One line of calls: the run's own, a branch of a `gather`, or the inside of a tool.

    Calls are numbered in order, so `2.1/0` is the first call of the second branch of the run's
    third call, and `3/0` is the first call made inside its fourth.
    """

    #: The run that it belongs to. A tool may start another run, which has scopes of its own.
    owner: object
    prefix: str = ""
    gate: Gate = field(default_factory=Gate)
    repeats: Repeats = field(default_factory=Repeats)
    #: One list for each `gather` that this is inside; a branch that stops adds its Stop.
    halts: tuple[list[Stop], ...] = ()
    ordinal: int = 0

    @property
    def here(self) -> str:
        """The address of the next call."""
        return f"{self.prefix}{self.ordinal}"

    def next_path(self) -> str:
        path = self.here
        self.ordinal += 1
        return path

    def branch(self, path: str, index: int, halt: list[Stop]) -> "Scope":
        return replace(self, prefix=f"{path}.{index}/", halts=(*self.halts, halt), ordinal=0)

    def inside(self, path: str) -> "Scope":
        # A gate of its own, since the tool holds its turn at the outer one.
        return Scope(self.owner, f"{path}/", halts=self.halts)

    def raise_if_halted(self) -> None:
        for halt in self.halts:
            if halt:
                raise halt[0]


current_scope: ContextVar[Scope | None] = ContextVar("planloop_scope", default=None)
