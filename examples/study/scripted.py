"""A scripted shopper for the `shop` suite: `--model examples/study/scripted.py:shopper`.

It takes the same steps under `auto` and `react`, and knows only what its prompts show it. So any
gap between two arms comes from their limits or their grounder, and says nothing of a real model.
"""

import json
import re

from planloop import Message

PRODUCT = r"[A-Z]\w+(?: [A-Z]\w+)*"


def search(*names: str) -> dict:
    arguments = {"target": "the search field", "text": " ".join(names), "submit": True}
    return {"tool": "type_text", "args": arguments}


def click(target: str) -> dict:
    return {"tool": "click", "args": {"target": target}}


def fill(field: str, text: str) -> dict:
    return {"tool": "type_text", "args": {"target": f'the "{field}" field', "text": text}}


def add(name: str) -> dict:
    return click(f'the "Add to cart" button for "{name}"')


def price_of(name: str, seen: str) -> str | None:
    found = re.search(rf'"{name}"[^$]{{0,200}}\$([\d.]+)', seen)
    return found[1] if found else None


def steps_for(task: str, seen: str) -> list[dict]:
    """The steps so far as they can be known, which may depend on a page that is not yet seen."""
    names = [name for name in re.findall(PRODUCT, task[1:].partition(" for ")[0]) if name]
    first = names[0]
    if quantity := re.search(r"quantity of (\d+)", task):
        page = [search(first), click(f'the "{first}" link')]
        return [*page, fill("Quantity", quantity[1]), click('the "Add to cart" button')]
    if order := re.search(r" for (.+), at the address (.+)\.", task):
        form = [fill("Name", order[1]), fill("Address", order[2]), click('"Place order"')]
        return [search(first), add(first), click("the Cart link"), click('"Checkout"'), *form]
    if "in stock" in task:
        return [search(first), click(f'the "{first}" link')]
    prices = {name: price_of(name, seen) for name in names}
    if "cheaper" in task and all(prices.values()):
        return [search(*names), add(min(names, key=lambda name: float(prices[name])))]
    if "cost" in task or "cheaper" in task:
        return [search(*names)]
    return [step for name in names for step in (search(name), add(name))]


def answer(task: str, seen: str) -> str:
    if "in stock" in task:
        stock = re.search(r"In stock: (\d+)", seen)
        return stock[1] if stock else "I could not see the stock."
    if "cost" in task:
        return price_of(re.findall(PRODUCT, task[1:])[0], seen) or "I could not see the price."
    return "Done."


def as_python(step: dict) -> str:
    arguments = ", ".join(f"{name}={value!r}" for name, value in step["args"].items())
    return f"{step['tool']}({arguments})"


def shopper(messages: list[Message]) -> str:
    system = messages[0].content
    seen = "\n".join(message.content for message in messages if message.role == "user")
    task = re.findall(r"\b(?:Put (?:an?|the)|Order a|How many|What does) .*", seen)[0]
    replies = [message.content for message in messages if message.role == "assistant"]
    steps = steps_for(task, seen)
    reacts = "Action Input" in system
    if "No product matches" in seen:
        return "Final Answer: " * reacts + "INFEASIBLE: it is not sold here."
    if reacts:
        if len(replies) >= len(steps):
            return f"Final Answer: {answer(task, seen)}"
        step = steps[len(replies)]
        return f"Action: {step['tool']}\nAction Input: {json.dumps(step['args'])}"
    if "Error in line" in seen:
        return "I could not do it."
    done = sum(len(reply.splitlines()) - 2 for reply in replies)
    if calls := [as_python(step) for step in steps[done:]]:
        return "\n".join(["```python", *calls, "```"])
    return answer(task, seen)
