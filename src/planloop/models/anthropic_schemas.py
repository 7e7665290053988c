"""Fits a JSON Schema to the part of that standard which Anthropic's structured output takes."""

from planloop.util.schemas import tidy
from planloop.util.values import Json, JsonObject, dump

_KEPT = ("type", "enum", "const", "required", "description")
# Without these a schema would mean something else, not just allow more.
_UNFIT = {"prefixItems", "patternProperties"}


class _Unfit(Exception):
    pass


def strict_schema(schema: JsonObject) -> JsonObject | None:
    """The schema with its objects closed, or None if that would rule out replies that it allows."""
    try:
        return _strict(tidy(schema))
    except _Unfit:
        return None


def _strict(node: Json) -> JsonObject:
    if not isinstance(node, dict) or node.keys() & _UNFIT:
        raise _Unfit
    rest = dict(node)
    fitted = {name: rest.pop(name) for name in _KEPT if name in rest}
    for name, known_as in (("anyOf", "anyOf"), ("oneOf", "anyOf"), ("allOf", "allOf")):
        if name in rest:
            fitted[known_as] = [_strict(option) for option in rest.pop(name)]
    if not fitted.keys() - {"description", "required"}:
        raise _Unfit
    kind = fitted.get("type")
    kinds = kind if isinstance(kind, list) else [kind]
    if "object" in kinds:
        if rest.pop("additionalProperties", "properties" not in rest) is not False:
            raise _Unfit
        fields = {name: _strict(field) for name, field in rest.pop("properties", {}).items()}
        fitted |= {"properties": fields, "additionalProperties": False}
    if "array" in kinds:
        fitted["items"] = _strict(rest.pop("items", None))
    if rest:  # bounds and formats are refused, but the model can still read them
        fitted["description"] = f"{fitted.get('description', '')} {dump(rest)}".strip()
    return fitted
