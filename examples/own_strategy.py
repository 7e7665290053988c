"""A strategy as a function over the context: search several ways at once, then answer."""

import os
from pathlib import Path

from planloop import Agent, Context
from planloop.toolsets import Documents


async def search_three_ways(ctx: Context, task: str) -> str:
    reply = await ctx.ask(f"Write three search queries, one a line, for: {task}", max_tokens=60)
    queries = [task, *reply.content.splitlines()[:3]]
    results = await ctx.gather(*(ctx.call("search", {"query": query}) for query in queries))
    passages = "\n".join(dict.fromkeys(r.text for r in results if r.outcome == "ok"))
    return (await ctx.ask(f"{passages}\n\nAnswer from those passages: {task}")).content


if __name__ == "__main__":
    handbook = Documents(Path(__file__).parent / "handbook")
    model = os.environ.get("PLANLOOP_MODEL", "local")
    agent = Agent(model, tools=[handbook], strategy=search_three_ways)
    print(agent.run("On which days do releases go out?").answer)
