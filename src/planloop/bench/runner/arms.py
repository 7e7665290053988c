"""Arms: the agents that are compared, given in Python or read from a file."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from planloop.agent.setup import Loader, Setup, SetupError
from planloop.agent.spec import RunSpec
from planloop.bench.suites.environment import code_digest, file_of, neighbours, relocated
from planloop.bench.suites.records import Record, misspelt, read_records, shown
from planloop.core.approval import Approver
from planloop.core.budget import Budget
from planloop.core.window import DEFAULT_READING_WINDOW
from planloop.models import ModelLike
from planloop.strategies import Strategy, strategy_named
from planloop.strategies.prompts import PROMPTS
from planloop.toolsets.browser.grounding import Grounder
from planloop.toolsets.browser.toolset import grounder_named
from planloop.util.records import heading_key
from planloop.util.values import Json, JsonObject, as_text, digest, to_json

MAX_ARMS = 50
MAY_NAME_CODE = ("model", "strategy", "approve")

_TERMS_SENT = {"seed": "model_seed"} | dict.fromkeys(
    ("max_tokens", "max_completion_tokens", "max_output_tokens"), "max_tokens"
)


@dataclass(frozen=True)
class Arm:
    """One agent in a comparison. The arguments are those of `Agent`, `Model` and `Browser`.

    A model, a strategy or an approver may also be `FILE.py:NAME`.

    Args:
        name: What the results and the report call it.
        seed: With a task and a repeat, it decides each run's own seed.
    """

    name: str
    model: ModelLike = field(default="local", kw_only=True)
    params: Mapping[str, Any] | None = field(default=None, kw_only=True)
    price: Mapping[str, float] | Sequence[float] | None = field(default=None, kw_only=True)
    small: bool | None = field(default=None, kw_only=True)
    context_tokens: int | None = field(default=None, kw_only=True)
    strategy: str | Strategy = field(default="auto", kw_only=True)
    protocol: str | None = field(default=None, kw_only=True)
    instructions: str = field(default="", kw_only=True)
    prompts: Mapping[str, str] | None = field(default=None, kw_only=True)
    examples: Sequence[Mapping[str, Any]] = field(default=(), kw_only=True)
    grounder: str | Grounder | None = field(default=None, kw_only=True)
    approve: str | Approver | None = field(default=None, kw_only=True)
    reading_window: int = field(default=DEFAULT_READING_WINDOW, kw_only=True)
    budget: Budget = field(default=Budget(), kw_only=True)
    seed: int = field(default=0, kw_only=True)


def names_code(given: object) -> bool:
    return isinstance(given, str) and file_of(given).suffix == ".py"


def code_paths(*given: object) -> list[Path]:
    files = (file_of(str(one)) for one in given if names_code(one))
    return [module for file in files for module in neighbours(file.absolute())]


def set_up(arm: Arm, locate: Callable[[Path], Path] = Path) -> Setup:
    """The arm as an agent with no tools yet. Raises for any mistake in it."""
    loader = Loader()

    def found(given: Any) -> Any:
        return loader.function(relocated(given, locate)) if names_code(given) else given

    # An arm is a spec with a name, a grounder and a seed.
    own = {f.name for f in fields(Arm)} & {f.name for f in fields(RunSpec)}
    given = {name: getattr(arm, name) for name in own}
    given |= {name: found(given[name]) for name in MAY_NAME_CODE}
    try:
        if arm.grounder is not None:
            grounder_named(arm.grounder)
        return RunSpec(**given).build()
    except (ValueError, TypeError) as error:
        raise SetupError(f"The arm {arm.name}: {error}") from None


def terms_of(arm: Arm, setup: Setup) -> JsonObject:
    """What has to be the same in every arm for a comparison to be fair."""
    limits = {name: limit for name, limit in asdict(arm.budget).items() if limit is not None}
    sent = {term: setup.params[name] for name, term in _TERMS_SENT.items() if name in setup.params}
    return limits | {"reading_window": arm.reading_window, "seed": arm.seed} | sent


def fingerprint(arm: Arm, setup: Setup) -> str:
    """Changes if results from before could no longer be counted with new ones."""
    grounder = arm.grounder if isinstance(arm.grounder, str | None) else type(arm.grounder).__name__
    named = (getattr(arm, name) for name in MAY_NAME_CODE)
    code = [code_digest(file_of(one)) for one in named if names_code(one)]
    if callable(arm.approve):
        code.append(getattr(arm.approve, "__qualname__", type(arm.approve).__name__))
    elif arm.approve:
        code.append(arm.approve.rpartition(":")[2])
    model = [setup.model.name, setup.params, setup.model.traits.small, arm.context_tokens]
    # What `auto` does depends on the release, and its prompt tells one from another.
    built_in = {"program": PROMPTS["program"]} if setup.strategy_name == "auto" else {}
    told = [setup.instructions, built_in | dict(setup.prompts), to_json(arm.examples)]
    how = [setup.strategy_name, setup.protocol, grounder, to_json(arm.price)]
    return digest([model, told, how, code, terms_of(arm, setup)])


def checked(arms: Iterable[Arm], baseline: str | None) -> list[Arm]:
    arms = list(arms)
    if not all(isinstance(arm, Arm) for arm in arms):
        raise TypeError("The arms are a list of Arm objects.")
    if not 0 < len(arms) <= MAX_ARMS:
        raise SetupError(f"There are {len(arms)} arms; a benchmark has 1 to {MAX_ARMS}.")
    names = [arm.name for arm in arms]
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise SetupError("Each arm needs a name.")
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise SetupError(f"Two arms are named {twice}.")
    if baseline is not None and baseline not in names:
        raise SetupError(f"The baseline {baseline} is not among the arms: {', '.join(names)}.")
    return arms


LIMITS = tuple(field.name for field in fields(Budget))
_NAMES = (*(field.name for field in fields(Arm)), *LIMITS)
_NUMBERS = (*LIMITS, "reading_window", "seed", "context_tokens")
_NAME_OF = {heading_key(name): name for name in _NAMES} | {"parameters": "params"}
_KINDS: dict[str, tuple[type, str]] = {
    **dict.fromkeys(("model", "strategy", "protocol", "instructions", "grounder"), (str, "text")),
    **dict.fromkeys(("reading_window", "seed", "context_tokens"), (int, "a whole number")),
    **dict.fromkeys(("params", "prompts"), (dict, "a mapping")),
    "approve": (str, "FILE.py:FUNCTION"),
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
            is_code = name in MAY_NAME_CODE and names_code(value)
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
