"""A function as the model: test an agent's tools and control flow with no model at all."""

import asyncio

from pydantic import BaseModel

from planloop import Agent, tool


class Stock(BaseModel):
    product: str
    units: int


@tool(read_only=True)
def units_left(product: str) -> int:
    """How many units of a product are in the warehouse."""
    return {"lamp": 12}[product]


REPLY = """```python
finish({"product": "lamp", "units": units_left("lamp")})
```"""


async def main() -> None:
    agent = Agent(lambda messages: REPLY, tools=[units_left])
    async for event in agent.stream("How many lamps are left?", output=Stock):
        if event.type == "tool_result":
            print(event.data["tool"], "gave", event.data["value"])
    print(repr(event.run.answer))


if __name__ == "__main__":
    asyncio.run(main())
