"""What a tool's schema says of its result."""

from planloop.core.tools import Tool
from planloop.util.values import Json


def gives_prose(tool: Tool) -> bool:
    """Whether its result has to be read: running text, a view, or a value of no known type."""
    return tool.read_only and (tool.situated or not tool.returns or _holds_prose(tool.returns))


def _holds_prose(schema: Json) -> bool:
    if not isinstance(schema, dict):
        return False
    inner = [schema.get("items"), *schema.get("anyOf", ()), *schema.get("properties", {}).values()]
    return "contentMediaType" in schema or any(map(_holds_prose, inner))
