"""planloop's own cost beside other runtimes', against a scripted server on loopback.

Usage: pip install . -r benchmarks/overhead/requirements.txt
       python benchmarks/overhead/compare.py [--repeats N] [RUNTIME ...]

planloop stores its traces; the peers store nothing. Runtimes take turns, and medians are reported.
`planloop` is ReAct, as the peers are. `planloop_auto` makes the same tool calls from one program,
so its CPU is for each tool call. In both the tool is a write, whose start is synced to the disk;
in `planloop_reads` it is marked as a read. It reads /proc, so it needs Linux.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).parent
PEERS = ("langchain", "openai_agents", "pydantic_ai")
FIGURES = {
    "cpu_ms": "CPU ms a model call, 100-step run",
    "start_s": "s from process start to first answer",
    "many_s": "s for 200 runs of 6 x 200 ms",
    "peak_mb": "peak MB in that test",
}
NO_TELEMETRY = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "DO_NOT_TRACK": "1",
}


def measure(runtime: str, test: str, url: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, HERE / "contender.py", runtime, test, url, folder]
        started = time.time()
        figures = json.loads(subprocess.check_output(command, env=os.environ | NO_TELEMETRY))
    return {"start_s": figures["answered_at"] - started} if "answered_at" in figures else figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "runtimes",
        nargs="*",
        default=["planloop", "planloop_reads", "planloop_auto", *PEERS, "bare_loop"],
    )
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    samples = defaultdict(list)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, HERE / "server.py"], **pipes) as server:
        url = f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
        for runtime in options.runtimes:
            measure(runtime, "first_answer", url)  # compiles its bytecode
        for test in ["first_answer", "long_run", "many_runs"] * options.repeats:
            for runtime in options.runtimes:
                for figure, value in measure(runtime, test, url).items():
                    samples[runtime, figure].append(value)

    print(f"{'scripted model':38}", *(f"{name:>14}" for name in options.runtimes), " of best peer")
    for figure, title in FIGURES.items():
        row = {name: statistics.median(samples[name, figure]) for name in options.runtimes}
        best = min((row[name] for name in PEERS if name in row), default=None)
        share = f"{row['planloop'] / best:13.2f}" if best and "planloop" in row else ""
        print(f"{title:38}", *(f"{value:14.2f}" for value in row.values()), share)


if __name__ == "__main__":
    main()
