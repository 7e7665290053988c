"""Turns the flags of `planloop bench` into arms, and into what each task's environment gets."""

import os
from pathlib import Path

import typer

from planloop.agent.setup import SetupError
from planloop.bench.runner.arms import LIMITS, Arm, make_arm, names_code, read_arms
from planloop.bench.suites.environment import Kit
from planloop.cli import options
from planloop.util.values import JsonObject

_AS_THEY_ARE = ("small", "context_tokens", "protocol", "instructions", "grounder", "seed")


def absolute(given: str | None) -> str | None:
    return str(Path(given).expanduser().absolute()) if given and names_code(given) else given


def kit_of(flags: JsonObject) -> Kit:
    def paths(name: str) -> tuple[Path, ...]:
        return tuple(Path(one).expanduser().resolve() for one in flags[name] or ())

    start, reset = flags["browser"], flags["reset"]
    return Kit(
        tools=paths("tools"),
        docs=paths("docs"),
        mcp=tuple(flags["mcp"] or ()),
        browser=Path(start).resolve()
        if start and "://" not in start and Path(start).is_file()
        else start,
        allow=tuple(flags["allow"] or ()),
        login=Path(flags["login"]).expanduser().resolve() if flags["login"] else None,
        check=absolute(flags["check"]),
        reset=absolute(reset),
    )


def arms_of(ctx: typer.Context) -> tuple[list[Arm], str | None]:
    """The arms, and the baseline that their file names."""
    flags = ctx.params
    typed = {
        name: flags[name]
        for name in (*_AS_THEY_ARE, "reading_window", *LIMITS)
        if getattr(ctx.get_parameter_source(name), "name", "") == "COMMANDLINE"
    }
    typed["params"] = options.read_params(flags["param"])
    typed |= {"price": options.read_price(flags["price"])} if flags["price"] else {}
    usual = {"model": absolute(os.environ.get("PLANLOOP_MODEL") or "local")}
    if not flags["arms"]:
        if flags["arm"]:
            raise SetupError("--arm chooses among the arms of a file, so it needs --arms.")
        return _crossed(flags["model"] or [usual["model"]], flags["strategy"], typed), None
    if flags["strategy"] or len(flags["model"] or ()) > 1:
        raise SetupError("With --arms, name the strategies and the models in that file.")
    typed |= {"model": absolute(flags["model"][0])} if flags["model"] else {}
    arms, baseline = read_arms(Path(flags["arms"]), usual, typed)
    names = [arm.name for arm in arms]
    wanted = flags["arm"] or names
    if unknown := [name for name in wanted if name not in names]:
        raise SetupError(f"There is no arm {unknown[0]}. The file has: {', '.join(names)}.")
    is_left_out = baseline in names and baseline not in wanted
    return [arm for arm in arms if arm.name in wanted], None if is_left_out else baseline


def _crossed(models: list[str], strategies: list[str] | None, typed: JsonObject) -> list[Arm]:
    strategies = strategies or (["auto"] if len(models) > 1 else ["auto", "react"])
    arms = []
    for model in models:
        for strategy in strategies:
            named = [model] * (len(models) > 1)
            named += [strategy] * (len(strategies) > 1 or not named)
            own = {"model": absolute(model), "strategy": absolute(strategy)}
            arms.append(make_arm(" ".join(named), typed, own))
    return arms
