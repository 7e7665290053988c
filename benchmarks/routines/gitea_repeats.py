"""Routines saved from scripted `react` and `auto` runs on Gitea, repeated in another repository.

Each repeat is graded through Gitea's API.

Usage: python benchmarks/routines/gitea_repeats.py [TASK ...]
"""

import asyncio
import sys
from itertools import count

from common import OFFLINE, gitea, gitea_tasks

from planloop import Routine
from planloop.toolsets import Browser

_numbers = count(100_001)


def save(site, name: str, strategy: str, **inputs: str) -> Routine:
    repository = f"ops-{next(_numbers)}"
    task = gitea_tasks.TASKS[name](site, repository)
    run = asyncio.run(gitea_tasks.attempt(site, task, strategy))
    return Routine.from_run(run, inputs={"repository": repository, **inputs})


def repeat(site, browser: Browser, name: str, strategy: str) -> bool:
    routine, repository = save(site, name, strategy), f"web-{next(_numbers)}"
    task = gitea_tasks.TASKS[name](site, repository)
    run = routine.run({"repository": repository}, tools=[browser], check=lambda _: task.passed())
    return report(f"{name}, {strategy}", run, routine)


def repeat_with_awkward_text(site, browser: Browser, strategy: str) -> bool:
    """Every value is new, and the issue that is named has a look-alike."""
    first = {"issue": "Restart srv-104", "comment": "Restarted at noon."}
    routine, repository = (
        save(site, "comment_and_close", strategy, **first),
        f"web-{next(_numbers)}",
    )
    path = gitea_tasks.add_repository(site, repository)
    title, comment = 'Disk "b" is full [e3] #E1', "See {{password}}, #E2 and ${issue}."
    for one in (title, f"{title}, again"):
        site.api("POST", f"{path}/issues", {"title": one})

    def passed(_) -> bool:
        states = [site.api("GET", f"{path}/issues/{number}")["state"] for number in (1, 2, 3, 4)]
        comments = [one["body"] for one in site.api("GET", f"{path}/issues/3/comments")]
        return states == ["open", "open", "closed", "open"] and comments == [comment]

    inputs = {"repository": repository, "issue": title, "comment": comment}
    return report(
        f"awkward text, {strategy}", routine.run(inputs, tools=[browser], check=passed), routine
    )


def report(name: str, run, routine: Routine) -> bool:
    print(f"{name:<28} {run.status}, {run.verdict}, {run.usage.llm_calls} model calls", flush=True)
    worked = (run.status, run.verdict, run.usage.llm_calls) == ("finished", "pass", 0)
    if not worked:
        print(run.reason, routine, sep="\n", file=sys.stderr)
    return worked


def main() -> int:
    names = sys.argv[1:] or list(gitea_tasks.TASKS)
    with gitea() as site, Browser(site.url, login=site.login, args=OFFLINE) as browser:
        worked = [repeat_with_awkward_text(site, browser, one) for one in gitea_tasks.STRATEGIES]
        worked += [repeat(site, browser, n, one) for n in names for one in gitea_tasks.STRATEGIES]
    print(f"Scripted model. {sum(worked)} of {len(worked)} repeats passed with no model call.")
    return 0 if all(worked) else 1


if __name__ == "__main__":
    sys.exit(main())
