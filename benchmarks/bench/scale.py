"""Time and memory for many runs of an instant model, and for their report.

Usage: python benchmarks/bench/scale.py [--runs 10000]

It runs the command as a user would, with traces kept, and samples its memory as it goes.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TASKS, STRATEGIES = 100, ("auto", "react")
CODE = '''
import re

def double(number: int) -> int:
    """Double a number."""
    return number * 2

async def instant(messages):
    said = "\\n".join(message.content for message in messages[1:])
    number = int(re.search(r"Double (\\d+)", said)[1])
    if "Action Input" not in messages[0].content:
        return f"```python\\nfinish(double({number}))\\n```"
    if len(messages) == 2:
        return f'Action: double\\nAction Input: {{"number": {number}}}'
    return f"Final Answer: {number * 2 + (number % 5 == 0)}"

TOOLS = [double]
'''


def megabytes(pid: int) -> float:
    found = re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def main(runs: int, folder: Path) -> None:
    (folder / "code_.py").write_text(CODE)
    rows = (f"Double {number},{number * 2}\n" for number in range(TASKS))
    (folder / "tasks.csv").write_text("task,answer\n" + "".join(rows))
    planloop, results = (
        [sys.executable, "-m", "planloop", "bench"],
        folder / "out" / "results.jsonl",
    )
    command = [*planloop, "tasks.csv", "--tools=code_.py", "--model=code_.py:instant", "-o", "out"]
    command += [f"--strategy={name}" for name in STRATEGIES]
    command += [f"--repeats={runs // TASKS // len(STRATEGIES)}"]
    quiet = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    memory, done, started = {}, 0, time.monotonic()
    results.parent.mkdir()
    with subprocess.Popen(command, **quiet) as running:
        while running.poll() is None:
            time.sleep(0.5)
            size = megabytes(running.pid)
            done = results.read_bytes().count(b"\n") if results.exists() else 0
            if done < runs:
                memory[done * 10 // runs] = size
    print(f"{done:,} runs, with their report: {time.monotonic() - started:.1f} s")
    print("MB in each tenth of them:", *(f"{size:.0f}" for size in memory.values()))

    started = time.monotonic()
    again = [*planloop, "report", results, "--json", "--html", "again.html"]
    summary = json.loads(subprocess.check_output(again, cwd=folder))
    print(f"Their report again, with its page: {time.monotonic() - started:.1f} s")
    print({name: (arm["success"], arm["errors"]) for name, arm in summary["arms"].items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().runs, Path(scratch))
