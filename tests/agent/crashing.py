"""Kills real processes part-way through runs, resumes them, and prints what came of each.

It is a program of its own because it forks, which is quick, and safe only without threads.
"""

import asyncio
import json
import os
import random
import signal
import sys
import traceback
from pathlib import Path

from planloop import Agent, ReAct, tool
from planloop.runtime import tool_call
from planloop.trace.folder import TraceFile, read_trace
from planloop.trace.questions import pending_in
from planloop.trace.store import Summary
from tests.support import act, plan, program, step

PRICES = {"lamp": 58, "kettle": 37, "rug": 90}


async def survey(ctx, task):
    async def buy(item):
        cost = (await ctx.call("price", {"item": item})).value
        await ctx.call("order", {"item": item})
        return cost

    costs = await ctx.gather(*map(buy, PRICES))
    return (await ctx.ask(f"Add up {costs}")).content


STEPS = [act("price", item="lamp"), act("order", item="lamp"), act("order", item="rug")]
DONE = "Final Answer: 148"
READS = [step("price", item=item) for item in PRICES]
ORDERS = [step("order", item="lamp"), step("order", item="rug")]

LOOP = program("""
    items = ["lamp", "kettle", "rug"]
    costs = parallel([price(item) for item in items])
    for item, cost in zip(items, costs):
        if cost > 50:
            order(item)
    finish(sum(cost for cost in costs if cost > 50))
""")
LOOK = program("""
    import random, time
    began, luck = time.time(), random.random()
    time.sleep(0.001)
    if ask("Is it dear?", price("lamp"), bool):
        print(explore("Buy"))
""")
REPEAT = program("order('pen')\norder('lamp')")
ENDLESS = program("order('ink')\nlines = [0] * 10**10")
FINISH = program("finish(time.time() >= began and 0 <= luck < 1)")
DELEGATE = program("total = buyer('Buy')\norder('pen')\nfinish(total)")

#: A strategy, and the model's replies in a run that is left alone.
SCENES = {
    "react": ("react", [*STEPS, DONE]),
    "act": ("act", [*STEPS, DONE]),
    "react-im": ("react-im", ["unreadable", *STEPS, STEPS[0], DONE]),
    "hooks": (ReAct(), [*STEPS, DONE]),
    "cot": ("cot", [DONE]),
    "cot-sc": ("cot-sc:3", [DONE] * 3),
    "react-then-cot-sc": ("react-then-cot-sc:3", [*STEPS, DONE]),
    "cot-sc-then-react": ("cot-sc-then-react:3", [*["Action: none"] * 3, *STEPS, DONE]),
    "rewoo": ("rewoo", [plan(*READS, *ORDERS), "148"]),
    "plan-execute": (
        "plan-execute",
        [plan(ORDERS[0], step("price", item="lump"), ORDERS[1]), plan(*ORDERS, *READS), "148"],
    ),
    "auto": ("auto", [LOOP]),
    "programs": ("auto", [LOOK, "true", *STEPS[1:], DONE, REPEAT, ENDLESS, FINISH]),
    "custom": (survey, ["185"]),
    "sub-agent": ("auto", [DELEGATE, LOOP]),
}


class World:
    """A shop whose state is in files, and a countdown to this process's death."""

    def __init__(self, folder, scene, replies):
        self.folder, self.scene, self.replies = folder, scene, replies
        self.fuse, self.moments = None, 0
        folder.mkdir()

    def moment(self):
        self.moments += 1
        if self.moments == self.fuse:
            os.kill(os.getpid(), signal.SIGKILL)

    def log(self, name, text):
        self.moment()
        with (self.folder / name).open("a") as file:
            print(text, file=file)
        self.moment()

    def lines(self, name):
        file = self.folder / name
        return file.read_text().splitlines() if file.exists() else []

    async def model(self, messages):
        self.log("asked", "call")
        await asyncio.sleep(0)
        prompt = json.dumps([message.content for message in messages])
        if isinstance(self.replies, dict):  # any prompt that the undisturbed run lacks is an error
            prompt = prompt.replace(tool_call._SKIPPED, "Done.").replace("(effect unknown) ", "")
            return self.replies[prompt]
        self.log("replies", json.dumps([prompt, self.replies[0]]))
        return self.replies.pop(0)

    @tool(read_only=True)
    async def price(self, item: str) -> int:
        self.log("read", item)
        await asyncio.sleep(PRICES[item] / 10_000)
        return PRICES[item]

    async def order(self, item: str) -> None:
        self.log("ordered", item)

    def agent(self):
        tools = [self.price, self.order]
        if self.scene == "sub-agent":
            tools.append(Agent(self.model, tools=tools).as_tool(name="buyer"))
        return Agent(self.model, tools=tools, strategy=SCENES[self.scene][0], store=self.folder)

    @property
    def trace(self):
        return next(self.folder.glob("*.jsonl"))

    def in_a_process(self, work, fuse=None):
        """Returns whether it was killed."""
        if pid := os.fork():
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            assert status in (0, -signal.SIGKILL)
            return status != 0
        try:
            self.fuse = fuse
            self._tear_lines()
            work(self.agent())
            (self.folder / "moments").write_text(str(self.moments))
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)

    def _tear_lines(self):
        append = TraceFile.append

        def in_halves(file, data):
            if b'"run_start"' in data:  # before its first line there is no run to resume
                append(file, data)
                return
            for half in (data[: len(data) // 2], data[len(data) // 2 :]):
                self.moment()
                append(file, half)

        TraceFile.append = in_halves

    def outcome(self):
        events = read_trace(self.trace)
        end = Summary.of(events).end
        return {
            "status": end.status,
            "answer": end.answer,
            "ordered": self.lines("ordered"),
            "calls": [end.usage["llm_calls"], end.usage["tool_calls"]],
        }, events


def trial(world, fuse, second_fuse):
    assert world.in_a_process(lambda agent: agent.run("Shop"), fuse)
    kills = 1 + world.in_a_process(lambda agent: agent.resume(world.trace), second_fuse)
    choices = []
    for _ in range(5):
        outcome, events = world.outcome()
        if outcome["status"] not in ("paused", "unfinished"):
            break
        decisions = {}
        for call in pending_in(events):  # as a user would: look at the shop, then say
            decisions[call.id] = "skip" if call.args["item"] in outcome["ordered"] else "retry"
        choices += decisions.values()
        world.in_a_process(lambda agent, said=decisions: agent.resume(world.trace, decisions=said))

    def replay(agent):
        (world.folder / "replayed").write_text(json.dumps(agent.replay(world.trace).answer))

    world.in_a_process(replay)
    outcome, events = world.outcome()
    answered = [e.path for e in events if e.type in ("model_reply", "tool_result")]
    return {
        "outcome": outcome,
        "kills": kills,
        "choices": choices,
        "replayed": json.loads((world.folder / "replayed").read_text()),
        "answered_twice": len(answered) - len(set(answered)),
        "unrecorded_requests": len(world.lines("asked"))
        - sum(e.type == "model_request" for e in events),
        "in_sequence": [e.seq for e in events] == list(range(len(events))),
    }


def main(folder, scene, trials):
    rng = random.Random(scene)
    calm = World(folder / "calm", scene, list(SCENES[scene][1]))
    calm.in_a_process(lambda agent: agent.run("Shop"))
    replies = dict(map(json.loads, calm.lines("replies")))
    calm = World(folder / "counted", scene, replies)
    calm.in_a_process(lambda agent: agent.run("Shop"))
    expected, _ = calm.outcome()  # reading here also spares each child the set-up of its readers
    moments = int((calm.folder / "moments").read_text())
    fuses = rng.sample(range(1, moments + 1), min(trials, moments))
    found = {
        fuse: trial(World(folder / str(fuse), scene, replies), fuse, rng.randint(1, moments))
        for fuse in fuses
    }
    print(json.dumps({"expected": expected, "trials": found}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
