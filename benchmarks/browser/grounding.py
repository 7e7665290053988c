"""How often each grounder binds words to the right element, on real pages.

Usage: python benchmarks/browser/grounding.py [SET ...] [--grounder NAME ...] [--model MODEL] [-v]

A case is right if an acceptable element is chosen, or none where none is right. It is wrong if any
other is chosen. What is left are needless refusals. With `--model`, what the grounder is not sure
of is put to that model, as a run puts it.
"""

import argparse
import asyncio
import statistics
import sys
import time
from collections import Counter
from dataclasses import dataclass

from captured import Case, cases_of
from cases.check import HELD_OUT, SETS
from scipy.stats import binomtest

from planloop import Agent, Budget, Message
from planloop.core.choices import PICK, Choices
from planloop.toolsets.browser.binding import ground, shortlist
from planloop.toolsets.browser.elements import Element
from planloop.toolsets.browser.grounding import GROUNDERS, Grounder, words
from planloop.toolsets.browser.locator import in_words
from planloop.toolsets.browser.shortlist import choices_for


@dataclass
class Judged:
    case: Case
    elements: list[Element]
    chosen: list[Element]
    seconds: float
    offered: tuple[Choices, list[Element]] | None

    @property
    def outcome(self) -> str:
        return self.case.outcome(self.chosen)


def judge(grounder: Grounder, case: Case) -> Judged:
    snapshot, said, action = case.snapshot(), case.given["words"], case.given["action"]
    elements, offered = snapshot.elements, None
    for cached in (words.fold, words.words_of, words.stems_of, words.hint_stems):
        cached.cache_clear()  # or later cases on a page would be quicker than a real step is
    started = time.perf_counter()
    chosen = ground(grounder, said, action, elements)
    seconds = time.perf_counter() - started
    if not chosen:
        ranked = shortlist(grounder, said, action, elements)
        offered = choices_for("target", said, action, snapshot, ranked, str)
    return Judged(case, elements, chosen, seconds, offered)


def put_to(model: str, judged: list[Judged]) -> None:
    async def pick(ctx, one: Judged) -> None:
        choices, listed = one.offered
        reply = await ctx.ask([Message("user", choices.question)], purpose=PICK)
        index = choices.read(reply.content)
        one.chosen = [] if index is None else [listed[index]]

    async def pick_all(ctx, task):
        await ctx.gather(*(pick(ctx, one) for one in unsure))

    unsure = [one for one in judged if one.offered]
    agent = Agent(model, strategy=pick_all, budget=Budget(llm_calls=len(unsure) + 1))
    run = asyncio.run(agent.arun("Pick."))
    if run.status != "finished":
        sys.exit(f"The picks ended as {run.status}: {run.reason}")
    print(f"{len(unsure)} picks, of {run.usage.input_tokens / len(unsure):.0f} tokens on average")


def show_misses(judged: list[Judged]) -> None:
    for one in (one for one in judged if one.outcome != "right"):
        given = one.case.given
        wanted = [element for element in one.elements if element.address in one.case.acceptable]
        listed = one.offered and any(element in one.offered[1] for element in wanted)
        print(f"{one.outcome:8}{one.case.site} {given['page']} {given['action']}: {given['words']}")
        for label, some in (("chose", one.chosen), ("listed" if listed else "wanted", wanted)):
            print(f"{label:>14}", "; ".join(map(in_words, some[:3])))


def wilson(count: int, size: int) -> tuple[float, float]:
    return binomtest(count, size).proportion_ci(method="wilson")


def row(title: str, judged: list[Judged]) -> str:
    counts, size = Counter(one.outcome for one in judged), len(judged)
    shares = (
        "{:4} {:6.1%} ({:5.1%} to {:6.1%})".format(n := counts[k], n / size, *wilson(n, size))
        for k in ("right", "wrong", "refused")
    )
    median = statistics.median(one.seconds for one in judged) * 1000
    return f"{title:24}{size:5}  {'  '.join(shares)}  {median:6.1f}"


def report(name: str, judged: list[Judged]) -> None:
    print(f"{name:24}cases  {'right':>30}{'wrong':>31}{'refused':>31}      ms")
    for site in dict.fromkeys(one.case.site for one in judged):
        print(row(site, [one for one in judged if one.case.site == site]))
    held_out = [one for one in judged if one.case.site in HELD_OUT]
    groups = {
        "fitted on": [one for one in judged if one.case.site not in HELD_OUT],
        "held out": held_out,
        "  written blind": [one for one in held_out if one.case.given.get("blind")],
        "  with no element": [one for one in held_out if not one.case.given["element"]],
    }
    print(*(row(title, some) for title, some in groups.items() if some), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", default=list(SETS))
    parser.add_argument("--grounder", nargs="+", choices=GROUNDERS, default=["context"])
    parser.add_argument("--model", help="the model that picks")
    parser.add_argument("-v", "--verbose", action="store_true", help="show each case not right")
    options = parser.parse_args()
    sys.setrecursionlimit(10_000)
    cases = [case for name in options.sets for case in cases_of(name)]
    for name in options.grounder:
        grounder = GROUNDERS[name]()
        judged = [judge(grounder, case) for case in cases]
        report(name, judged)
        if options.model:
            put_to(options.model, judged)
            report(f"{name} and the pick", judged)
        if options.verbose:
            show_misses(judged)


if __name__ == "__main__":
    main()
