"""Reads a file of arms."""

import re
from dataclasses import fields
from pathlib import Path

from planloop.bench.arms import Arm, names_code
from planloop.bench.suites.records import Record, misspelt, read_records, shown
from planloop.core.budget import Budget
from planloop.strategies import strategy_named
from planloop.util.records import heading_key
from planloop.util.values import Json, JsonObject, as_text

LIMITS = tuple(field.name for field in fields(Budget))
_NAMES = (*(field.name for field in fields(Arm)), *LIMITS)
_NUMBERS = (*LIMITS, "reading_window", "seed", "context_tokens")
_NAME_OF = {heading_key(name): name for name in _NAMES} | {"parameters": "params"}
_KINDS: dict[str, tuple[type, str]] = {
    **dict.fromkeys(("model", "strategy", "protocol", "instructions", "grounder"), (str, "text")),
    **dict.fromkeys(("reading_window", "seed", "context_tokens"), (int, "a whole number")),
    **dict.fromkeys(("params", "prompts"), (dict, "a mapping")),
    "examples": (list, "a list"),
    "small": (bool, "true or false"),
}


def make_arm(name: str, *layers: JsonObject) -> Arm:
    """Later layers win. Each holds `Arm`'s fields, with a budget's limits among them."""
    settings: JsonObject = {}
    for layer in layers:
        params = {**(settings.get("params") or {}), **(layer.get("params") or {})}
        settings |= layer | {"params": params or None}
    budget = Budget(**{limit: settings.pop(limit) for limit in LIMITS if limit in settings})
    return Arm(name, budget=budget, **settings)


def read_arms(file: Path, weak: JsonObject, strong: JsonObject) -> tuple[list[Arm], str | None]:
    """The arms and the baseline. Raises ValueError.

    An arm's own setting wins, then `strong`, then the file's for every arm, then `weak`.
    """
    top, records = _split(file, read_records(file, _NAMES, numbers_as_text=False))
    baseline, place, arms = top.pop("baseline", None), "line 1", []
    try:
        shared = _settings(top, file)
        for number, (name, record) in enumerate(records, 1):
            place = record.place if isinstance(record, Record) else f"arm {number}"
            own = _settings(record or {}, file)
            name = own.pop("name", name)
            if name is None:
                raise ValueError("the arm has no name.")
            arms.append(
                make_arm(as_text(name), weak, _implied_by(as_text(name)), shared, strong, own)
            )
    except (ValueError, TypeError) as error:
        raise ValueError(f"{file}, {place}: {error}") from None
    return arms, None if baseline is None else as_text(baseline)


def _implied_by(name: str) -> JsonObject:
    """An arm that is named for a strategy, and is given none, means that one."""
    try:
        strategy_named(name)
    except ValueError:
        return {}
    return {"strategy": name}


def _split(file: Path, content: Json) -> tuple[JsonObject, list[tuple[str | None, Json]]]:
    if isinstance(content, list) and len(content) == 1 and isinstance(content[0], dict):
        content = content if "name" in map(heading_key, content[0]) else content[0]
    top: JsonObject = {}
    if isinstance(content, dict) and "arms" in (
        lowered := {k.lower(): content[k] for k in content}
    ):
        top, content = lowered, lowered.pop("arms")
    if not content or not isinstance(content, list | dict):
        raise ValueError(f"{file}, line 1: there are no arms. List them by name under `arms`.")
    return top, list(content.items()) if isinstance(content, dict) else [(None, r) for r in content]


def _settings(record: Json, file: Path) -> JsonObject:
    if not isinstance(record, dict):
        raise ValueError(f"an arm is a mapping of its settings, not {shown(record)}.")
    settings: JsonObject = {}
    for given, value in record.items():
        name = _known(given, _NAMES)
        if value == "":  # a table's empty cell
            continue
        value = _number(value) if name in _NUMBERS else value
        if name == "budget":
            if not isinstance(value, dict):
                raise ValueError(f"budget is a mapping such as llm_calls: 10, not {shown(value)}.")
            settings |= {_known(limit, LIMITS): _number(value[limit]) for limit in value}
        elif value is not None or name in LIMITS:  # a limit of null is lifted
            kind, words = _KINDS.get(name, (type(value), ""))
            if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
                raise ValueError(f"{name} is {words}, not {shown(value)}.")
            is_code = name in ("model", "strategy") and names_code(value)
            settings[name] = str(file.absolute().parent / str(value)) if is_code else value
    return settings


def _number(value: Json) -> Json:
    """A table holds its numbers as text. `1,000` may be one or a thousand, so it is not read."""
    if isinstance(value, str) and re.fullmatch(
        r"[0-9]{1,15}(\.[0-9]+|,(?![0-9]{3}$)[0-9]+)?", value
    ):
        return int(value) if value.isdigit() else float(value.replace(",", "."))
    return value


def _known(given: str, names: tuple[str, ...]) -> str:
    if (name := _NAME_OF.get(heading_key(given))) in names:
        return str(name)
    close = misspelt(given, names)
    advice = f"Did you mean {close}?" if close else f"They are: {', '.join(names)}."
    raise ValueError(f"there is no setting {given[:60]}. {advice}")
