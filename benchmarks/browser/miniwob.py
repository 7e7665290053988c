"""MiniWoB++ episodes, graded by the page's own reward.

Usage: python benchmarks/browser/miniwob.py [TASK ...] [--seeds N] [--first-seed N] [-v]
           [--model M] [--strategy S ...] [--store DIR]

Without `--model`, a script writes each plan from the goal's text and `rewoo` runs it, so the score
measures the executor and the browser. With `--model`, that model gets the goal and no script.
An episode passes only if its raw reward is 1: a partial reward is a failure, and is counted apart.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from miniwob_plans import WORDINGS, plan_for
from packaged import OFFLINE, Front, plain_chromium, serve_miniwob
from scripted_runs import first_fault, planner

from planloop import Agent, Budget, Run
from planloop.toolsets import Browser

#: A real model's tasks, fixed before any was run: types that take few steps, and no two alike.
FOR_A_MODEL = [
    "choose-list",
    "click-button",
    "click-button-sequence",
    "click-checkboxes",
    "click-collapsible",
    "click-dialog",
    "click-dialog-2",
    "click-link",
    "click-option",
    "click-tab",
    "click-test-2",
    "click-widget",
    "email-inbox-delete",
    "enter-password",
    "enter-text",
    "enter-text-2",
    "focus-text-2",
    "form-sequence-2",
    "login-user",
    "multi-orderings",
]
MODEL_BUDGET = Budget(llm_calls=8)
SCRIPTED_SEEDS = 5

# A few tasks give an object, which also holds the goal's parts. Only its text is taken.
READ_GOAL = "(() => { const goal = core.getUtterance(); return goal.utterance ?? goal; })()"
# Some tasks give their reward at the end of an animation.
READ_REWARD = """(async () => {
  for (let waited = 0; !WOB_DONE_GLOBAL && waited < 1000; waited += 50)
    await new Promise((resolve) => setTimeout(resolve, 50));
  return WOB_DONE_GLOBAL ? WOB_RAW_REWARD_GLOBAL : null;
})()"""


@dataclass(frozen=True)
class Episode:
    task: str
    seed: int
    goal: str


@dataclass(frozen=True)
class Outcome:
    episode: Episode
    run: Run
    #: None if the episode did not end.
    reward: float | None

    @property
    def passed(self) -> bool:
        return self.run.verdict == "pass"

    @property
    def fault(self) -> str:
        ending = "no reward" if self.reward is None else f"reward {self.reward:g}"
        return f"{ending}; {first_fault(self.run) or 'no step failed'}"


def path_of(task: str, seed: int) -> str:
    return f"/miniwob/{task}.html?seed={seed}"


def read_episodes(base: str, tasks: list[str], seeds: range) -> list[Episode]:
    """A run needs its goal before it opens the page. The same seed gives the same goal again."""
    episodes = []
    with plain_chromium() as chromium:
        page = chromium.new_page()
        for task in tasks:
            for seed in seeds:
                page.goto(base + path_of(task, seed))
                episodes.append(Episode(task, seed, page.evaluate(READ_GOAL)))
    return episodes


@dataclass
class Player:
    browser: Browser
    front: Front
    model: str | None
    store: str | None

    def play(self, episode: Episode, strategy: str) -> Outcome:
        self.front.path = path_of(episode.task, episode.seed)
        reward = None

        def check(run: Run) -> bool:
            nonlocal reward
            page = run.environment(self.browser)
            reward = page.evaluate(READ_REWARD)
            if (goal := page.evaluate(READ_GOAL)) != episode.goal:
                raise RuntimeError(f"The page ended with another goal: {goal!r}")
            return reward == 1

        agent = Agent(
            self.model or planner(plan_for(episode.task, episode.goal)),
            tools=[self.browser],
            strategy=strategy,
            budget=MODEL_BUDGET,
            store=self.store,
        )
        run = agent.run(episode.goal, check=check)
        return Outcome(episode, run, reward)


def by_type(
    player: Player, episodes: list[Episode], strategy: str, verbose: bool
) -> Iterator[Outcome]:
    for task, group in groupby(episodes, lambda episode: episode.task):
        outcomes = [player.play(episode, strategy) for episode in group]
        print(f"{task:28} {sum(one.passed for one in outcomes)}/{len(outcomes)}", flush=True)
        for one in outcomes:
            if verbose and not one.passed:
                print(f"    seed {one.episode.seed}: {one.episode.goal}\n    {one.fault}")
        yield from outcomes


def by_episode(
    player: Player, episodes: list[Episode], strategy: str, verbose: bool
) -> Iterator[Outcome]:
    for episode in episodes:
        outcome = player.play(episode, strategy)
        run = outcome.run
        print(
            f"{strategy} {episode.task:24} seed {episode.seed} {run.verdict:7} {run.status:10}",
            f"{run.usage.llm_calls} calls, {run.usage.seconds:.0f} s, {run.id}",
            flush=True,
        )
        if verbose and not outcome.passed:
            print(f"    {episode.goal}\n    {outcome.fault}", flush=True)
        yield outcome


def summary(strategy: str, outcomes: list[Outcome], with_usage: bool) -> str:
    passed = sum(one.passed for one in outcomes)
    partial = sum(0 < (one.reward or 0) < 1 for one in outcomes)
    line = (
        f"{strategy}: {passed}/{len(outcomes)} episodes ({passed / len(outcomes):.1%}) of "
        f"{len({one.episode.task for one in outcomes})} types; "
        f"{partial} of the failures had a partial reward"
    )
    if not with_usage:
        return line
    totals = []
    for figure in ("llm_calls", "input_tokens", "output_tokens"):
        counts = [getattr(one.run.usage, figure) for one in outcomes]
        totals.append("unreported" if None in counts else f"{sum(counts):,}")
    return line + "; in all {} calls, {} input tokens and {} output tokens".format(*totals)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK")
    parser.add_argument("--seeds", type=int, help="episodes of each type: 5, or 1 with --model")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--model", help="a real model, in place of the scripted plans")
    parser.add_argument(
        "--strategy", nargs="+", action="extend", help="rewoo, or auto and react with --model"
    )
    parser.add_argument("--store", help="a folder to keep the traces in")
    parser.add_argument("-v", "--verbose", action="store_true", help="say why each failure failed")
    options = parser.parse_args()
    if unknown := sorted(set(options.tasks) - set(WORDINGS)):
        parser.error(f"Not among the task types measured: {', '.join(unknown)}.")
    if options.seeds is not None and options.seeds < 1:
        parser.error("--seeds must be at least 1.")
    return options


def main() -> None:
    options = read_options()
    real = options.model is not None
    tasks = options.tasks or (FOR_A_MODEL if real else sorted(WORDINGS))
    count = options.seeds or (1 if real else SCRIPTED_SEEDS)
    strategies = options.strategy or (["auto", "react"] if real else ["rewoo"])
    play_all = by_episode if real else by_type
    front = Front()
    lines = []
    with serve_miniwob(front) as base:
        episodes = read_episodes(base, tasks, range(options.first_seed, options.first_seed + count))
        with Browser(base, args=OFFLINE) as browser:
            player = Player(browser, front, options.model, options.store)
            for strategy in strategies:
                outcomes = list(play_all(player, episodes, strategy, options.verbose))
                lines.append(summary(strategy, outcomes, with_usage=real))
    print(f"\nReal model: {options.model}" if real else "\nScripted plans", *lines, sep="\n")


if __name__ == "__main__":
    main()
