"""Describes a clone's functions as tools, with the shapes that they really return."""

import ast
import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from planloop.bench.published.workbench.office import TABLES, Office
from planloop.core.tools import Tool, make_tool
from planloop.util.values import Json, JsonObject

_TEXT: JsonObject = {"type": "string"}
_FIELD: JsonObject = {"type": "object", "additionalProperties": _TEXT}


def _by_date(kind: str) -> JsonObject:
    return {
        "type": "object",
        "propertyNames": {"type": "string", "format": "date"},
        "additionalProperties": {"type": kind},
        "description": "by date",
    }


# Several of the docstrings state another shape than the code returns, so they cannot be the source.
_RETURNS: dict[str, JsonObject] = {
    "analytics.total_visits_count": _by_date("integer"),
    "analytics.engaged_users_count": _by_date("integer"),
    "analytics.traffic_source_count": _by_date("integer"),
    "analytics.get_average_session_duration": _by_date("number"),
    "calendar.get_event_information_by_id": {"anyOf": [_FIELD, _TEXT]},
    "email.get_email_information_by_id": {"anyOf": [_FIELD, _TEXT]},
    "project_management.get_task_information_by_id": {"anyOf": [_FIELD, _TEXT]},
}
#: The reads that return rows, and the table that they are from.
_ROWS_OF = {
    "analytics.get_visitor_information_by_id": "ANALYTICS_DATA",
    "calendar.search_events": TABLES["calendar"],
    "email.search_emails": TABLES["email"],
    "project_management.search_tasks": TABLES["project_management"],
    "customer_relationship_manager.search_customers": TABLES["customer_relationship_manager"],
}
_DIRECTORY = "company_directory.find_email_address"


def describe_tools(office: Office) -> dict[str, Tool]:
    """By WorkBench's name for each. They cannot be called until `tools_of` gives them an office."""
    return {
        name: replace(
            make_tool(_typed(name, function)),
            read_only=name not in office.writes,
            returns=_returns(name, office),
        )
        for name, function in sorted(office.functions.items())
    }


def tools_of(office: Office, described: dict[str, Tool]) -> list[Tool]:
    def call(name: str, /, **args: Json) -> Any:
        return _without_nan(office.call(name, **args))

    return [replace(tool, function=partial(call, name)) for name, tool in described.items()]


def _typed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Every parameter is text: the docstrings say so, and WorkBench grades each as text."""

    def typed() -> None: ...

    signature = inspect.signature(function)
    typed.__name__, typed.__signature__ = name.replace(".", "_"), signature  # type: ignore[attr-defined]
    typed.__annotations__ = {
        p.name: str | None if p.default is None else str for p in signature.parameters.values()
    }
    # Its braces are doubled for LangChain's templates.
    typed.__doc__ = (function.__doc__ or "").replace("{{", "{").replace("}}", "}")
    return typed


def _returns(name: str, office: Office) -> JsonObject | None:
    if name in office.writes:
        return _TEXT
    if name == _DIRECTORY:
        item = _TEXT
    elif name in _ROWS_OF:
        table = office.table(name.partition(".")[0], _ROWS_OF[name])
        columns = {column: _column(table[column]) for column in table.columns}
        item = {"type": "object", "properties": columns, "required": list(columns)}
    else:
        return _RETURNS.get(name)
    # The messages tell a model whether finding nothing gives text or an empty list.
    messages = [{"type": "string", "const": text} for text in _messages(office.functions[name])]
    return {"anyOf": [{"type": "array", "items": item}, *messages]}


def _column(values: Any) -> JsonObject:
    if values.dtype == bool:
        return {"type": "boolean"}
    return {"anyOf": [_TEXT, {"type": "null"}]} if values.isna().any() else _TEXT


def _messages(function: Callable[..., Any]) -> list[str]:
    nodes = ast.walk(ast.parse(inspect.getsource(function)))
    returned = (node.value for node in nodes if isinstance(node, ast.Return))
    return [v.value for v in returned if isinstance(v, ast.Constant) and isinstance(v.value, str)]


def _without_nan(value: Any) -> Any:
    """An empty cell is NaN, which JSON lacks."""
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value
