"""`RunSpec`: what a run is built from, and built again from. docs/traces.md has its stored form."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Self

from planloop.agent.runner import Job
from planloop.agent.setup import (
    Instructions,
    Loader,
    Setup,
    SetupError,
    ToolLike,
    known_names,
    require_price,
    require_unique,
)
from planloop.core.approval import Approver
from planloop.core.budget import Budget, from_record
from planloop.core.messages import Message
from planloop.core.run import Check
from planloop.core.tools import make_tool
from planloop.core.toolset import Toolset
from planloop.core.window import DEFAULT_READING_WINDOW
from planloop.models.spec import Model, ModelLike, resolve, with_others
from planloop.runtime.approval import ask_the_user
from planloop.strategies import Strategy, strategy_named
from planloop.strategies.examples import read_examples
from planloop.strategies.prompts import PROMPTS
from planloop.strategies.protocols import PROTOCOLS
from planloop.trace.events import RunStarted
from planloop.util.threads import is_async
from planloop.util.values import JsonObject, to_json

if TYPE_CHECKING:  # it imports every toolset, which a run made in Python may not need
    from planloop.agent.uses import Uses

#: Of the stored form. A change of its meaning needs a new number, and a migration.
VERSION = 2
MIN_READING_WINDOW = 100

_IN_MANIFEST = (
    *("model", "params", "small", "context_tokens", "protocol", "instructions"),
    *("reading_window", "examples", "prompts"),
)
_IN_RECORD = (
    *("kind", "folder", "strategy", "price", "approve_writes", "check", "check_timeout"),
    *("options", "fallback", "ask_model"),
)


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """All that sets a run up, apart from its task. The first fields are `Model`'s and `Agent`'s."""

    model: ModelLike = "local"
    params: Mapping[str, Any] | None = None
    price: Mapping[str, float] | Sequence[float] | None = None
    small: bool | None = None
    context_tokens: int | None = None
    #: They may hold a key, so they are never stored.
    headers: Mapping[str, str] | None = None
    fallback: ModelLike | Sequence[ModelLike] | None = None
    ask_model: ModelLike | None = None

    tools: Iterable[ToolLike] = ()
    strategy: str | Strategy = "auto"
    protocol: str | None = None
    instructions: Instructions | None = None
    budget: Budget | None = None
    reading_window: int = DEFAULT_READING_WINDOW
    examples: Iterable[Mapping[str, Any]] = ()
    prompts: Mapping[str, str] | None = None
    approve: Approver | None = None
    check: str | Check | None = None
    check_timeout: float = 0

    #: `run`, `research`, `fix`, `ui-test`, `routine` or `bench`. Without one, it is not stored.
    kind: str | None = None
    #: What only that kind of run has, such as a report's sections.
    options: JsonObject = field(default_factory=dict)
    #: Where its paths start. With one, the strategy and the check may be `FILE.py:NAME`, and a
    #: command can build it again.
    folder: str | None = None
    #: More tools, by name.
    uses: "Uses | None" = None
    #: Ask at the terminal before each write, unless there is an `approve`.
    approve_writes: bool = False
    #: It is for a replay, which takes every toolset from the trace.
    replay: bool = False

    def build(self) -> Setup:
        """The only place where a `Setup` is made. Raises for any mistake, and opens nothing."""
        self._require_valid()
        strategy, check, tools = self._load()
        function = strategy_named(strategy) if isinstance(strategy, str) else strategy
        if isinstance(function, type) or not is_async(function):
            raise TypeError("A strategy is a name, an async function of (ctx, task), or a ReAct().")
        toolsets = [item for item in tools if isinstance(item, Toolset)]
        plain = [make_tool(item) for item in tools if not isinstance(item, Toolset)]
        require_unique(known_names([*plain, *toolsets]))
        backend, params = resolve(self._model())
        backend = with_others(backend, self.fallback, self.ask_model)
        budget = self.budget or Budget()
        require_price(backend, budget)
        return Setup(
            model=backend,
            params=params,
            tools=plain,
            toolsets=toolsets,
            strategy=function,
            custom=not isinstance(strategy, str),
            strategy_name=strategy if isinstance(strategy, str) else _name_of(strategy),
            protocol=self.protocol or backend.traits.protocol,
            instructions=self.instructions or "",
            budget=budget,
            reading_window=self.reading_window,
            examples=read_examples(self.examples),
            prompts=dict(self.prompts or {}),
            approve=ask_the_user if self.approve is None and self.approve_writes else self.approve,
            check=check,
            toolsets_unknown=self.replay,
        )

    def prepare(self, task: str) -> tuple[Setup, Job]:
        """What `perform` takes. A kind of run with more to it has a function of this shape."""
        setup = self.build()
        return setup, self.job(task, setup.check)

    def job(self, task: str, check: Check | None) -> Job:
        return Job(task=task, check=check, check_timeout=self.check_timeout, spec=self.record)

    @cached_property
    def record(self) -> JsonObject | None:
        """Its stored form: the part for which a manifest has no fields of its own."""
        if not self.kind:
            return None
        return {
            "version": VERSION,
            "kind": self.kind,
            "folder": self.folder,
            "strategy": self.strategy if isinstance(self.strategy, str) else None,
            "uses": self.uses.record if self.uses else {},
            "price": to_json(self.price),
            "approve_writes": self.approve_writes or self.approve is not None,
            "check": self.check if isinstance(self.check, str) else None,
            "check_timeout": self.check_timeout,
            "options": self.options,
        } | self._other_models()

    def _other_models(self) -> JsonObject:
        """Their names. As for the manifest's own model, a query is left out: it may hold a key."""
        given = self.fallback if isinstance(self.fallback, list | tuple) else [self.fallback]
        fallback = [one.partition("?")[0] for one in given if isinstance(one, str)]
        asked = self.ask_model.partition("?")[0] if isinstance(self.ask_model, str) else None
        return {k: v for k, v in {"fallback": fallback, "ask_model": asked}.items() if v}

    @classmethod
    def from_manifest(cls, manifest: RunStarted) -> Self | None:
        """The spec that a run was built from, if it was stored. Raises ValueError."""
        from planloop.agent.uses import Uses

        record = _from_version_1(manifest.command) if manifest.command else manifest.spec
        if not record:
            return None
        if record.get("version") != VERSION:
            raise SetupError(
                f"The run {manifest.id} was set up by planloop {manifest.planloop}, in a form "
                f"(version {record.get('version')}) that this release cannot read. "
                "Upgrade planloop."
            )
        stored = {name: getattr(manifest, name) for name in _IN_MANIFEST}
        stored |= {name: record[name] for name in _IN_RECORD if record.get(name) is not None}
        budget = from_record(Budget, manifest.budget)
        return cls(**stored, budget=budget, uses=Uses.model_validate(record.get("uses", {})))

    def for_replay(self) -> Self:
        """With only the user's own code: no model, key, limit, question or toolset."""
        return replace(
            self.without_model(),
            replay=True,
            budget=Budget(plan_tokens=self.budget.plan_tokens if self.budget else None),
            uses=self.uses and type(self.uses)(tools=self.uses.tools),
            approve_writes=False,
        )

    def without_model(self) -> Self:
        budget = self.budget and replace(self.budget, usd=None)  # which would need a price
        unset: JsonObject = dict.fromkeys(("params", "price", "headers", "fallback", "ask_model"))
        return replace(self, model=_no_model, budget=budget, **unset)

    def _load(self) -> tuple[str | Strategy, Check | None, list[ToolLike]]:
        """The strategy, the check and the tools, with each that is given by name loaded."""
        loader, strategy, check = Loader(), self.strategy, self.check
        if self.folder and isinstance(check, str):
            check = loader.function(check) if check else None
        if check is not None and not callable(check):
            raise TypeError(f"check= takes a function of the run, not {check!r}.")
        if self.folder and isinstance(strategy, str) and ".py:" in strategy:
            strategy = loader.function(strategy)
        if self.uses is None:
            return strategy, check, list(self.tools)
        named = self.uses.build(loader, leave_out=[check, strategy])
        return strategy, check or self.uses.check, [*self.tools, *named]

    def _model(self) -> Model:
        names = ("params", "price", "small", "context_tokens", "headers")
        options = {name: getattr(self, name) for name in names}
        if not isinstance(self.model, Model):
            return Model(self.model, **options)
        if any(value is not None for value in options.values()):
            raise SetupError(f"A Model has its own {', '.join(names)}: give them there.")
        return self.model

    def _require_valid(self) -> None:
        if self.protocol is not None and self.protocol not in PROTOCOLS:
            raise SetupError(f"There is no protocol {self.protocol!r}. Use {', '.join(PROTOCOLS)}.")
        if not isinstance(self.budget, Budget | None):
            raise TypeError(f"budget= takes a Budget, not {self.budget!r}.")
        if not isinstance(self.instructions or "", str) and not callable(self.instructions):
            raise TypeError(f"instructions= takes text or a function, not {self.instructions!r}.")
        if self.approve is not None and not callable(self.approve):
            raise TypeError(f"approve= takes a function of the call, not {self.approve!r}.")
        if self.reading_window < MIN_READING_WINDOW:
            raise SetupError(f"The reading window is at least {MIN_READING_WINDOW} characters.")
        if isinstance(self.tools, str) or not isinstance(self.tools, Iterable):
            raise TypeError("tools= takes a list of functions and toolsets.")
        for name, text in (self.prompts or {}).items():
            if name not in PROMPTS:
                raise SetupError(f"There is no prompt {name!r}. They are: {', '.join(PROMPTS)}.")
            if not isinstance(text, str):
                raise TypeError(f"The prompt {name!r} must be text, not {text!r}.")


def _name_of(strategy: Strategy) -> str:
    return strategy.__name__ if inspect.isroutine(strategy) else type(strategy).__name__


def _no_model(messages: list[Message]) -> NoReturn:
    raise RuntimeError("this run has no model to ask")


def _from_version_1(command: JsonObject) -> JsonObject:
    """Version 1 is a manifest's `command`: it has no number, and the tools at its top level."""
    from planloop.agent.uses import Uses

    options = {"output": command["output"]} if "output" in command else {}
    for part in ("brief", "sources", "fix", "test", "routine", "bench"):
        options |= command.get(part, {})
    price = command.get("price")
    return command | {
        "version": 2,
        "kind": command.get("name", "routine"),  # only a routine run from Python had no name
        "uses": {name: command[name] for name in Uses.model_fields if command.get(name)},
        "price": [float(rate) for rate in price.split(",")] if price else None,
        "options": options,
    }
