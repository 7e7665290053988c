"""The tools in the prompt. It is sent with every request, so nothing in it is said twice."""

import re
from collections.abc import Iterable

from planloop.core.tools import Tool
from planloop.strategies.program.functions import Functions, identifier
from planloop.util.schemas import show_type
from planloop.util.values import Json, JsonObject

# A word of JSON's in a type: not inside a string, nor in a field's description.
_JSON_WORD = re.compile(r'"(?:[^"\\]|\\.)*"|\([^()]*\)|\b(null|true|false|number|object)\b(?!\??:)')
_IN_PYTHON = {"null": "None", "true": "True", "false": "False", "number": "float", "object": "dict"}


def list_tools(tools: Iterable[Tool], functions: Functions) -> str:
    """One line for each. A note that a parameter had before is not given again."""
    lines, last_notes = [], dict[str, str]()
    for tool in tools:
        fields = {identifier(name): name for name in tool.parameters.get("properties", {})}
        shown = ", ".join(_parameter(name, own, tool.parameters) for name, own in fields.items())
        returns = f" -> {_type(tool.returns)}" if tool.returns else ""
        notes, repeated = [_one_line(tool.description)], []
        for name, own in fields.items():
            note = _one_line(_schema(tool.parameters, own).get("description", ""))
            if note and last_notes.get(name) == note:
                repeated.append(name)
            elif note:
                notes.append(f"{name}: {note}")
                last_notes[name] = note
        notes += [f"{', '.join(repeated)}: as above"] if repeated else []
        mark = "" if tool.read_only else "[write] "
        text = " ".join(filter(None, notes))
        lines.append(
            f"{mark}{functions.name_of(tool.name)}({shown}){returns} # {text}".rstrip("# ")
        )
    return "\n".join(lines)


def _parameter(name: str, own_name: str, parameters: JsonObject) -> str:
    schema = _schema(parameters, own_name)
    if own_name in parameters.get("required", ()):
        return f"{name}: {_type(schema)}"
    if schema.get("default") is None:
        return f"{name}?: {_type(schema).removesuffix(' | None')}"
    return f"{name}: {_type(schema)} = {schema['default']!r}"


def _schema(parameters: JsonObject, name: str) -> JsonObject:
    schema = parameters["properties"][name]
    return schema if isinstance(schema, dict) else {}


def _type(schema: Json) -> str:
    return _JSON_WORD.sub(lambda found: _IN_PYTHON.get(found[1], found[0]), show_type(schema))


def _one_line(text: str) -> str:
    return " ".join(text.split())
