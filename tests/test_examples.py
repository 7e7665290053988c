"""The examples run, and the package works once it is installed."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support import ROOT, program


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_scripted_example():
    printed = output_of(sys.executable, ROOT / "examples" / "scripted.py")
    assert printed == "units_left gave 12\nStock(product='lamp', units=12)\n"


def test_the_shop_example(serve, monkeypatch):
    server = serve(program('if price("kettle") < 40: order("kettles", 2); finish("Ordered.")'))
    monkeypatch.setenv("PLANLOOP_MODEL", server.model)
    printed = output_of(sys.executable, ROOT / "examples" / "shop.py")
    assert printed == "finished pass {'kettle': 2}\nOrdered.\n"


@pytest.mark.parametrize(
    ("name", "replies"),
    [("own_strategy.py", ["release days", "Monday"]), ("own_hooks.py", ["Final Answer: Monday"])],
)
def test_the_custom_agent_examples(name, replies, serve, monkeypatch):
    server = serve(*replies)
    monkeypatch.setenv("PLANLOOP_MODEL", server.model)
    assert output_of(sys.executable, ROOT / "examples" / name) == "Monday\n"
    assert len(server.requests) == len(replies)
    assert "from Monday to Thursday" in server.requests[-1]["messages"][-1]["content"]


def test_a_wheel_works_outside_the_checkout(tmp_path):
    uv = Path(sysconfig.get_path("scripts"), "uv")
    output_of(uv, "build", "--quiet", "--out-dir", tmp_path, ROOT)
    output_of(uv, "venv", "--python", sys.executable, tmp_path / "venv")
    (wheel,) = tmp_path.glob("*.whl")
    constraints = ROOT / "constraints.txt"
    output_of(uv, "pip", "install", "--python", tmp_path / "venv", "-c", constraints, wheel)
    command = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin") / "planloop"
    typed = program("print(search('Kestrel office'))") + "\n\nTallinn"
    arguments = ["run", "Where?", "--docs", ROOT / "examples" / "handbook", "--model", "human"]
    assert output_of(command, *arguments, input=typed, cwd=tmp_path) == "Tallinn\n"
    assert "works from the Tallinn office" in output_of(command, "show", "last", "--full")
