"""Runs one strategy on one list of WorkBench's tasks, all at once.

    python benchmarks/workbench/run.py CLONE held-out auto MODEL FOLDER
    python benchmarks/workbench/run.py CLONE held-out react MODEL FOLDER
    planloop bench report FOLDER

Each strategy has its own folder in FOLDER, so they can run side by side, and one can be deleted and
run again. FOLDER/results.jsonl joins them all. Any further flags go to `planloop bench`.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

HERE = Path(__file__).parent
# WorkBench gives its own agents 20 turns. Its 120 seconds are left out: they would time the server.
MODEL_CALLS = 20


def join(folder: Path) -> None:
    with FileLock(folder / ".lock"), (folder / "results.jsonl").open("w") as joined:
        for file in sorted(folder.glob("*/results.jsonl")):
            # What follows the last line break is still being written.
            for line in map(json.loads, file.read_bytes().split(b"\n")[:-1]):
                if "trace" in line:
                    line["trace"] = f"{file.parent.name}/{line['trace']}"
                print(json.dumps(line), file=joined)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("clone")
    parser.add_argument("tasks", choices=["held-out", "tuning"])
    parser.add_argument("strategy")
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    given, more = parser.parse_known_args()
    ids = (HERE / f"{given.tasks}.txt").read_text().split()
    given.folder.mkdir(parents=True, exist_ok=True)
    flags = {
        "--task": ",".join(ids),
        "--strategy": given.strategy,
        "--model": given.model,
        "--llm-calls": MODEL_CALLS,
        "--concurrency": len(ids),
        "--output": given.folder / Path(given.strategy).name,
    }
    command = [sys.executable, "-m", "planloop", "bench", f"workbench:{given.clone}"]
    try:
        return subprocess.call([*command, *(f"{k}={v}" for k, v in flags.items()), *more])
    finally:
        join(given.folder)


if __name__ == "__main__":
    sys.exit(main())
