"""Tasks of several pages on five real apps, graded on what the server holds afterwards.

Usage: python benchmarks/browser/app_tasks.py --model MODEL [--strategy NAME] [APP_OR_TASK ...]

Each task gets a fresh copy of its app, and starts signed in. The traces go in planloop's store.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from cases.check import SITES
from packaged import OFFLINE
from tasks import Task

from planloop import Agent, Budget
from planloop.core.choices import PICK
from planloop.core.run import Run
from planloop.toolsets import Browser
from planloop.util.files import home

APPS = ("roundup", "dokuwiki", "redmine", "wordpress", "calibre_web")
BUDGET = Budget(llm_calls=60, tool_calls=200, seconds=3600)


def attempt(app: str, task: Task, model: str, strategy: str) -> Run:
    with SITES[app]() as site:
        browser = Browser(site.url + task.start, login=site.login, args=OFFLINE)
        agent = Agent(model, tools=[browser], strategy=strategy, budget=BUDGET, store=home())
        run = agent.run(task.text, check=lambda _: task.passed(site))
    print(row(task.id, [run]), run.status, run.id, flush=True)
    return run


def row(title: str, runs: list[Run]) -> str:
    picks = sum(getattr(event, "purpose", "") == PICK for run in runs for event in run.trace)
    passes = sum(run.verdict == "pass" for run in runs)
    calls = sum(run.usage.llm_calls for run in runs)
    tokens = sum(run.usage.input_tokens or 0 for run in runs)
    return f"{title:40}{passes:7}{calls:7}{picks:7}{tokens:14,}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="APP_OR_TASK", default=APPS)
    parser.add_argument("--model", required=True)
    parser.add_argument("--strategy", default="auto")
    parser.add_argument("--jobs", type=int, default=1, help="tasks at a time")
    options = parser.parse_args()
    tasks = [
        (app, task)
        for app in APPS
        for task in import_module(f"tasks.{app}").TASKS
        if {app, task.id} & set(options.names)
    ]
    print(f"{options.strategy:40} passes  calls  picks  input tokens")
    with ThreadPoolExecutor(options.jobs) as pool:
        runs = list(pool.map(lambda one: attempt(*one, options.model, options.strategy), tasks))
    print(row(f"{len(runs)} tasks", runs))


if __name__ == "__main__":
    main()
