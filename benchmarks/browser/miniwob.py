"""MiniWoB++ episodes under scripted plans, graded by the page's own reward.

Usage: python benchmarks/browser/miniwob.py [TASK ...] [--seeds N] [--first-seed N] [-v]

A script writes each program from the goal's text and `auto` runs it, so the score measures the
runtime and the browser. `planloop bench miniwob` measures a model.
An episode passes only if its raw reward is 1: a partial reward is a failure, and is counted apart.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from miniwob_plans import WORDINGS, plan_for
from packaged import OFFLINE, Front, plain_chromium, serve_miniwob
from scripted_runs import first_fault, planner

from planloop import Agent, Run
from planloop.bench.suites.builtin.miniwob import READ_GOAL, READ_REWARD, path_of
from planloop.toolsets import Browser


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
    store: str | None

    def play(self, episode: Episode) -> Outcome:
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
            planner(plan_for(episode.task, episode.goal)),
            tools=[self.browser],
            store=self.store,
        )
        run = agent.run(episode.goal, check=check)
        return Outcome(episode, run, reward)


def by_type(player: Player, episodes: list[Episode], verbose: bool) -> Iterator[Outcome]:
    for task, group in groupby(episodes, lambda episode: episode.task):
        outcomes = [player.play(episode) for episode in group]
        print(f"{task:28} {sum(one.passed for one in outcomes)}/{len(outcomes)}", flush=True)
        for one in outcomes:
            if verbose and not one.passed:
                print(f"    seed {one.episode.seed}: {one.episode.goal}\n    {one.fault}")
        yield from outcomes


def summary(outcomes: list[Outcome]) -> str:
    passed = sum(one.passed for one in outcomes)
    partial = sum(0 < (one.reward or 0) < 1 for one in outcomes)
    return (
        f"Scripted plans: {passed}/{len(outcomes)} episodes ({passed / len(outcomes):.1%}) of "
        f"{len({one.episode.task for one in outcomes})} types; "
        f"{partial} of the failures had a partial reward"
    )


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK")
    parser.add_argument("--seeds", type=int, default=5, help="episodes of each type")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--store", help="a folder to keep the traces in")
    parser.add_argument("-v", "--verbose", action="store_true", help="say why each failure failed")
    options = parser.parse_args()
    if unknown := sorted(set(options.tasks) - set(WORDINGS)):
        parser.error(f"Not among the task types measured: {', '.join(unknown)}.")
    if options.seeds < 1:
        parser.error("--seeds must be at least 1.")
    return options


def main() -> None:
    options = read_options()
    seeds, front = range(options.first_seed, options.first_seed + options.seeds), Front()
    with serve_miniwob(front) as base:
        episodes = read_episodes(base, options.tasks or sorted(WORDINGS), seeds)
        with Browser(base, args=OFFLINE) as browser:
            player = Player(browser, front, options.store)
            outcomes = list(by_type(player, episodes, options.verbose))
    print(f"\n{summary(outcomes)}")


if __name__ == "__main__":
    main()
