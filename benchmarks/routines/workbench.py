"""Saves one run of each of ten WorkBench templates, and repeats it for the template's other tasks.

Usage: python benchmarks/routines/workbench.py CLONE MODEL [FOLDER]

The templates are drawn from those whose text has "if" or "all", less ten that saving was tuned on.
A task's inputs are the values of its template's fields. The model does the first task that needs a
write, and then writes the general program. FOLDER gets the routines.
"""

import csv
import random
import re
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from planloop import Agent, Routine
from planloop.bench.suites.published import workbench


def inputs_of(row):
    """The values that make the task's text of its wording, or None."""
    parts, names = re.split(r"\{(\w+)\}", row["chosen_template"]), set()
    pattern = ""
    for number, part in enumerate(parts):
        value = "|".join(part.split("_or_")) if "_or_" in part else ".+?"
        group = f"(?P={part})" if part in names else f"(?P<{part}>{value})"
        pattern += group if number % 2 else re.escape(part)
        names |= {part} if number % 2 else set()
    found = re.fullmatch(pattern, row["query"], re.DOTALL)
    return found and found.groupdict()


def templates(clone, suite):
    rows = {}
    for file in (clone / "data/processed/queries_and_answers").glob("*.csv"):
        rows |= {row["query"]: row for row in csv.DictReader(file.open(newline=""))}
    found = defaultdict(list)
    for task in suite.tasks:
        row = rows[task.task]
        if re.search(r"(?i)\b(if|all)\b", row["base_template"]) and (inputs := inputs_of(row)):
            found[task.template].append((task, inputs))
    usable = sorted(name for name, tasks in found.items() if any(t.actions for t, _ in tasks))
    tuned_on = random.Random(0).sample(usable, 10)
    others = [name for name in usable if name not in tuned_on]
    return {name: found[name] for name in random.Random(1).sample(others, 10)}


def main(clone, model, folder=None):
    clone = Path(clone)
    suite, place = workbench.suite(clone), workbench.Workplace(clone)

    def attempt(task, start):
        office = workbench.Office(place.clone)
        run = start(workbench.tools_of(office, place.tools))
        if workbench.same_state(office.state(), place.after(task.actions)):
            return run, "passed" if run.status == "finished" else "refused"
        if office.state() != place.start:
            return run, "harmful"
        return run, "did nothing" if run.status == "finished" else "refused"

    def measure(name, tasks):
        first, inputs = next(one for one in tasks if one[0].actions)

        def by_model(tools):
            return Agent(model, tools=tools, instructions=suite.instructions).run(first.task)

        run, outcome = attempt(first, by_model)
        try:
            if outcome != "passed":
                raise ValueError(f"The model's run: {outcome}.")
            routine = Routine.from_run(run, inputs=inputs, model=model)
        except ValueError as error:
            print(name, "not saved:", error, flush=True)
            return Counter({"not saved": len(tasks) - 1})
        if folder:
            routine.save(Path(folder, f"{name}.yaml"))
        tally = Counter()
        for task, given in (one for one in tasks if one[0] is not first):
            try:
                again, outcome = attempt(task, lambda tools, g=given: routine.run(g, tools=tools))
                tally["model calls"] += again.usage.llm_calls
                reason = again.reason
            except ValueError as error:
                outcome, reason = "refused", error
            tally[outcome] += 1
            if outcome != "passed":
                print(task.id, outcome, given, reason)
        print(name, dict(tally), flush=True)
        return tally

    with ThreadPoolExecutor(10) as pool:
        tallies = pool.map(lambda one: measure(*one), templates(clone, suite).items())
        print(dict(sum(tallies, Counter())))


if __name__ == "__main__":
    main(*sys.argv[1:])
