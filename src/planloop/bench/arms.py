"""Arms: the agents that are compared."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from planloop.agent.loader import Loader
from planloop.agent.setup import Setup, SetupError, make_setup
from planloop.bench.kits import code_digest
from planloop.bench.user_code import file_of, neighbours, relocated
from planloop.core.budget import Budget
from planloop.core.window import DEFAULT_READING_WINDOW
from planloop.models import Model, ModelLike
from planloop.strategies import Strategy
from planloop.strategies.prompts import PROMPTS
from planloop.toolsets.browser.grounding import Grounder
from planloop.toolsets.browser.toolset import grounder_named
from planloop.util.values import JsonObject, digest, to_json

MAX_ARMS = 50

_TERMS_SENT = {"seed": "model_seed"} | dict.fromkeys(
    ("max_tokens", "max_completion_tokens", "max_output_tokens"), "max_tokens"
)


@dataclass(frozen=True)
class Arm:
    """One agent in a comparison. The arguments are those of `Agent`, `Model` and `Browser`.

    A model or a strategy may also be `FILE.py:NAME`.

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

    options = {name: getattr(arm, name) for name in ("params", "price", "small", "context_tokens")}
    model = found(arm.model)
    try:
        if not isinstance(model, Model):
            model = Model(model, **options)
        elif any(value is not None for value in options.values()):
            raise SetupError(f"A Model has its own {', '.join(options)}: give them there.")
        if arm.grounder is not None:
            grounder_named(arm.grounder)
        return make_setup(
            model,
            tools=[],
            strategy=found(arm.strategy),
            protocol=arm.protocol,
            instructions=arm.instructions,
            budget=arm.budget,
            reading_window=arm.reading_window,
            examples=arm.examples,
            prompts=arm.prompts,
        )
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
    code = [code_digest(file_of(str(one))) for one in (arm.model, arm.strategy) if names_code(one)]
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
