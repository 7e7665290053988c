"""Finding a typed answer in a reply."""

import pytest

from planloop import Agent
from tests.support import Script


def answer(reply, output):
    model = Script(*[f"Final Answer: {reply}"] * 4)
    return Agent(model, strategy="react").run("go", output=output).answer


@pytest.mark.parametrize(
    ("reply", "output", "value"),
    [
        ('See [1].\n```json\n{"a": 1}\n```', dict[str, int], {"a": 1}),
        ("See [1].\n```json\n[2, 3]\n```\nAlso [4] and {this}.", list[int], [2, 3]),
        ("[1] says so: ```JSON\r\n7\r\n```", int, 7),
        ("I ran\n```python\n[1]\n```\nand got\n~~~\n[2]\n~~~", list[int], [2]),
        ('From [1]:\n```\n["```"]\n```', list[str], ["```"]),
        ('Per [a page](http://x) and [2], it is {"a": 1}, see [3].', dict[str, int], {"a": 1}),
        ("They are: [2, 3]", list[int], [2, 3]),
        ("```json\n[1]\n```\nor\n```json\n[2]\n```", list[int], None),
        ('Either {"a": 1} or {"a": 2}', dict[str, int], None),
        ("They are: [1] or [2]", list[int], None),
        ("See [1].\n```json\n[2, 3", list[int], None),
        ("None are in the source [2].", list[int], None),
    ],
)
def test_the_one_value_that_a_reply_gives_is_the_answer(reply, output, value):
    assert answer(reply, output) == value
