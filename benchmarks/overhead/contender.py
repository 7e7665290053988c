"""One measurement of one runtime, in a process of its own.

Usage: contender.py RUNTIME TEST URL FOLDER

Each runtime gets the same async tool and native tool calls, and is set up as its own docs show.
"""

import asyncio
import json
import re
import sys
import time
from pathlib import Path

TASK = "Count up."
calls = 0


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    global calls
    calls += 1
    return a + b


def planloop(model, url, folder, strategy="react", read_only=False):
    from planloop import Agent, Budget, tool

    budget = Budget(llm_calls=1000, tool_calls=1000)
    tools = [tool(add, read_only=read_only)]
    agent = Agent(
        f"chat:{model}@{url}", tools=tools, strategy=strategy, budget=budget, store=folder
    )

    async def run():
        return (await agent.arun(TASK)).answer

    return run


def planloop_reads(model, url, folder):
    return planloop(model, url, folder, read_only=True)


def planloop_auto(model, url, folder):
    return planloop(model, url, folder, "auto")


def langchain(model, url, folder):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    chat = ChatOpenAI(model=model, base_url=url, api_key="none", use_responses_api=False)
    agent = create_agent(chat, tools=[add])

    async def run():
        start = {"messages": [{"role": "user", "content": TASK}]}
        return (await agent.ainvoke(start, {"recursion_limit": 1000}))["messages"][-1].content

    return run


def openai_agents(model, url, folder):
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
    from openai import AsyncOpenAI

    chat = OpenAIChatCompletionsModel(model, AsyncOpenAI(base_url=url, api_key="none"))
    agent = Agent(name="counter", model=chat, tools=[function_tool(add)])

    async def run():
        return (await Runner.run(agent, TASK, max_turns=1000)).final_output

    return run


def pydantic_ai(model, url, folder):
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    chat = OpenAIChatModel(model, provider=OpenAIProvider(base_url=url, api_key="none"))
    agent = Agent(chat, tools=[add])

    async def run():
        return (await agent.run(TASK, usage_limits=UsageLimits(request_limit=1000))).output

    return run


def bare_loop(model, url, folder):
    import aiohttp

    number = {"type": "integer"}
    schema = {"type": "object", "properties": {"a": number, "b": number}}
    tools = [{"type": "function", "function": {"name": "add", "parameters": schema}}]

    async def run():
        messages = [{"role": "user", "content": TASK}]
        async with aiohttp.ClientSession() as session:
            while True:
                body = {"model": model, "messages": messages, "tools": tools}
                async with session.post(f"{url}/chat/completions", json=body) as response:
                    message = (await response.json())["choices"][0]["message"]
                if not message.get("tool_calls"):
                    return message["content"]
                messages.append(message)
                for call in message["tool_calls"]:
                    result = await add(**json.loads(call["function"]["arguments"]))
                    messages.append(
                        {"role": "tool", "tool_call_id": call["id"], "content": str(result)}
                    )

    return run


async def first_answer(make):
    assert await make("0-0")() == "done"
    return {"answered_at": time.time()}


async def long_run(make):
    await make("2-0")()  # late imports belong to the start-up figure
    run, started = make("100-0"), time.process_time()
    assert (await run(), calls) == ("done", 102)
    return {"cpu_ms": (time.process_time() - started) * 1000 / 101}


async def many_runs(make):
    await make("2-0")()
    run, started = make("5-200"), time.perf_counter()
    answers = await asyncio.gather(*(run() for _ in range(200)))
    seconds = time.perf_counter() - started
    assert (answers, calls) == (["done"] * 200, 1002)
    return {"many_s": seconds, "peak_mb": peak_mb()}


def peak_mb():
    """This process's peak and those of its children, such as the workers that run programs."""
    me = Path("/proc/self")
    children = [pid for file in me.glob("task/*/children") for pid in file.read_text().split()]
    files = [me / "status", *(Path("/proc", pid, "status") for pid in children)]
    return sum(int(re.search(r"VmHWM:\s*(\d+)", file.read_text())[1]) for file in files) / 1024


if __name__ == "__main__":
    runtime, test, url, folder = sys.argv[1:]
    figures = asyncio.run(globals()[test](lambda model: globals()[runtime](model, url, folder)))
    print(json.dumps(figures))
