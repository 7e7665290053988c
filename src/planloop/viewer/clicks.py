"""The clicks that a step draws on a screenshot."""

from planloop.util.values import Json, JsonObject
from planloop.viewer.summary import figure


def click_in(facts: JsonObject) -> JsonObject | None:
    """A result's click, if it can be drawn. Any tool may have a fact of that name."""
    click = facts.get("click")
    if not isinstance(click, dict) or not isinstance(click.get("image"), str):
        return None
    point, size = _numbers(click.get("point"), 2), _numbers(click.get("size"), 2)
    if not (point and size and min(size) > 0):
        return None
    kind = "missed" if click.get("missed") else "control" if click.get("on_control") else "other"
    box = _numbers(click.get("box"), 4)
    return {"image": click["image"], "point": point, "size": size, "box": box, "kind": kind}


def click_facts(facts: JsonObject) -> JsonObject:
    """The facts, with a click's entry spread out as facts of their own."""
    click = facts.get("click")
    if not isinstance(click, dict) or not _numbers(click.get("point"), 2):
        return facts
    shown = {k.replace("_", " "): v for k, v in click.items() if k not in ("image", "size", "box")}
    return shown | {name: value for name, value in facts.items() if name != "click"}


def _numbers(given: Json, count: int) -> list[float] | None:
    fits = isinstance(given, list) and len(given) == count
    usable = fits and all(type(one) in (int, float) and figure(one) is not None for one in given)
    return given if usable else None
