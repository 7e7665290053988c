"""Writes held-out.txt and tuning.txt: one task from each of WorkBench's templates.

python benchmarks/workbench/split.py CLONE
"""

import random
import sys
from pathlib import Path

from planloop.bench import Suite, load_suite
from planloop.bench.suites.loader import chosen

HELD_OUT, SEED = 40, 0


def split(suite: Suite) -> dict[str, list[str]]:
    """Each domain has a share of the held-out templates in proportion to its size."""
    tasks = chosen(suite, [], None, SEED, per_template=1).tasks
    places = {}
    for domain in {task.site for task in tasks}:
        own = [task.id for task in tasks if task.site == domain]
        random.Random(f"{SEED} {domain}").shuffle(own)
        places |= {name: (rank + 0.5) / len(own) for rank, name in enumerate(own)}
    held = sorted(places, key=lambda name: (places[name], name))[:HELD_OUT]
    return {
        "held-out": [task.id for task in tasks if task.id in held],
        "tuning": [task.id for task in tasks if task.id not in held],
    }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for name, ids in split(load_suite(f"workbench:{sys.argv[1]}")).items():
        Path(__file__).with_name(f"{name}.txt").write_text("".join(f"{one}\n" for one in ids))
