"""What an approver is shown, and what it may say."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from planloop.util.values import Json, JsonObject, show_call


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """A call that waits for approval.

    Attributes:
        tool: The tool's name.
        args: Its arguments.
        target: What it would act on, if its tool can say: for a browser, the page and the element.
        text: That, as a sentence.
    """

    tool: str
    args: JsonObject
    target: Json = None
    text: str = ""

    def __str__(self) -> str:
        lines = [show_call(self.tool, self.args), " ".join(self.text.split())]
        if isinstance(self.target, dict):
            lines.append(show_call("", self.target)[1:-1])
        return "\n  ".join(filter(None, lines))


#: Gives True or "allow", False or "refuse", "pause", or other text: its reason for refusing.
Approver: TypeAlias = Callable[[Proposal], object]


Unknown: TypeAlias = Literal["retry", "skip"]
