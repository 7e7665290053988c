import json
import signal
from pathlib import Path

import pytest
from typer.testing import CliRunner

from planloop.cli import app
from tests.support import ROOT

DATA = ROOT.parent / "shared" / "data"

#: A tool, its check, and a model that does "Buy X" under `auto` or `react`.
SHOP = '''
import re

cart = []

def buy(product: str) -> str:
    """Buy a product."""
    cart.append(product)
    return f"bought {product}"

def has_only(run, task):
    return cart == [task.values["product"]]

async def _model(messages):
    product = re.search(r"Buy (\\w+)", "".join(m.content for m in messages[1:]))[1]
    if "Action Input" not in messages[0].content:
        return f"```python\\nbuy({product!r})\\nfinish('Done.')\\n```"
    if len(messages) == 2 and not product.endswith("3"):
        return f'Action: buy\\nAction Input: {{"product": "{product}"}}'
    return "Final Answer: Done."
'''


def shop_files(folder, count=4, code=SHOP):
    """The arguments for a suite of "Buy item0" and so on. ReAct only claims to buy item3."""
    (folder / "store.py").write_text(code)
    rows = "".join(f"Buy {{product}},item{n},store.py,store.py:has_only\n" for n in range(count))
    (folder / "tasks.csv").write_text(f"task,product,tools,check\n{rows}")
    return [folder / "tasks.csv", "--model", f"{folder / 'store.py'}:_model"]


def public(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is other people's data, and is not in ../shared/data")
    return DATA / name


def command(*arguments):
    before = signal.getsignal(signal.SIGTERM)
    try:
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    finally:
        signal.signal(signal.SIGTERM, before)


def lines(folder):
    file = Path(folder, "results.jsonl")
    return [json.loads(line) for line in file.read_bytes().splitlines()] if file.exists() else []


def write_lines(file, records):
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    return file


def says(text):
    """A model that gives this final answer, in ReAct's text protocol."""

    async def model(messages):
        return f"Final Answer: {text}"

    return model
