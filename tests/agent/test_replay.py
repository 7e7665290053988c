import asyncio
import random

import pytest

from planloop import Agent, Budget, Context, Model, ToolResult, tool
from planloop.toolsets import Documents, Memory
from tests.agent.support import Shop, Site, cut_after, file_of
from tests.support import PNG, ROOT, Script, act, completion, events, plan, program, step

DONE = "Final Answer: done"


def facts(run):
    return run.id, run.status, run.reason, run.answer, run.verdict, run.usage


def test_a_replay_has_the_same_outcome_and_touches_nothing(serve, tmp_path, monkeypatch):
    shop, site = Shop(), Site()
    move = completion(calls=[("price", {"item": "a"}), ("look", {}), ("order", {"item": "b"})])
    server = serve(move, "done")
    options = {"tools": [*shop.tools, site], "strategy": "react", "store": tmp_path}
    run = Agent(Model(server.model, price=(1, 5)), **options).run("go", check=lambda run: True)
    before = file_of(run, tmp_path).read_bytes()
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    keyless = Agent("anthropic:any", **options)
    for name in (run.id, file_of(run, tmp_path), run):
        assert facts(keyless.replay(name)) == facts(run)
    assert (shop.read, shop.ordered, site.opened, len(server.requests)) == (["a"], ["b"], 1, 2)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_missing_key_raises_before_anything_runs(tmp_path, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    keyless, model = Agent("anthropic:any", store=tmp_path), Script("hello")
    for agent in (keyless, Agent(model, tools=[keyless.as_tool()], store=tmp_path)):
        with pytest.raises(ValueError, match="ANTHROPIC_API_KEY"):
            agent.run("go")
    assert (model.prompts, list(tmp_path.iterdir())) == ([], [])
    with pytest.raises(ValueError, match="ANTHROPIC_API_KEY"):
        keyless.resume(Agent(Script(), store=tmp_path).run("go").id)


@pytest.mark.parametrize("small", [False, True])
def test_all_that_a_toolset_put_in_a_prompt_comes_from_the_trace(small, tmp_path):
    """Its examples and observations, its tools' types, and their complaints about arguments."""
    site, memory = Site(), Memory(tmp_path / "notes.db")
    tools = [site, memory, Documents(ROOT / "examples" / "handbook")]
    if small:
        model = Script(
            plan(step("click", times="often", colour=["{red}"])),
            plan(
                step("remember", note="go on"),
                step("click", target="a", times="2"),
                step("search", query="Kestrel"),
            ),
            "done",
        )
    else:
        model = Script(
            program("click('a', times='often')"),
            program("remember('go on')\nclick('a', times='2')\nprint(search('Kestrel'))"),
            program("click('a', 2)\nlook()"),
            "done",
        )
    options = {"tools": tools, "reading_window": 100, "store": tmp_path}
    options["strategy"] = "plan-execute" if small else "auto"
    run = Agent(Model(model, small=small), **options).run("go")
    assert run.answer == "done"
    assert [bool(check.problems) for check in events(run, "arguments")] == [True, False]
    assert facts(Agent(Model(Script(), small=small), **options).replay(run.id)) == facts(run)
    assert (site.opened, len(memory.notes())) == (1, 1)


def test_images_long_results_and_values_that_the_strategy_changes():
    @tool(read_only=True)
    def fetch() -> ToolResult:
        return ToolResult({"z": [1.5, None], "a": "\ud800"}, text="long " * 50, images=(PNG,))

    @tool(read_only=True)
    async def nested(ctx: Context) -> int:
        return len((await ctx.call("fetch")).text)

    async def meddle(ctx, task):
        found = await ctx.call("fetch")
        return [found.value["z"].pop(), list(found.value), found.images == (PNG,), found.text]

    options = {"tools": [fetch, nested], "reading_window": 100}
    agent = Agent(Script(), strategy=meddle, **options)
    assert facts(agent.replay(run := agent.run("go"))) == facts(run)
    replies = ['{"tool": "nested", "args": {}}', '{"tool": "fetch", "args": {}}', '{"answer": "a"}']
    agent = Agent(Model(Script(*replies), small=True), strategy="react", **options)
    assert facts(agent.replay(run := agent.run("go"))) == facts(run)


@tool(read_only=True)
async def wait() -> None:
    await asyncio.sleep(60)


@pytest.mark.parametrize(
    ("status", "replies", "budget"),
    [
        ("infeasible", ["Final Answer: INFEASIBLE: no"], {}),
        ("stuck", [act("price", item="a")] * 4, {}),
        ("budget", [act("price", item="a")], {"llm_calls": 1}),
        ("budget", [act("wait")], {"seconds": 0.1}),
        ("error", [act("price", item="a")], {}),
    ],
)
def test_every_ending_replays(status, replies, budget):
    options = {"tools": [*Shop().tools, wait], "strategy": "react"}
    run = Agent(Script(*replies), budget=Budget(**budget), **options).run("go")
    assert run.status == status
    assert facts(Agent(Script(), **options).replay(run)) == facts(run)


def test_calls_made_while_a_stop_unwinds_replay_and_are_not_made_again(tmp_path, monkeypatch):
    async def tidy(ctx, task):
        try:
            await ctx.ask(task)
        finally:
            await ctx.call("order", {"item": "log out"})

    monkeypatch.setattr("planloop.runtime.scope.PATIENCE", 0.01)
    shop, budget = Shop(), Budget(llm_calls=0)
    agent = Agent(Script("hi"), tools=shop.tools, strategy=tidy, budget=budget, store=tmp_path)
    run = agent.run("go")
    assert facts(agent.replay(run.id)) == facts(run)
    assert agent.resume(run.id, budget=Budget()).status == "finished"
    assert shop.ordered == ["log out"]


def test_a_recording_with_no_ending_says_so(tmp_path):
    agent = Agent(Script(program('order("a")'), "ok"), tools=Shop().tools, store=tmp_path)
    run = agent.replay(cut_after(agent.run("go"), tmp_path, "tool_call"))
    assert (run.status, "no ending" in run.reason, run.usage.llm_calls) == ("error", True, 1)


def test_a_changed_prompt_is_shown_at_the_change():
    shop, filler = Shop(), "word " * 200
    run = Agent(Script("[]", "ok"), tools=shop.tools, instructions=f"{filler}Be kind.").run("go")
    again = Agent(Script(), tools=shop.tools, instructions=f"{filler}Be brief.").replay(run)
    first, old, new = again.reason.splitlines()
    assert (again.status, again.answer) == ("error", None)
    assert first.endswith("at call 0: message 1 of the prompt has changed:")
    assert (old[:3], old[-8:], new[:3], new[-9:]) == ("- …", "Be kind.", "+ …", "Be brief.")


def test_changed_tools_toolsets_and_sub_agents_are_found(serve):
    shop = Shop()

    def agent(model, description="Order.", instructions="Buy.", toolsets=()):
        buyer = Agent(model, instructions=instructions).as_tool()
        tools = [tool(shop.order, description=description), buyer, *toolsets]
        return Agent(model, tools=tools, strategy="react")

    model = serve(completion(calls=[("agent", {"task": "Buy"})]), "done").model
    run = agent(model).run("go")
    assert agent(model).replay(run).answer == "done"
    assert '+   "description": "Get."' in agent(model, description="Get.").replay(run).reason
    assert "at call 1/0: message 1" in agent(model, instructions="Sell.").replay(run).reason
    assert "+ Site" in agent(model, toolsets=[Site()]).replay(run).reason


def calling(*items, answer="done"):
    async def strategy(ctx, task):
        for item in items:
            await (ctx.call("order", {"item": item}) if item else ctx.ask("Well?"))
        return answer.strip()

    return Agent(Script(), tools=Shop().tools, strategy=strategy)


@pytest.mark.parametrize(
    ("changed", "hint"),
    [
        (calling("a", "c"), 'call 1: the call has changed:\n- order(item="b")\n+ order(item="c")'),
        (calling("a", None), "+ a call to the model"),
        (calling("a"), 'call 1: order(item="b") is no longer made'),
        (calling("a", "b", "c"), 'call 2: order(item="c") is new'),
        (calling("a", "b", answer="other"), "the answer has changed:\n- done\n+ other"),
        (calling("a", "b", answer=None), "+ error. The strategy raised AttributeError"),
    ],
)
def test_changed_code_is_found(changed, hint):
    run = changed.replay(calling("a", "b").run("go"))
    assert (run.status, run.answer) == ("error", None)
    assert hint in run.reason


def tree(rng, depth=0):
    """A random program: a list of calls, and of lists of branches."""
    kinds = ["ask", "price", "price", "order", "agent", "muse"] + ["gather"] * 3 * (depth < 2)
    chosen = [rng.choice(kinds) for _ in range(rng.randint(1, 3))]
    return [
        [tree(rng, depth + 1) for _ in range(rng.randint(2, 3))] if kind == "gather" else kind
        for kind in chosen
    ]


class Racing:
    """Branches that finish in a random order, and whose calls depend on that order."""

    def __init__(self, seed, store):
        self.rng, self.store, self.ordered = random.Random(seed), store, []
        self.program = [[tree(self.rng, 1), tree(self.rng, 1)], *tree(self.rng)]

    async def delay(self):
        if self.rng.random() < 0.7:
            await asyncio.sleep(self.rng.random() / 300)

    async def model(self, messages):
        await self.delay()
        return str(self.rng.random())

    @tool(read_only=True)
    async def price(self, item: str) -> int:
        await self.delay()
        return 1

    async def order(self, item: str) -> None:
        await self.delay()
        self.ordered.append(item)

    @tool(read_only=True)
    async def muse(self, ctx: Context, item: str) -> str:
        return (await ctx.ask(item)).content

    async def strategy(self, ctx, task):
        log = []

        async def follow(program, name):
            for index, node in enumerate(program):
                here = f"{name}{index}"
                if isinstance(node, list):
                    await ctx.gather(*(follow(b, f"{here}.{n}/") for n, b in enumerate(node)))
                elif node == "ask":
                    log.append((await ctx.ask(f"{log}")).content)
                else:
                    item = {"price": "same", "order": here}.get(node, f"{len(log)}")
                    args = {"task": here} if node == "agent" else {"item": item}
                    log.append((await ctx.call(node, args)).text)

        await follow(self.program, "")
        return log

    def agent(self, budget=None):
        async def errand(ctx, task):
            await ctx.gather(ctx.ask(task), ctx.call("order", {"item": task}))
            return "ran"

        clerk = Agent(self.model, tools=[self.order], strategy=errand).as_tool()
        tools = [self.price, self.order, self.muse, clerk]
        return Agent(
            self.model, tools=tools, strategy=self.strategy, budget=budget, store=self.store
        )


@pytest.mark.parametrize("seed", range(30))
async def test_racing_branches_replay_and_resume_from_any_line(seed, tmp_path):
    race = Racing(seed, tmp_path)
    agent = race.agent(Budget(llm_calls=race.rng.randint(1, 9), tool_calls=race.rng.randint(2, 20)))
    run = await agent.arun("go")
    assert facts(await agent.areplay(run.id)) == facts(run)
    file = file_of(run, tmp_path)
    for _ in range(3):
        lines = file.read_bytes().splitlines(keepends=True)
        kept = race.rng.randrange(1, len(lines))
        file.write_bytes(b"".join(lines[:kept]))
        calls = [e for e in run.trace[:kept] if e.type == "tool_call" and e.tool == "order"]
        race.ordered = [call.args["item"] for call in calls]
        run = await agent.aresume(agent.load(run.id), unknown="skip", budget=Budget(llm_calls=None))
        assert run.status in ("finished", "stuck"), run.reason
        assert len(race.ordered) == len(set(race.ordered))
        assert facts(await agent.areplay(run.id)) == facts(run)
