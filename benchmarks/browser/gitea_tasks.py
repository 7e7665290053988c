"""Multi-page tasks on Gitea, graded through its API, and what `auto` and `react` send for them.

The model is scripted: both strategies take the same actions, so this measures the executor and
the prompts, not a model's skill. A loopback Chat Completions server counts each word and
punctuation mark as a token.

Usage: python benchmarks/browser/gitea_tasks.py [TASK ...]
"""

import argparse
import asyncio
import json
import re
import secrets
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web
from packaged import OFFLINE
from scripted_runs import program
from sites import Gitea, gitea

from planloop import Agent, Run
from planloop.toolsets import Browser

STRATEGIES = ("auto", "react")
PICKS = {
    "Issues tab": r"Issues \d",
    "Settings tab": 'link "Settings"',
    "file name": "Name your file",
}


@dataclass(frozen=True)
class Step:
    """`mended_by` is for a step that must fail: the call that the model makes next."""

    tool: str
    args: dict[str, object] = field(default_factory=dict)
    mended_by: "Step | None" = None


@dataclass(frozen=True)
class Task:
    """A goal that starts on the dashboard, a plan for it, and whether Gitea shows it as met."""

    goal: str
    plan: list[Step]
    passed: Callable[[], bool]


def click(target: str, mended_by: Step | None = None) -> Step:
    return Step("click", {"target": target}, mended_by)


def type_text(target: str, text: str) -> Step:
    return Step("type_text", {"target": target, "text": text})


def check(target: str) -> Step:
    return Step("check", {"target": target})


def open_repository(site: Gitea, name: str) -> Step:
    return click(f'the "{site.username}/{name}" link in the repository list')


def add_repository(site: Gitea, name: str) -> str:
    """Make a repository with two issues and two labels, and return its API path."""
    site.api("POST", "/user/repos", {"name": name, "auto_init": True})
    path = f"/repos/{site.username}/{name}"
    for label in ["bugfix", "bug"]:
        site.api("POST", f"{path}/labels", {"name": label, "color": "#ee0701"})
    for server in ["srv-104", "srv-1040"]:
        site.api("POST", f"{path}/issues", {"title": f"Restart {server}"})
    return path


def create_repository(site: Gitea, name: str) -> Task:
    def passed() -> bool:
        made = site.api("GET", f"/repos/{site.username}/{name}")
        return bool(made and made["private"] and not made["empty"]) and (
            made["description"] == "Deployment scripts"
        )

    plan = [
        click("the Create menu in the top bar"),
        click("New Repository in the menu"),
        type_text("Repository Name", name),
        check("Make repository private"),
        type_text("Description", "Deployment scripts"),
        check("the Initialize Repository checkbox"),
        click("the Create Repository button"),
    ]
    goal = f'Create a private repository {name}, with a README, described as "Deployment scripts".'
    return Task(goal, plan, passed)


def open_issue(site: Gitea, name: str) -> Task:
    path = add_repository(site, name)

    def passed() -> bool:
        issue = site.api("GET", f"{path}/issues/3")
        return bool(issue) and (
            (issue["title"], issue["body"]) == ("Backups are late", "Since Monday.")
            and [label["name"] for label in issue["labels"]] == ["bug"]
        )

    plan = [
        open_repository(site, name),
        click("the repository's Issues tab"),
        click("New Issue"),
        click("the Labels dropdown"),
        click('the "bug" label'),
        type_text("the Title field", "Backups are late"),
        type_text("the comment box", "Since Monday."),
        click("Create Issue"),
    ]
    goal = f'In {name}, open an issue "Backups are late" that says "Since Monday.", labelled bug.'
    return Task(goal, plan, passed)


def comment_and_close(site: Gitea, name: str) -> Task:
    path = add_repository(site, name)

    def passed() -> bool:
        states = [site.api("GET", f"{path}/issues/{number}")["state"] for number in (1, 2)]
        comments = [comment["body"] for comment in site.api("GET", f"{path}/issues/1/comments")]
        return states == ["closed", "open"] and comments == ["Restarted at noon."]

    plan = [
        open_repository(site, name),
        click("the repository's Issues tab"),
        click('the issue "Restart srv-104"'),
        type_text("the comment box", "Restarted at noon."),
        click("the Comment button"),
        click("Close Issue"),
    ]
    goal = f'In {name}, comment "Restarted at noon." on the issue about srv-104, and close it.'
    return Task(goal, plan, passed)


def make_milestone(site: Gitea, name: str) -> Task:
    path = add_repository(site, name)

    def passed() -> bool:
        made = site.api("GET", f"{path}/milestones")
        found = [(one["title"], one["description"], (one["due_on"] or "")[:7]) for one in made]
        return found == [("Spring", "Move to the new racks", "2040-04")]

    plan = [
        open_repository(site, name),
        click("the repository's Issues tab"),
        click("the Milestones button next to Labels"),
        click("New Milestone"),
        type_text("Title", "Spring"),
        type_text("Due Date", "2040-04-15"),
        type_text("Description", "Move to the new racks"),
        click("Create Milestone"),
    ]
    goal = f'In {name}, make a milestone "Spring", due on 2040-04-15: "Move to the new racks".'
    return Task(goal, plan, passed)


def edit_settings(site: Gitea, name: str) -> Task:
    path = add_repository(site, name)

    def passed() -> bool:
        now = site.api("GET", path)
        return (now["description"], now["website"]) == ("Runbooks", "https://example.com/runbooks")

    plan = [
        open_repository(site, name),
        click("the repository's Settings tab"),
        type_text("Description", "Runbooks"),
        type_text("the Website field", "https://example.com/runbooks"),
        click("Update Settings under Basic Settings"),
    ]
    goal = f'Describe {name} as "Runbooks", and set its website to https://example.com/runbooks.'
    return Task(goal, plan, passed)


def add_file(site: Gitea, name: str) -> Task:
    path = add_repository(site, name)

    def passed() -> bool:
        latest = site.api("GET", f"{path}/commits")[0]
        files = [file["filename"] for file in latest["files"]]
        return files == [".nojekyll"] and latest["commit"]["message"].strip() == "Skip Jekyll"

    plan = [
        open_repository(site, name),
        click("Add File"),
        click("New File"),
        type_text("the file name field", ".nojekyll"),
        type_text("the commit summary field", "Skip Jekyll"),
        click("the Commit Changes button"),
        click("Confirm in the dialog about an empty file"),
    ]
    goal = f'In {name}, commit an empty file .nojekyll with the message "Skip Jekyll".'
    return Task(goal, plan, passed)


def missing_button(site: Gitea, name: str) -> Task:
    path = add_repository(site, name)

    def passed() -> bool:
        titles = [issue["title"] for issue in site.api("GET", f"{path}/issues")]
        return sorted(titles) == ["Order more disks", "Restart srv-104", "Restart srv-1040"]

    plan = [
        open_repository(site, name),
        click("the repository's Issues tab"),
        click('the "Report a problem" button', mended_by=click("New Issue")),
        type_text("the Title field", "Order more disks"),
        click("Create Issue"),
    ]
    return Task(f'In {name}, open an issue "Order more disks".', plan, passed)


TASKS: dict[str, Callable[[Gitea, str], Task]] = {
    make.__name__: make
    for make in (
        create_repository,
        open_issue,
        comment_and_close,
        make_milestone,
        edit_settings,
        add_file,
        missing_button,
    )
}


def prepare(site: Gitea, name: str) -> Task:
    """Set a task up in a repository of its own."""
    return TASKS[name](site, f"ops-{secrets.randbelow(900_000) + 100_000}")


def script(strategy: str, plan: list[Step]) -> list[dict]:
    """The model's replies, in order."""

    def calling(step: Step) -> dict:
        function = {"name": step.tool, "arguments": json.dumps(step.args)}
        return {"tool_calls": [{"id": secrets.token_hex(4), "function": function}]}

    done = {"content": "Done."}
    if strategy == "react":
        return [*(calling(one) for step in plan for one in (step, step.mended_by) if one), done]
    # A program stops at a step that fails, and the next goes on from the call that mends it.
    programs = [plan, *([s.mended_by, *plan[n + 1 :]] for n, s in enumerate(plan) if s.mended_by)]
    return [{"content": program([vars(step) for step in steps])} for steps in programs]


def pick(asked: object) -> dict | None:
    """The reply to a pick: the first element that fits the step's pattern, or else the first."""
    if not (isinstance(asked, str) and "Which element is meant?" in asked):
        return None
    pattern = next((p for words, p in PICKS.items() if words in asked.partition("\n")[0]), "")
    found = re.search(rf"^(\d+) .*{pattern}", asked, re.M)
    return {"content": found[1] if found else "none"}


def count_tokens(value: object) -> int:
    """Counts in the text that a model reads, without the escapes that JSON adds to a page."""
    if isinstance(value, dict):
        return sum(count_tokens(key) + count_tokens(part) for key, part in value.items())
    if isinstance(value, list):
        return sum(map(count_tokens, value))
    return 0 if value is None else len(re.findall(r"\w+|[^\w\s]", str(value)))


@asynccontextmanager
async def scripted_model(replies: list[dict]) -> AsyncIterator[str]:
    async def answer(request: web.Request) -> web.Response:
        body = await request.json()
        if not (message := pick(body["messages"][-1]["content"]) or (replies and replies.pop(0))):
            return web.json_response({"error": {"message": "The script has ended."}}, status=400)
        read = count_tokens([body["messages"], body.get("tools")])
        usage = {"prompt_tokens": read, "completion_tokens": count_tokens(message)}
        return web.json_response({"choices": [{"message": message}], "usage": usage})

    app = web.Application(client_max_size=2**24)
    app.router.add_post("/chat/completions", answer)
    runner = web.AppRunner(app)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"chat:scripted@http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def attempt(site: Gitea, task: Task, strategy: str) -> Run:
    browser = Browser(site.url, login=site.login, args=OFFLINE)
    async with scripted_model(script(strategy, task.plan)) as model:
        agent = Agent(model, tools=[browser], strategy=strategy)
        return await agent.arun(task.goal, check=lambda _: task.passed())


def faults(task: Task, run: Run) -> list[str]:
    """Where a run left its script, which makes its tokens unfit to compare."""
    results = (e for e in run.trace if e.type == "tool_result" and "choices" not in e.facts)
    errors = [e.text for e in results if e.outcome == "error"]
    planned = sum(step.mended_by is not None for step in task.plan)
    found = [] if run.status == "finished" else [f"{run.status}: {run.reason}"]
    if len(errors) != planned:
        found += [f"{len(errors)} steps failed, and {planned} should have", *errors]
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help=", ".join(TASKS))
    names = parser.parse_args().tasks or list(TASKS)
    if unknown := set(names) - set(TASKS):
        parser.error(f"no such task: {', '.join(sorted(unknown))}")
    runs: dict[tuple[str, str], Run] = {}
    sound = dict.fromkeys(names, True)
    for strategy in STRATEGIES:
        with gitea() as site:  # a fresh copy, so that both strategies see the same lists
            for name in names:
                task = prepare(site, name)
                run = runs[name, strategy] = asyncio.run(attempt(site, task, strategy))
                problems = faults(task, run)
                sound[name] &= run.verdict == "pass" and not problems
                for problem in problems:
                    print(f"{name}, {strategy}: {problem[:600]!r}", file=sys.stderr)
    report(runs, sound)
    return 0 if all(sound.values()) else 1


def report(runs: dict[tuple[str, str], Run], sound: dict[str, bool]) -> None:
    print("Scripted model. Verdict / model calls / input tokens:\n")
    print(f"{'task':<18}", *(f"{strategy:>20}" for strategy in STRATEGIES), "  auto/react")
    for name in sound:
        auto, react = pair = [runs[name, strategy] for strategy in STRATEGIES]
        cells = [f"{r.verdict} / {r.usage.llm_calls} / {r.usage.input_tokens or 0:,}" for r in pair]
        ratio = f"{auto.usage.input_tokens / react.usage.input_tokens:.1%}" if sound[name] else "-"
        print(f"{name:<18}", *(f"{cell:>20}" for cell in cells), f"{ratio:>12}")
    if both := [name for name in sound if sound[name]]:
        planned, reacted = (sum(runs[n, s].usage.input_tokens for n in both) for s in STRATEGIES)
        print(
            f"\nOver the {len(both)} tasks that both passed as scripted: "
            f"{planned:,} against {reacted:,} input tokens, {planned / reacted:.1%}"
        )


if __name__ == "__main__":
    sys.exit(main())
