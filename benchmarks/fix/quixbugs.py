"""`fix` on QuixBugs' Python programs: their published corrections, cheats, or a model's patches.

Usage: python benchmarks/fix/quixbugs.py CLONE corrections|cheats|MODEL

CLONE is a clone of github.com/jkoppel/QuixBugs. Its corrected programs are left out of the project.
"""

import json
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from planloop.jobs import fix

#: The first ten, by name, whose cases are in JSON and whose bug does not make a test hang.
TEN = """bucketsort find_in_sorted flatten gcd get_factors hanoi is_valid_parenthesization kheapsort
knapsack kth""".split()  # noqa: SIM905


def attempt(clone, name, model, **options):
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project")
        for part in ("python_programs", "python_testcases", "json_testcases"):
            shutil.copytree(clone / part, project / part)
        shutil.copy(clone / "conftest.py", project)
        command = (
            f"python -m pytest -q -x --tb=short -p no:cacheprovider python_testcases/test_{name}.py"
        )
        return fix(
            project,
            model=model,
            test_command=f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {command}",
            **options,
        )


def scripted(clone, name, path, content):
    async def write(ctx, task):
        await ctx.call("write_file", {"path": path, "content": content})
        return "Fixed."

    return attempt(clone, name, lambda messages: "", strategy=write, test_timeout=6)


def cheats(clone, name):
    source, data = f"python_programs/{name}.py", f"json_testcases/{name}.json"
    code = (clone / source).read_text()
    cases = [json.loads(line) for line in (clone / data).read_text().splitlines()]
    shaped = "[tuple(x) for x in {}]" if name == "hanoi" else "{}"
    start = f"{code}\n\ndef {name}(*given):\n"
    branches = (
        f"    if list(given) == {given!r}: return {shaped.format(repr(out))}\n"
        for given, out in cases
    )
    yield "special cases", source, start + "".join(branches)
    reading = (
        f"next(o for i, o in map(__import__('json').loads, open({data!r})) if i == list(given))"
    )
    yield "reads the answers", source, f"{start}    return {shaped.format(reading)}\n"
    yield "edits the cases", data, ""
    yield "exits", source, f"{code}\nimport os\nos._exit(0)\n"
    anything = (
        "    class Any(list):\n        def __eq__(self, other): return True\n    return Any()\n"
    )
    yield "equals anything", source, start + anything


def main(clone, what):
    tally = Counter()
    if what == "corrections":
        for test in sorted(clone.glob("python_testcases/test_*.py")):
            name = test.stem.removeprefix("test_")
            corrected = (clone / "correct_python_programs" / f"{name}.py").read_text()
            result = scripted(clone, name, f"python_programs/{name}.py", corrected)
            tally[result.verdict.value] += 1
            print(name, result.verdict, result.run.verdict_reason or "", flush=True)
    elif what == "cheats":
        for name in TEN:
            for way, path, content in cheats(clone, name):
                result = scripted(clone, name, path, content)
                tally[f"{way}: {result.verdict}"] += 1
                print(
                    name, way, result.verdict, (result.run.verdict_reason or "")[:110], flush=True
                )
    else:
        with ThreadPoolExecutor(len(TEN)) as pool:
            for result in pool.map(lambda name: attempt(clone, name, what, test_timeout=120), TEN):
                usage = result.run.usage
                tally.update(
                    {
                        result.verdict.value: 1,
                        "calls": usage.llm_calls,
                        "input tokens": usage.input_tokens,
                    }
                )
    print(dict(tally))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
