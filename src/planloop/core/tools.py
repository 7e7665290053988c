"""Tools: plain functions, described by their type hints and docstrings, and their arguments."""

import difflib
import functools
import inspect
import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar, overload

from pydantic import ValidationError

from planloop.core.results import ErrorKind, ToolResult, refusal
from planloop.core.signature import by_keyword, defaults_of, signature_of
from planloop.core.status import describe
from planloop.util.redaction import mask_credentials
from planloop.util.schemas import explain, problems_of, show_fields, show_noted
from planloop.util.threads import is_async
from planloop.util.values import Json, JsonObject, Unconvertible, as_text, shorten, to_json

DEFAULT_TIMEOUT = 120.0
#: With more than this, a model is given an index of its tools, and looks them up.
MANY_TOOLS = 100

# The widest form that OpenAI, Anthropic and Gemini all accept.
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_OPTIONS = "__planloop_tool__"
#: The attribute in which an agent's function keeps `Tool.require_ready`.
AGENT_MARK = "__planloop_agent__"
QUESTION_MARK = "__planloop_question__"

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True, kw_only=True)
class Tool:
    """A tool as strategies and models see it."""

    name: str
    description: str
    parameters: JsonObject
    read_only: bool
    returns: JsonObject | None = None
    timeout: float | None = DEFAULT_TIMEOUT
    #: Part of the runtime, not of the user's world: its calls are not counted.
    built_in: bool = False
    #: What a call does depends on where its environment stands, as with a click on "Next", so the
    #: same arguments again are not the same action.
    situated: bool = False
    #: Takes the keywords of `function`, and says what the call would act on without acting. An
    #: approval is given for that result's value, and lapses if the value changes. An error result
    #: means that the call cannot be made.
    propose: Callable[..., Awaitable[ToolResult]] | None = field(default=None, repr=False)
    needs_approval: bool = False
    #: It is never run: its result is the user's answer to its `question`.
    asks_user: bool = False
    #: Set if the tool is an agent. It raises if that agent cannot run, as for want of a key.
    require_ready: Callable[[], None] | None = field(default=None, repr=False)
    #: Validates JSON arguments and gives the keywords for `function`; raises ValidationError.
    validate: Callable[[JsonObject], dict[str, Any]] = field(repr=False)
    function: Callable[..., Any] = field(repr=False)
    is_async: bool = field(repr=False)
    context_parameter: str | None = field(default=None, repr=False)

    @property
    def composite(self) -> bool:
        """It acts only through its context, so running it over its recorded calls does nothing."""
        return bool(self.context_parameter and (self.built_in or self.require_ready))

    @property
    def signature(self) -> str:
        return f"{self.name}({show_fields(self.parameters)})"

    @functools.cached_property
    def listing(self) -> str:
        """Its entry in a prompt's list of tools."""
        returns = f" -> {show_noted(self.returns)}" if self.returns else ""
        notes = [" ".join(self.description.split())] + [
            f"{name}: {' '.join(schema['description'].split())}"
            for name, schema in self.parameters.get("properties", {}).items()
            if isinstance(schema, dict) and schema.get("description")
        ]
        return f"- {self.signature}{returns}: {' '.join(notes).strip()}".removesuffix(": ")

    @functools.cached_property
    def record(self) -> JsonObject:
        return {
            "name": self.name,
            "description": self.description,
            "parameters": self.parameters,
            "read_only": self.read_only,
        }

    def takes_text(self, parameter: str) -> bool:
        """Whether the parameter takes a string and no number."""
        schema = self.parameters.get("properties", {}).get(parameter)
        if not isinstance(schema, dict):
            return False
        kinds = [option.get("type") for option in schema.get("anyOf", [schema])]
        return "string" in kinds and "integer" not in kinds and "number" not in kinds

    def bind(self, args: JsonObject) -> dict[str, Any]:
        """Validate arguments. A whole number may stand for text, since that loses nothing."""
        return self.validate(
            {k: str(v) if type(v) is int and self.takes_text(k) else v for k, v in args.items()}
        )

    def as_bound(self, args: JsonObject, keywords: dict[str, Any]) -> Json:
        """The keywords as JSON, less any default that has no such form, like a connection."""
        fields = self.parameters.get("properties", {})
        hidden = {k for k, v in fields.items() if isinstance(v, dict) and "default" not in v}
        shown = {k: v for k, v in keywords.items() if k not in hidden or args.get(k) is not None}
        try:
            return to_json(shown)
        except Unconvertible:  # a validator has made an object of its own
            return args

    def same_as(self, args: JsonObject) -> Callable[[JsonObject], bool]:
        """Tells whether other arguments make this call, once defaults and types are applied."""
        bound = functools.cache(lambda: self.bind(args))

        def is_same(other: JsonObject) -> bool:
            try:
                return other == args or self.bind(other) == bound()
            except Exception:
                return False

        return is_same


@dataclass(frozen=True)
class _Options:
    name: str | None = None
    description: str | None = None
    read_only: bool = False
    timeout: float | None = None
    needs_approval: bool = False
    returns: Any = None


@overload
def tool(
    function: Callable[P, R],
    /,
    *,
    read_only: bool = False,
    needs_approval: bool = False,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
    returns: Any = None,
) -> Callable[P, R]: ...


@overload
def tool(
    *,
    read_only: bool = False,
    needs_approval: bool = False,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
    returns: Any = None,
) -> Callable[[Callable[P, R]], Callable[P, R]]: ...


def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    read_only: bool = False,
    needs_approval: bool = False,
    name: str | None = None,
    description: str | None = None,
    timeout: float | None = None,
    returns: Any = None,
) -> Callable[..., Any]:
    """Set a tool's options. The function can still be called as before.

    Args:
        read_only: It changes nothing, so it may run beside other reads, and run again.
        needs_approval: Each call must be approved: by the agent's `approve`, else at the terminal,
            else by resuming the run, which pauses.
        name: The name that the model uses; by default the function's.
        description: What the model is told about it; by default the docstring.
        timeout: Seconds to wait for it. The default is 120, or no limit if it is async and takes
            the Context; `math.inf` lifts it.
        returns: The type of its value, where the return hint cannot say, as with `ToolResult`.
    """
    if timeout is not None and not timeout > 0:
        raise ValueError(f"A tool's timeout must be more than 0 seconds, not {timeout!r}.")

    def mark(target: Callable[..., Any]) -> Callable[..., Any]:
        if isinstance(target, staticmethod):
            return staticmethod(mark(target.__func__))

        # A wrapper, so that one function can be made into two tools with different options.
        def plain(*args: Any, **kwargs: Any) -> Any:
            return target(*args, **kwargs)

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            return await target(*args, **kwargs)

        wrapper = functools.wraps(target)(awaiting if is_async(target) else plain)
        options = _Options(name, description, read_only, timeout, needs_approval, returns)
        setattr(wrapper, _OPTIONS, options)
        return wrapper

    return mark if function is None else mark(function)


def is_marked(candidate: object) -> bool:
    """Whether `@tool` was applied to it."""
    return inspect.isroutine(candidate) and hasattr(candidate, _OPTIONS)


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(
            f"{name!r} cannot be a tool's name: use up to 64 ASCII letters, digits, _ or -, "
            "starting with a letter. Set one with tool(function, name=...)."
        )
    return name


def make_tool(function: Callable[..., Any] | Tool) -> Tool:
    """Describe a function as a tool. Raises TypeError or ValueError if it cannot be one."""
    if isinstance(function, Tool):
        return function
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"A tool is a function or an instance of a toolset, not {function!r}.")
    source = _definition(function)
    options = getattr(function, _OPTIONS, None) or getattr(
        getattr(function, "func", None), _OPTIONS, _Options()
    )
    own_name = type(source.__self__).__name__ if source.__name__ == "__call__" else source.__name__
    name = check_name(options.name or own_name)
    parameters, returns = _parameters(function, source)
    signature = signature_of(name, source, parameters, options.returns or returns)
    injected = signature.context_parameter
    defaults = defaults_of([p for p in parameters if p.name != injected])
    return Tool(
        name=name,
        description=(options.description or signature.summary).strip(),
        parameters=signature.schema(defaults),
        returns=signature.returns,
        read_only=options.read_only,
        timeout=options.timeout or (None if injected and is_async(function) else DEFAULT_TIMEOUT),
        needs_approval=options.needs_approval,
        asks_user=hasattr(function, QUESTION_MARK),
        require_ready=getattr(source, AGENT_MARK, None),
        validate=functools.partial(signature.validate, defaults),
        function=by_keyword(function, parameters),
        is_async=is_async(function),
        context_parameter=injected,
    )


def _definition(function: Callable[..., Any]) -> Any:
    """The function that holds the name, hints and docstring, under any wrappers."""
    inner = inspect.unwrap(function)
    if isinstance(inner, functools.partial):
        return _definition(inner.func)
    return inner if hasattr(inner, "__name__") else inner.__call__


def _parameters(function: Callable[..., Any], source: Any) -> tuple[list[inspect.Parameter], Any]:
    """The parameters that a call can give, and the return hint."""
    # What a partial has fixed is the user's choice: the model may not see or override it.
    inner = inspect.unwrap(function)
    fixed = inner.keywords if isinstance(inner, functools.partial) else {}
    # A wrapper's `__signature__` may have other hints than the function that it stands for.
    hints = getattr(source, "__annotations__", {})
    signature = inspect.signature(function)
    parameters = [
        p
        if hints.get(p.name, p.annotation) is p.annotation
        else p.replace(annotation=hints[p.name])
        for p in signature.parameters.values()
        if p.name not in fixed
    ]
    return parameters, hints.get("return")


class Refusal(Exception):
    """A call that must not run. The text is for the model."""

    def __init__(self, text: str, kind: ErrorKind = ErrorKind.REFUSED) -> None:
        super().__init__(text)
        self.result = refusal(text, kind)


def no_such_tool(name: str, known: Collection[str]) -> str:
    text = f"There is no tool {shorten(name, 80)!r}."
    if close := difflib.get_close_matches(name[:80], known, n=1):
        text += f" Did you mean {close[0]}?"
    if len(known) > MANY_TOOLS:
        return text
    return f"{text} The tools are: {', '.join(known)}." if known else f"{text} There are no tools."


def bad_arguments(tool: Tool, problem: str) -> str:
    return f"Bad arguments for {tool.signature}: {problem}."


def _misfit(tool: Tool, problem: str) -> Refusal:
    return Refusal(bad_arguments(tool, problem), ErrorKind.BAD_ARGUMENTS)


def bind(tool: Tool, args: Json) -> dict[str, Any]:
    """The keywords to call the tool with. Raises Refusal."""
    if not isinstance(args, dict):
        problem = f"they must be one JSON object (got {shorten(as_text(args), 80)})"
        raise _misfit(tool, problem)
    try:
        return tool.bind(args)
    except ValidationError as error:
        raise _misfit(tool, explain(problems_of(error))) from None
    except Exception as error:  # raised by a validator of the user's own
        raise _misfit(tool, mask_credentials(describe(error))) from None
