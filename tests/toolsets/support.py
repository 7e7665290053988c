"""Runs programs over a toolset, and holds each value to the shape that its tool states."""

import jsonschema

from planloop import Agent
from tests.support import Script, events, program


def run_programs(toolset, *sources, check=None):
    """The finished run and its model. If no program finishes, the model then says so."""
    model = Script(*map(program, sources), "No program finished.")
    run = Agent(model, tools=[toolset]).run("Use it.", check=check)
    assert (run.status, len(model.prompts) >= len(sources)) == ("finished", True), run.reason
    shapes = {t["name"]: t["returns"] for t in events(run, "opened")[0].toolsets[0]["tools"]}
    for result in events(run, "tool_result"):
        if result.outcome != "error":
            assert shapes[result.tool], result.tool
            jsonschema.validate(result.value, shapes[result.tool])
    return run, model


def failures(run):
    """The kind and the effect of each call that failed."""
    return [(e.error_kind, e.effect) for e in events(run, "tool_result") if e.outcome == "error"]
