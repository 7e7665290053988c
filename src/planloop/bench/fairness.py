"""Finds the limits that differ between arms."""

from collections.abc import Mapping

from planloop.util.values import JsonObject


def inequalities(terms: Mapping[str, JsonObject]) -> list[str]:
    """A phrase for each term that is not the same in every arm, given the terms by arm."""
    found = []
    for name in dict.fromkeys(name for own in terms.values() for name in own):
        holders: dict[str, list[str]] = {}
        for arm, own in terms.items():
            holders.setdefault(_shown(own.get(name)), []).append(arm)
        if len(holders) > 1:
            each = (f"{value} for {', '.join(arms)}" for value, arms in holders.items())
            found.append(f"{name} is {' but '.join(each)}")
    return found


def _shown(value: object) -> str:
    if isinstance(value, int | float):
        return f"{int(value) if value % 1 == 0 else value:,}"
    return "not set" if value is None else str(value)
