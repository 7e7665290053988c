"""Lets a replay judge arguments as a toolset's tool did, without the tool.

Plans are checked before they run, and a tool's complaints are put to the model word for word.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NoReturn

from pydantic import ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError

from planloop.core.tools import Tool
from planloop.trace.events import ArgumentsChecked
from planloop.util.schemas import problems_of
from planloop.util.values import JsonObject, digest, to_json


def noting_checks(tool: Tool, note: Callable[[ArgumentsChecked], None]) -> Tool:
    """The tool, reporting each set of arguments that it refuses or converts, once."""
    seen: set[str] = set()

    def report(args: JsonObject, **found: Any) -> None:
        if (hashed := digest([tool.name, args])) not in seen:
            seen.add(hashed)
            note(ArgumentsChecked(hash=hashed, tool=tool.name, **found))

    def validate(args: JsonObject) -> dict[str, Any]:
        try:
            keywords = tool.validate(args)
        except ValidationError as error:
            fields = ("type", "loc", "msg", "input")
            problems = [{k: v for k, v in p.items() if k in fields} for p in problems_of(error)]
            report(args, problems=to_json(problems))
            raise
        except Exception:
            report(args)
            raise
        bound = _fingerprint(tool.parameters, to_json(keywords))
        if bound != _fingerprint(tool.parameters, args):
            report(args, bound=bound)
        return keywords

    return replace(tool, validate=validate)


def stand_in(record: JsonObject, checks: Mapping[str, ArgumentsChecked]) -> Tool:
    """A recorded tool, as far as prompts and strategies can tell. It cannot be run."""

    def validate(args: JsonObject) -> dict[str, Any]:
        check = checks.get(digest([record["name"], args]))
        if check is None:
            return {"fingerprint": _fingerprint(record["parameters"], args)}
        if check.bound:
            return {"fingerprint": check.bound}
        if not check.problems:
            raise ValueError("the tool's own validator refused them")
        raise ValidationError.from_exception_data("Arguments", list(map(_detail, check.problems)))

    def function(**_: Any) -> NoReturn:
        raise RuntimeError("a replay runs no tool")

    fields = ("name", "description", "parameters", "read_only", "returns", "situated")
    known = {name: record[name] for name in fields}
    return Tool(**known, validate=validate, function=function, is_async=False)


def _fingerprint(parameters: JsonObject, args: JsonObject) -> str:
    defaults = {
        name: schema.get("default")
        for name, schema in parameters.get("properties", {}).items()
        if isinstance(schema, dict)
    }
    return digest(defaults | args)


def _detail(problem: JsonObject) -> InitErrorDetails:
    kind = PydanticCustomError(problem["type"], problem["msg"])
    return {"type": kind, "loc": tuple(problem["loc"]), "input": problem["input"]}
