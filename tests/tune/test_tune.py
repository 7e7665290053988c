"""What is refused before training, and a short tuning of a real model."""

import importlib.util
import json
import subprocess

import pytest

from planloop import Agent
from planloop.agent.setup import SetupError
from planloop.trace.folder import FolderStore
from planloop.tune.examples import Example, Pack, tokenized
from planloop.tune.resources import Network, must_recompute, require_disk
from planloop.tune.runs import passed_runs
from planloop.tune.split import split
from tests.cli.test_commands import COMMAND
from tests.support import program

SUITE = """
from planloop import tool
from planloop.bench import Task

@tool(read_only=True)
def square(n: int) -> int:
    return n * n

def teacher(messages):
    return f"```python\\nfinish(square({messages[-1].content.split()[-1]}))\\n```"

SUITE = [
    Task(task=f"{words} {n}", answer=str(n * n), template=words, tools=[square])
    for words in ("Square", "Give the square of", "Find the square of")
    for n in (3, 4)
]
"""


@pytest.fixture
def taught(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "suite.py").write_text(SUITE)
    arm = ["--strategy", "auto", "--model", "suite.py:teacher", "--small", "--llm-calls", "1"]
    subprocess.run([*COMMAND, "bench", "suite.py", *arm, "-o", "out"], check=True)
    return passed_runs(["out"], FolderStore(tmp_path))


def test_whole_templates_are_held_out(taught):
    training, held = split(taught, None, (), 0.3, 0)
    (template,) = {task.template for task in held.tasks}
    assert (len(training), len(held.tasks)) == (4, 2)
    assert template not in {run.result.template for run in training}
    with pytest.raises(SetupError, match="too few runs to hold any out"):
        split(taught, None, ["*"], 0.3, 0)


def test_runs_that_did_not_pass_teach_nothing(tmp_path):
    Agent(lambda _: "Four.", store=tmp_path).run("Add 2 and 2")
    with pytest.raises(SetupError, match="no passing runs to learn from, among 1 run"):
        passed_runs([], FolderStore(tmp_path))


class ByCharacter:
    def apply_chat_template(self, messages, add_generation_prompt, **_):
        return "".join(f"<{one['content']}>" for one in messages) + "<" * add_generation_prompt

    def __call__(self, text, **_):
        places = [(at, at + 1) for at in range(len(text))]
        return {"input_ids": list(map(ord, text)), "offset_mapping": places}


def test_only_used_replies_are_learned_and_a_long_trace_is_named(tmp_path):
    replies = [program("nope("), program("finish(4)")]
    agent = Agent(lambda _: replies.pop(0) if replies else "4", store=tmp_path)
    agent.run("Add 2 and 2", check=lambda run: True)
    (example,) = tokenized(passed_runs([], FolderStore(tmp_path)), ByCharacter())
    assert "".join(chr(example.tokens[at]) for at in example.learned) == program("finish(4)") + ">"
    long = agent.run("Add " + "1 + " * 3000, check=lambda run: True)
    with pytest.raises(SetupError, match=f"too long .* in {long.id}"):
        tokenized(passed_runs([long.id], FolderStore(tmp_path)), ByCharacter())


def test_a_shared_beginning_is_computed_once():
    pack = Pack.of([Example([1, 2, 3], [2]), Example([1, 2, 4, 5], [2, 3])])
    assert (pack.tokens, pack.positions) == ([1, 2, 3, 4, 5], [0, 1, 2, 2, 3])
    assert (pack.sources, pack.targets) == ([1, 1, 3], [3, 4, 5])


def test_too_little_memory_or_disk_is_named(tmp_path):
    with pytest.raises(SetupError, match="too little memory"):
        must_recompute(Network(32, 960, 2560, 320, 49152), 1000, 100, 4, 10**9, "on the CPU")
    with pytest.raises(SetupError, match="too little disk"):
        require_disk({tmp_path / "new": 10**18})


@pytest.mark.real_model
@pytest.mark.skipif(not importlib.util.find_spec("trl"), reason="it needs the extra `tune`")
def test_a_few_steps_give_a_model_that_loads(taught):
    base = ["--base", "HuggingFaceTB/SmolLM2-135M-Instruct", "--share", "0.3", "--json"]
    command = [*COMMAND, "tune", "out", "-o", "tuned.gguf", *base]
    made = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert (made["runs"], made["gain"]) == (4, False)
    after = made["comparison"]["arms"]["after"]
    assert after["passed"] + after["failed"] == 2
