"""Why a browser step could not be done."""

from planloop.core.results import Effect, ErrorKind, ToolResult, failure
from planloop.util.values import Json

#: The kind of error for a control that is the right one, and that the site has switched off.
DISABLED = "disabled"
#: The kind of error for an action that was made, and that the page did not answer as it should.
NO_REACTION = "no_reaction"


class Problem(Exception):
    """Its text is for the model, and says what to try instead.

    Args:
        effect: What the step changed, if that is known. Otherwise it is `none` before the step
            has begun to act, and `unknown` from then on.
        facts: For the step's result.
    """

    def __init__(
        self,
        text: str,
        kind: str = ErrorKind.UNAVAILABLE,
        *,
        effect: Effect | None = None,
        **facts: Json,
    ) -> None:
        super().__init__(text)
        self.kind, self.effect, self.facts = kind, effect, facts

    @property
    def result(self) -> ToolResult:
        return failure(str(self), self.kind, effect=self.effect, **self.facts)


class Declined(Problem):
    """The gesture was not made: no click or key of its own reached the page."""


class Moved(Exception):
    """The page was redrawn between looking and acting, and nothing was done."""


class Unresponsive(Problem):
    """The tab has hung or crashed, and cannot even be looked at."""

    def __init__(self, text: str, kind: str = ErrorKind.DISCONNECTED) -> None:
        super().__init__(text, kind)


def first_line(error: Exception) -> str:
    """Playwright's message without the call's name and log, which may quote what was typed."""
    line = str(error).partition("\n")[0]
    head, _, rest = line.partition(": ")
    return (rest if "." in head and " " not in head else line).removeprefix("Error: ").rstrip(".")
