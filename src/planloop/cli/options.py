"""The options of every command that runs an agent."""

import json
from typing import Annotated, TypeAlias

import typer

from planloop.agent.setup import SetupError
from planloop.models import Model
from planloop.util.values import JsonObject

_MODEL, _LIMITS, _CHECK = "Model", "Limits", "Check"

RunName: TypeAlias = Annotated[
    str, typer.Argument(help="A run's id, the start or end of one, a trace file, or `last`.")
]
ModelName: TypeAlias = Annotated[
    str,
    typer.Option(
        "--model",
        envvar="PLANLOOP_MODEL",
        help="Such as local, openai:NAME, anthropic:NAME, chat:NAME@BASE_URL or human.",
        rich_help_panel=_MODEL,
    ),
]
Params: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(
        "--param",
        metavar="KEY=VALUE",
        help="Sent with each request. VALUE is JSON, or else text.",
        rich_help_panel=_MODEL,
    ),
]
PriceText: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--price",
        metavar="IN,OUT",
        help="Dollars for a million input and output tokens; a third figure is for cached input.",
        rich_help_panel=_MODEL,
    ),
]
Small: TypeAlias = Annotated[
    bool | None,
    typer.Option(
        "--small/--not-small",
        help="Worked examples and constrained replies. By default, only for local.",
        rich_help_panel=_MODEL,
        show_default=False,
    ),
]
ContextTokens: TypeAlias = Annotated[
    int | None,
    typer.Option(
        "--context-tokens", help="The size of the model's context window.", rich_help_panel=_MODEL
    ),
]
StrategyName: TypeAlias = Annotated[
    str,
    typer.Option(
        "--strategy",
        help="auto, react, rewoo, plan-execute, a baseline such as cot-sc, or FILE.py:NAME.",
        rich_help_panel=_MODEL,
    ),
]
ProtocolName: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--protocol",
        help="native, text, json or xml. By default, the one that suits the model.",
        rich_help_panel=_MODEL,
    ),
]
Instructions: TypeAlias = Annotated[
    str, typer.Option("--instructions", help="Added to the system prompt.", rich_help_panel=_MODEL)
]
LlmCalls: TypeAlias = Annotated[
    int, typer.Option("--llm-calls", help="Model calls.", rich_help_panel=_LIMITS)
]
ToolCalls: TypeAlias = Annotated[
    int, typer.Option("--tool-calls", help="Tool calls.", rich_help_panel=_LIMITS)
]
Tokens: TypeAlias = Annotated[
    int | None,
    typer.Option("--tokens", help="Tokens, in and out.", rich_help_panel=_LIMITS),
]
Usd: TypeAlias = Annotated[
    float | None, typer.Option("--usd", help="Dollars.", rich_help_panel=_LIMITS)
]
Seconds: TypeAlias = Annotated[
    float | None, typer.Option("--seconds", help="Seconds.", rich_help_panel=_LIMITS)
]
PlanTokens: TypeAlias = Annotated[
    int | None,
    typer.Option(
        "--plan-tokens", help="Output tokens for one program or plan.", rich_help_panel=_LIMITS
    ),
]
ReadingWindow: TypeAlias = Annotated[
    int,
    typer.Option(
        "--reading-window",
        help="Characters of one result that the model sees at a time.",
        rich_help_panel=_LIMITS,
    ),
]
ApproveWrites: TypeAlias = Annotated[
    bool,
    typer.Option(
        "--approve-writes",
        help="Ask before each call that changes something. With no terminal, pause.",
        rich_help_panel=_LIMITS,
    ),
]
CheckName: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--check",
        metavar="FILE.py:FUNCTION",
        help="A function of the run that gives the verdict.",
        rich_help_panel=_CHECK,
    ),
]
CheckTimeout: TypeAlias = Annotated[
    float,
    typer.Option(
        "--check-timeout",
        help="Seconds for which to keep trying a check that has not passed.",
        rich_help_panel=_CHECK,
    ),
]


def read_model(
    name: str,
    params: list[str] | None,
    price: str | None,
    small: bool | None,
    context_tokens: int | None,
) -> Model:
    return Model(
        name,
        params=read_params(params),
        price=read_price(price),
        small=small,
        context_tokens=context_tokens,
    )


def read_params(given: list[str] | None) -> JsonObject:
    params: JsonObject = {}
    for pair in given or ():
        key, equals, value = pair.partition("=")
        if not key or not equals:
            raise SetupError(f"--param takes KEY=VALUE, not {pair!r}.")
        try:
            params[key] = json.loads(value, parse_constant=str)
        except ValueError:
            params[key] = value
    return params


def read_price(given: str | None) -> list[float] | None:
    try:
        return None if given is None else [float(rate) for rate in given.split(",")]
    except ValueError:
        raise SetupError(f"--price takes IN,OUT such as 0.8,4, not {given!r}.") from None
