"""How many tool tasks a real model solves under each strategy.

Usage: python benchmarks/real_model.py [--model M] [--tuning] [STRATEGY[:PROTOCOL] ...]
"""

import argparse
from collections import Counter

from tool_tasks import HELD_OUT, TUNING, Task

from planloop import Agent, Budget

BUDGET = Budget(llm_calls=12)


def measure(model: str, arm: str, tasks: list[Task], store: str | None) -> str:
    strategy, _, protocol = arm.partition(":")
    solved: Counter[int] = Counter()
    runs = []
    for task in tasks:
        agent = Agent(
            model,
            tools=task.tools,
            strategy=strategy,
            protocol=protocol or None,
            budget=BUDGET,
            store=store,
        )
        run = agent.run(task.text, check=lambda run, task=task: task.solved_by(run.answer))
        runs.append(run)
        solved[task.steps] += run.verdict == "pass"
        said = run.answer or run.reason
        print(f"{run.verdict} {run.id[-8:]} {run.usage.llm_calls} {task.text} {said!r}", flush=True)

    sizes = Counter(task.steps for task in tasks)
    by_length = ", ".join(f"{solved[steps]}/{sizes[steps]}" for steps in sorted(sizes))
    means = [
        sum(getattr(run.usage, figure) or 0 for run in runs) / len(runs)
        for figure in ("llm_calls", "input_tokens", "seconds")
    ]
    return (
        f"{arm}: {solved.total()}/{len(tasks)} solved (by steps: {by_length}); a task took "
        "{:.1f} calls, {:.0f} input tokens and {:.1f} s".format(*means)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arms", nargs="*", default=["auto", "react"])
    parser.add_argument("--model", default="local")
    parser.add_argument("--tuning", action="store_true", help="use the tasks tuned on")
    parser.add_argument("--store", help="a folder to keep the traces in")
    options = parser.parse_args()
    tasks = TUNING if options.tuning else HELD_OUT
    lines = [measure(options.model, arm, tasks, options.store) for arm in options.arms]
    print(f"\nReal model: {options.model}", *lines, sep="\n")


if __name__ == "__main__":
    main()
