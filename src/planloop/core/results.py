"""What a tool call gives back."""

from dataclasses import KW_ONLY, dataclass, field, replace
from enum import StrEnum
from typing import Literal, get_args

from planloop.core.messages import MAX_IMAGE_BYTES, image_type
from planloop.util.redaction import Redactor
from planloop.util.values import (
    MAX_CHARACTERS,
    Json,
    JsonObject,
    Unconvertible,
    as_text,
    is_blank,
    to_json,
)

Outcome = Literal["ok", "empty", "error"]
Effect = Literal["none", "done", "unknown"]

MAX_RESULT_CHARACTERS = MAX_CHARACTERS
#: What the model is told of an effect that is unknown.
MAY_HAVE_WORKED = "It may still have taken effect: check, do not repeat."


class ErrorKind(StrEnum):
    """The kinds of error that planloop reports. A tool may name others."""

    NO_SUCH_TOOL = "no_such_tool"
    BAD_ARGUMENTS = "bad_arguments"
    #: A guard held it back.
    REFUSED = "refused"
    #: The run has made this write before, or may have.
    REPEAT = "repeat"
    DENIED = "denied"
    LAPSED = "lapsed"
    #: Its environment did not survive a resume.
    LOST = "lost"
    TIMEOUT = "timeout"
    EXCEPTION = "exception"
    #: The tool itself reported a failure, and named no other kind.
    TOOL_ERROR = "tool_error"
    NOT_FOUND = "not_found"
    #: Several things fit where one was meant.
    AMBIGUOUS = "ambiguous"
    #: What it acts on is there, and cannot be used now: it is covered, frozen or out of reach.
    UNAVAILABLE = "unavailable"
    #: A login or a key is missing, or has expired.
    UNAUTHORIZED = "unauthorized"
    #: The server, the tab or the connection went away.
    DISCONNECTED = "disconnected"
    #: A sub-agent ended with no answer.
    AGENT = "agent"


class ToolError(Exception):
    """Raise it in a tool to say "nothing was changed, and tell the model this".

    Any other exception in a write leaves its effect unknown.

    Args:
        message: What the model is told.
        kind: A word for code that reads the result, such as `not_found`.
    """

    def __init__(self, message: str, *, kind: str = ErrorKind.TOOL_ERROR) -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(frozen=True)
class ToolResult:
    """The result of a call. Return one from a tool to say more than a bare value can.

    Args:
        value: What a program or a later plan step gets. It is turned into JSON.
        text: What the model reads, if that should differ from the value.
        images: PNG, JPEG, GIF or WebP files for the model.
        outcome: `error` reports a failure without raising; `empty`, a read that found nothing.
        effect: What the call changed: `none`, `done` or `unknown`. If a write does not say, it is
            `done`, or `unknown` with an error. It is always set on a result that a call gives.
        error_kind: With an error, a word for its kind.
        facts: Notes for readers of the trace. The model never sees them.
    """

    value: Json = None
    _: KW_ONLY
    text: str = ""
    images: tuple[bytes, ...] = ()
    outcome: Outcome = "ok"
    effect: Effect | None = None
    error_kind: str | None = None
    facts: JsonObject = field(default_factory=dict)


def failure(
    text: str, kind: str = ErrorKind.TOOL_ERROR, *, effect: Effect | None = None, **facts: Json
) -> ToolResult:
    return ToolResult(text=text, outcome="error", effect=effect, error_kind=str(kind), facts=facts)


def refusal(text: str, kind: str = ErrorKind.REFUSED, **facts: Json) -> ToolResult:
    """The result of a call that did not run."""
    return failure(text, kind, effect="none", refused=True, **facts)


def lacks_value(result: ToolResult) -> bool:
    """Whether it is of a write that was skipped, or whose value could not be kept."""
    return bool(result.facts.get("skipped") or result.facts.get("value_lost"))


def without_snapshot(result: ToolResult) -> str:
    """What a result says of its call, less the view of its environment that may follow."""
    return result.text[: result.facts.get("snapshot_at")].rstrip()


def kind_of_status(status: object, otherwise: str = ErrorKind.TOOL_ERROR) -> str:
    """The kind of error that an HTTP status stands for."""
    if status in (408, 504):
        return ErrorKind.TIMEOUT
    if status == 401:
        return ErrorKind.UNAUTHORIZED
    return ErrorKind.NOT_FOUND if status in (404, 410) else otherwise


def default_effect(outcome: Outcome, *, read_only: bool) -> Effect:
    if read_only:
        return "none"
    return "unknown" if outcome == "error" else "done"


def without_key(result: ToolResult, redactor: Redactor) -> ToolResult:
    """A tool that reads the environment or a settings file must not show the model a key."""
    parts = [result.value, result.text, result.facts]
    if (clean := redactor.redact(parts)) is parts:
        return result
    return replace(result, value=clean[0], text=clean[1], facts=clean[2])


def default_text(value: Json, outcome: Outcome) -> str:
    """What the model reads when a tool gave only a value."""
    if outcome == "empty":
        return "Nothing was found."
    if outcome == "ok" and (value is None or value == ""):
        return "Done."
    return as_text(value)


def settle(returned: object, *, read_only: bool) -> ToolResult:
    """Turn whatever a tool returned into a result with a JSON value, an outcome and text.

    Raises Unconvertible, and whatever a generator in it does.
    """
    if isinstance(returned, bytes) and image_type(returned):
        returned = ToolResult(images=(returned,))
    result = returned if isinstance(returned, ToolResult) else ToolResult(returned)
    images = tuple(result.images)
    if not all(isinstance(i, bytes) and image_type(i) for i in images):
        raise Unconvertible("images must be the bytes of PNG, JPEG, GIF or WebP files")
    if any(len(image) > MAX_IMAGE_BYTES for image in images):
        raise Unconvertible(f"an image is over the limit of {MAX_IMAGE_BYTES:,} bytes")
    if result.outcome not in ("ok", "empty", "error"):
        raise Unconvertible(f"an outcome is ok, empty or error, not {result.outcome!r}")
    if result.effect not in (None, *get_args(Effect)):
        raise Unconvertible(f"an effect is none, done or unknown, not {result.effect!r}")

    value, text = to_json(result.value), as_text(to_json(result.text or ""))
    outcome = result.outcome
    if outcome == "ok" and value is None and text:
        value = text
    if outcome != "error":
        nothing = outcome == "empty" or (is_blank(value) and not images)
        outcome = "empty" if read_only and nothing else "ok"
    if images and value is None:
        text = text or "The result is an image."
    try:
        text = text or default_text(value, outcome)
    except ValueError as error:  # a number with thousands of digits
        raise Unconvertible(str(error)) from None
    if len(text) > MAX_RESULT_CHARACTERS:
        raise Unconvertible(f"it is over the limit of {MAX_RESULT_CHARACTERS:,} characters")
    return replace(
        result,
        value=None if outcome == "error" else value,
        text=text,
        images=images,
        outcome=outcome,
        effect=result.effect or default_effect(outcome, read_only=read_only),
        error_kind=str(result.error_kind or ErrorKind.TOOL_ERROR) if outcome == "error" else None,
        facts=to_json(result.facts) if result.facts else {},
    )
