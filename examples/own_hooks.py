"""A ReAct agent with hooks: its first search costs no model call, and it counts its misses."""

import os
from pathlib import Path

from planloop import Agent, Decision, ReAct
from planloop.toolsets import Documents


class SearchFirst(ReAct):
    def decide(self, state):
        if state.steps == 0:
            return Decision(tool="search", args={"query": state.task})
        if state.data.get("misses", 0) == 3:
            return Decision(answer="The handbook does not say.")
        return None  # the model decides

    def reduce(self, state, step):
        if step.result.outcome != "ok":
            state.data["misses"] = state.data.get("misses", 0) + 1
        return super().reduce(state, step)

    def prepare(self, state):
        return f"{super().prepare(state)}\n\nIf those results hold the answer, give it now."


if __name__ == "__main__":
    handbook = Documents(Path(__file__).parent / "handbook")
    model = os.environ.get("PLANLOOP_MODEL", "local")
    agent = Agent(model, tools=[handbook], strategy=SearchFirst(last_steps=3), protocol="text")
    print(agent.run("On which days do releases go out?").answer)
