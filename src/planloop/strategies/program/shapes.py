"""The shape of a value, for the model to see where a tool does not state its return type."""

from planloop.util.values import Json, JsonObject, shorten

_SAMPLED, _MOST_FIELDS, _MAX_DEPTH = 200, 40, 4


def states_shape(returns: JsonObject | None) -> bool:
    """False for none, and for the likes of `dict` and `list[dict]`."""
    if returns and returns.get("type") == "array" and "prefixItems" not in returns:
        return states_shape(returns.get("items"))
    if returns and returns.get("type") == "object":
        values = returns.get("additionalProperties")
        return "properties" in returns or (isinstance(values, dict) and states_shape(values))
    return bool(returns)


def shape_of(value: Json) -> str:
    size = f" ({len(value):,} items)" if isinstance(value, list) else ""
    return shorten(_shape([value], 0), 1500) + size


def _shape(values: list[Json], depth: int) -> str:
    """One type that fits them all."""
    values = values[:: max(len(values) // _SAMPLED, 1)]
    kinds = {type(value): type(value).__name__.removesuffix("Type") for value in values}
    if depth < _MAX_DEPTH:
        if items := [item for one in values if isinstance(one, list) for item in one]:
            kinds[list] = f"list[{_shape(items, depth + 1)}]"
        if records := [one for one in values if isinstance(one, dict) and one]:
            kinds[dict] = _fields(records, depth + 1)
    return " | ".join(kinds.values())


def _fields(records: list[JsonObject], depth: int) -> str:
    fields: dict[str, list[Json]] = {}
    for record in records:
        for name, value in record.items():
            fields.setdefault(name, []).append(value)
    if len(fields) > _MOST_FIELDS:  # its keys are data, such as ids
        return f"dict[str, {_shape([one[0] for one in fields.values()], depth)}]"
    shown = (
        f"{name}{'?' * (len(values) < len(records))}: {_shape(values, depth)}"
        for name, values in fields.items()
    )
    return f"{{{', '.join(shown)}}}"
