"""What the job gives back, and the event that keeps it in the trace."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from planloop.core.event import Event
from planloop.core.run import Run
from planloop.core.status import Verdict
from planloop.trace.events import Resumed
from planloop.util.values import JsonObject


@dataclass(frozen=True, kw_only=True)
class Edit:
    """`old`, which starts at `line` of the original file, became `new`."""

    path: str
    line: int
    old: str
    new: str


@dataclass(frozen=True, kw_only=True)
class FixResult:
    """What came of `fix`.

    Attributes:
        verdict: From the original tests, run again on the patched code.
        patch: For `git apply`. It is exactly what the verdict is about.
        extra_edits: The hunks that the tests did not need. With `minimal`, the patch lacks them.
        test_edits: Changes to the tests or their configuration. The patch never has them.
        applied: Whether the patch was written to the project.
        apply_error: Why a patch that passed could not be written to it.
    """

    run: Run
    verdict: Verdict
    patch: str
    extra_edits: list[Edit]
    test_edits: list[Edit]
    applied: bool
    apply_error: str | None


@dataclass(kw_only=True)
class PatchJudged(Event):
    kind = "patch"
    #: Why the verdict is not `pass`.
    reason: str | None = None
    patch: str = ""
    extra_edits: list[JsonObject] = field(default_factory=list)
    test_edits: list[JsonObject] = field(default_factory=list)
    applied: bool = False
    apply_error: str | None = None


def judged_in(events: Sequence[Event]) -> PatchJudged:
    """The last one, unless the run went on after it. A run that was cancelled has none."""
    last = next((e for e in reversed(events) if isinstance(e, PatchJudged | Resumed)), None)
    return last if isinstance(last, PatchJudged) else PatchJudged()
