"""The options of every command that runs an agent: its model, its limits and its check."""

import json
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from planloop.agent.setup import SetupError
from planloop.agent.spec import RunSpec
from planloop.cli.options.groups import Many, option
from planloop.core.budget import Budget
from planloop.core.window import DEFAULT_READING_WINDOW
from planloop.util.values import JsonObject

_model, _limit, _check = (partial(option, panel) for panel in ("Model", "Limits", "Check"))

PriceText: TypeAlias = Annotated[
    str | None,
    _model(
        "Dollars for a million input and output tokens; a third figure is for cached input.",
        metavar="IN,OUT",
    ),
]
Headers: TypeAlias = Annotated[
    Many, _model("Sent with each request, and never recorded.", metavar="NAME:VALUE")
]
CheckName: TypeAlias = Annotated[
    str | None, _check("A function of the run that gives the verdict.", metavar="FILE.py:FUNCTION")
]


@dataclass(frozen=True)
class AgentOptions:
    model: Annotated[
        str,
        _model(
            "Such as local, openai:NAME, anthropic:NAME, chat:NAME@BASE_URL or human.",
            envvar="PLANLOOP_MODEL",
        ),
    ] = "local"
    param: Annotated[
        Many, _model("Sent with each request. VALUE is JSON, or else text.", metavar="KEY=VALUE")
    ] = None
    header: Headers = None
    price: PriceText = None
    fallback: Annotated[Many, _model("A model to take over in an outage.", metavar="MODEL")] = None
    ask_model: Annotated[
        str | None, _model("A cheaper model for a program's ask.", metavar="MODEL")
    ] = None
    small: Annotated[
        bool | None,
        _model(
            "Worked examples and constrained replies. By default, only for local.",
            "--small/--not-small",
            show_default=False,
        ),
    ] = None
    context_tokens: Annotated[int | None, _model("The size of the model's context window.")] = None
    strategy: Annotated[
        str, _model("auto, react, rewoo, plan-execute, a baseline such as cot-sc, or FILE.py:NAME.")
    ] = "auto"
    protocol: Annotated[
        str | None, _model("native, text, json or xml. By default, the one that suits the model.")
    ] = None
    instructions: Annotated[str, _model("Added to the system prompt.")] = ""

    llm_calls: Annotated[int | None, _limit("Model calls.")] = Budget.llm_calls
    tool_calls: Annotated[int | None, _limit("Tool calls.")] = Budget.tool_calls
    tokens: Annotated[int | None, _limit("Tokens, in and out.")] = None
    usd: Annotated[float | None, _limit("Dollars.")] = None
    seconds: Annotated[float | None, _limit("Seconds.")] = None
    plan_tokens: Annotated[int | None, _limit("Output tokens for one program or plan.")] = None
    reading_window: Annotated[
        int, _limit("Characters of one result that the model sees at a time.")
    ] = DEFAULT_READING_WINDOW
    approve_writes: Annotated[
        bool,
        _limit(
            "Ask before each call that changes something. With no terminal, pause.",
            "--approve-writes",
        ),
    ] = False

    check: CheckName = None
    check_timeout: Annotated[
        float, _check("Seconds for which to keep trying a check that has not passed.")
    ] = 0

    def spec(self, kind: str, budget: Budget | None = None, **more: Any) -> RunSpec:
        """`budget` has the limits for which there is no value here, and `more` the spec's rest."""
        own = {f.name: getattr(self, f.name) for f in fields(RunSpec) if hasattr(self, f.name)}
        own |= {"params": read_params(self.param), "price": read_price(self.price)}
        own["headers"] = read_headers(self.header)
        budget = with_limits(budget or Budget(), self)
        return RunSpec(kind=kind, folder=str(Path.cwd()), budget=budget, **own | more)


def with_limits(budget: Budget, options: object) -> Budget:
    """The budget, with each limit that has a value in a group of options."""
    limits = {field.name: getattr(options, field.name, None) for field in fields(Budget)}
    return replace(budget, **{name: limit for name, limit in limits.items() if limit is not None})


def read_params(given: Many, flag: str = "--param") -> JsonObject:
    params: JsonObject = {}
    for pair in given or ():
        key, equals, value = pair.partition("=")
        if not key or not equals:
            raise SetupError(f"{flag} takes KEY=VALUE, not {pair!r}.")
        try:
            params[key] = json.loads(value, parse_constant=str)
        except ValueError:
            params[key] = value
    return params


def read_headers(given: Many) -> dict[str, str] | None:
    pairs = [line.partition(":") for line in given or ()]
    if not all(colon for _, colon, _ in pairs):
        raise SetupError("--header takes NAME:VALUE.")
    return {name.strip(): value.strip() for name, _, value in pairs} or None


def read_price(given: str | None) -> list[float] | None:
    try:
        return None if given is None else [float(rate) for rate in given.split(",")]
    except ValueError:
        raise SetupError(f"--price takes IN,OUT such as 0.8,4, not {given!r}.") from None
