"""Lets a command take a dataclass of options as one parameter."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Collection
from enum import StrEnum
from typing import Annotated, Any, TypeAlias, get_args, get_origin

import typer

from planloop.util.values import JsonObject


def option(panel: str | None, help: str, *flags: str, **more: Any) -> Any:
    """Without `flags`, the option is named after its field."""
    return typer.Option(*flags, help=help, rich_help_panel=panel, **more)


def argument(help: str, **more: Any) -> Any:
    return typer.Argument(help=help, show_default=False, **more)


RunName: TypeAlias = Annotated[
    str, argument("A run's id, the start or end of one, a trace file, or `last`.")
]
StoreAddress: TypeAlias = Annotated[
    str | None,
    option(
        None,
        "A folder of traces, or a postgresql:// address.",
        "--store",
        metavar="ADDRESS",
        envvar="PLANLOOP_STORE",
    ),
]
JsonFlag: TypeAlias = Annotated[bool, option(None, "Print the result as JSON.", "--json")]
Many: TypeAlias = list[str] | None


class Unknown(StrEnum):
    RETRY = "retry"
    SKIP = "skip"


class Variant:
    """In `Annotated[Group, Variant(...)]`, how one command's use of a group differs.

    Args:
        without: The fields that the command does not offer.
        only: The only fields that it offers.
        defaults: Its own defaults.
    """

    def __init__(
        self, *, without: Collection[str] = (), only: Collection[str] = (), **defaults: Any
    ) -> None:
        self.without, self.only, self.defaults = without, only, defaults

    def parameters(self, group: Any) -> list[inspect.Parameter]:
        return [
            inspect.Parameter(
                field.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=self.defaults.get(field.name, field.default),
                annotation=field.type,
            )
            for field in dataclasses.fields(group)
            if field.name not in self.without and (not self.only or field.name in self.only)
        ]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: with a parameter for each field of each of its groups."""
    flat: list[inspect.Parameter] = []
    groups: dict[str, tuple[Any, list[str]]] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        hint = parameter.annotation
        kind, variant = get_args(hint) if get_origin(hint) is Annotated else (hint, Variant())
        if dataclasses.is_dataclass(kind):
            members = variant.parameters(kind)
            groups[name] = kind, [member.name for member in members]
            flat += members
        else:
            flat.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))

    @functools.wraps(command)
    def gather(**values: Any) -> None:
        made = {
            name: kind(**{field: values.pop(field) for field in fields})
            for name, (kind, fields) in groups.items()
        }
        command(**values, **made)

    gather.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gather


def given(values: JsonObject) -> JsonObject:
    """Without the options that have no value, and the switches that are off."""
    return {k: v for k, v in values.items() if v is not None and v is not False and v != []}
