"""Lists the source files whose functions a scripted ReAct run with one tool and no store calls.

Usage: python benchmarks/overhead/files.py
"""

import asyncio
import sys
import threading
from pathlib import Path

import planloop
from planloop import Agent

ROOT = Path(planloop.__file__).parent
files = set()


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def run():
    replies = ['Action: add\nAction Input: {"a": 1, "b": 2}', "Final Answer: 3"]
    agent = Agent(lambda messages: replies.pop(0), tools=[add], strategy="react")
    assert asyncio.run(agent.arun("Add 1 and 2.")).answer == "3"


def note(frame, event, argument):
    if event == "call" and (file := Path(frame.f_code.co_filename)).is_relative_to(ROOT):
        files.add(str(file.relative_to(ROOT)))


if __name__ == "__main__":
    run()  # once first, so that importing a module does not count as passing through it
    threading.setprofile(note)
    sys.setprofile(note)
    run()
    sys.setprofile(None)
    print(*sorted(files), f"{len(files)} files", sep="\n")
