"""What a person or an approver is shown, and what they may say."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, TypeAlias

from planloop.core.results import ToolError
from planloop.core.tools import QUESTION_MARK, tool
from planloop.util.values import Json, JsonObject, show_call


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """A call that waits for approval.

    Attributes:
        tool: The tool's name.
        args: Its arguments.
        target: What it would act on, if its tool can say: for a browser, the page and the element.
        text: That, as a sentence.
        deps: The run's `deps`.
    """

    tool: str
    args: JsonObject
    target: Json = None
    text: str = ""
    deps: Any = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        lines = [show_call(self.tool, self.args), " ".join(self.text.split())]
        if isinstance(self.target, dict):
            lines.append(show_call("", self.target)[1:-1])
        return "\n  ".join(filter(None, lines))


@dataclass(frozen=True, kw_only=True)
class Pending:
    """A call that a run waits on.

    Attributes:
        id: Its key in `decisions=`. No other call, and no later pause on this one, has the same.
        kind: `approval`, `unknown` for a write that may have taken effect, or `question`.
        tool: The tool's name.
        args: Its arguments.
        text: The question, or a sentence for the person who decides.
        target: What it would act on, if its tool can say.
    """

    id: str
    kind: Literal["approval", "unknown", "question"]
    tool: str
    args: JsonObject
    text: str = ""
    target: Json = None

    def __str__(self) -> str:
        if self.kind == "question":
            return self.text
        return str(Proposal(tool=self.tool, args=self.args, target=self.target, text=self.text))


@dataclass(frozen=True)
class Approve:
    """Allow a call.

    Args:
        args: All of the arguments to run it with, in place of the model's.
    """

    args: Mapping[str, Any] | None = None


#: Gives True or "allow", an Approve, False or "refuse", "pause", or its reason for refusing.
Approver: TypeAlias = Callable[[Proposal], object]
Unknown: TypeAlias = Literal["retry", "skip"]
#: A person's decision on a pending call.
Choice: TypeAlias = bool | str | Approve


@tool(read_only=True, returns=str)
def ask_user(question: str) -> NoReturn:
    """Ask the user something that the task needs and no tool can tell, and wait for the answer."""
    raise ToolError("Only a run can ask the user.")


setattr(ask_user, QUESTION_MARK, True)
