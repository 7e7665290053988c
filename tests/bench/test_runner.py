import asyncio
import json
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import permutations

import pytest
from filelock import FileLock

from planloop import Budget, Model, tool
from planloop.bench import Arm, Suite, Task, compare, report
from planloop.bench.runner.benchmark import interleaved
from tests.bench.support import SHOP, command, lines, says, shop_files
from tests.support import ROOT, Script, act, completion

QUIZ = Suite(Task(task=f"Question {n}", answer="a") for n in range(6))


def react(name, model=None, **settings):
    return Arm(name, model=model or says("a"), strategy="react", **settings)


def cells(folder):
    return Counter((line["task"], line["arm"], line["repeat"]) for line in lines(folder))


def test_a_users_own_suite_from_the_command(tmp_path):
    arguments = [*shop_files(tmp_path), "--baseline", "react", "--repeats", 2]
    done = command("bench", *arguments, "--json")
    summary = json.loads(done.stdout)
    auto, other = summary["arms"].values()
    # Runs overlap, and pass only if each has a cart of its own.
    assert (done.exit_code, auto["pass_k"], other["pass_k"]) == (0, [1, 1], [0.75, 0.75])
    assert (other["failures"], summary["pairs"][0]["difference"]) == ({"false_claim": 2}, 0.25)
    assert json.loads(command("bench", "report", summary["results"], "--json").stdout) == summary

    again = command("bench", *arguments)
    assert "16 of its runs are in" in again.stderr
    assert "false claim of success" in again.stdout
    (tmp_path / "store.py").write_text(SHOP.replace("cart.append(product)", "pass"))
    assert json.loads(command("bench", *arguments, "--json").stdout)["arms"]["auto"]["success"] == 0


def test_a_benchmarks_trace_replays_with_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command("bench", *shop_files(tmp_path, 1), "-o", "out")
    (tmp_path / "store.py").unlink()
    for line in lines("out"):
        replayed = command("replay", f"out/{line['trace']}")
        assert (replayed.exit_code, replayed.stdout) == (0, "Done.\n")
        assert "belongs to a benchmark" in command("resume", f"out/{line['trace']}").stderr
    assert len(lines("out")) == 2


def test_state_in_a_module_beside_the_tools_is_each_runs_own(tmp_path):
    code = SHOP.replace("cart = []", "from basket_ import cart")
    (tmp_path / "basket_.py").write_text("cart = []")
    command("bench", *shop_files(tmp_path, 3, code), "--repeats", 2, "-o", tmp_path / "out")
    assert [line["verdict"] for line in lines(tmp_path / "out")] == ["pass"] * 12


def test_so_is_a_module_that_a_tool_imports_late(tmp_path):
    code = SHOP.replace("cart = []", "").replace(
        "    cart.a", "    from late_ import cart\n    cart.a"
    )
    code = code.replace("    return cart ==", "    from late_ import cart\n    return cart ==")
    (tmp_path / "late_.py").write_text("cart = []")
    command("bench", *shop_files(tmp_path, 2, code), "--concurrency=1", "-o", tmp_path / "out")
    assert [line["verdict"] for line in lines(tmp_path / "out")] == ["pass"] * 4


def test_the_example_suite(serve, tmp_path):
    replies = ["Final Answer: 12", "Final Answer: 13", act("restock", product="kettle", count=5)]
    server = serve(*replies, "Final Answer: ok", "Final Answer: ok", "Final Answer: N/A")
    flags = ["--strategy=react", "--protocol=text", "--concurrency=1", "-o", tmp_path]
    command("bench", ROOT / "examples/bench/tasks.yaml", "--model", server.model, *flags)
    assert [line["verdict"] for line in lines(tmp_path)] == ["pass", "fail", "pass", "fail", "pass"]


def test_arms_take_turns_at_going_first():
    order = "".join(cell.arm for cell in interleaved("uvwxyz", "ABC", 1))
    assert sorted(order[n : n + 3] for n in range(0, 18, 3)) == list(
        map("".join, permutations("ABC"))
    )
    assert "".join(cell.arm for cell in interleaved("u", "AB", 2)) == "ABBA"


def test_runs_overlap_up_to_the_limit_unless_they_share_a_reset():
    flying, most, seeds = 0, Counter(), defaultdict(list)

    async def slow(messages):
        nonlocal flying
        flying += 1
        most[kind] = max(most[kind], flying)
        await asyncio.sleep(0.02)
        flying -= 1
        return "Final Answer: a"

    with_reset = Suite(QUIZ.tasks[:3], reset=lambda task, seed: seeds[seed].append(task.id))
    for kind, suite in {"free": QUIZ, "shared": with_reset}.items():  # noqa: B007
        compare(suite, [react("x", slow), react("y", slow)], concurrency=3, repeats=2)
    assert most == {"free": 3, "shared": 1}
    # Each task and repeat has a seed of its own, and both arms get it.
    assert sorted(seeds.values()) == [[task] * 2 for task in "112233"]


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ({"budget": Budget(llm_calls=2)}, "llm_calls is 30 for x but 2 for y"),
        ({"budget": Budget(seconds=1.5)}, "seconds is not set for x but 1.5 for y"),
        ({"reading_window": 500}, "reading_window is 6,000 for x but 500 for y"),
        ({"params": {"max_output_tokens": 16}}, "max_tokens is not set for x but 16 for y"),
        ({"seed": 1}, "seed is 0 for x but 1 for y"),
        ({"params": {"seed": 7}}, "model_seed is not set for x but 7 for y"),
    ],
)
def test_unequal_arms_are_refused_or_said_at_the_top(setting, said, tmp_path):
    arms = [react("x"), react("y", **setting)]
    with pytest.raises(ValueError, match=said):
        compare(QUIZ, arms, folder=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    compare(QUIZ, arms, folder=tmp_path / "out", allow_unequal=True, concurrency=1)
    alone = shutil.copy(tmp_path / "out" / "results.jsonl", tmp_path / "copy.jsonl")
    assert report(alone)["warnings"][0].startswith(f"UNEQUAL ARMS: {said}.")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--strategy", "reakt"], "The arm reakt: There is no strategy"),
        (["--strategy", "auto", "--strategy", "auto"], "Two arms are named auto"),
        (["--baseline", "cot"], "The baseline cot is not among the arms"),
        (["--repeats", "0"], "from 1 to 10,000 repeats"),
        (["--total-usd", "1"], "the price of chat:m"),
        (["--docs", "gone"], "no folder of documents"),
        (["--check", "gone.py:f"], "no Python file"),
        (["--grounder", "best"], "A grounder is"),
        (["--arms", "gone.yaml"], "gone.yaml cannot be read"),
        (["--ray", "127.0.0.1:1"], "Ray cluster"),
    ],
)
def test_a_mistake_is_refused_before_any_model_call(flags, cause, serve):
    server = serve("a")
    done = command("bench", "tools", "--model", server.model, *flags)
    assert (done.exit_code, server.requests) == (2, [])
    assert cause in done.stderr


def test_clustering_by_template_needs_templates_before_any_run(serve, tmp_path):
    server, suite = serve("a"), tmp_path / "t.csv"
    suite.write_text("task,answer\nq,a\n")
    done = command("bench", suite, "--model", server.model, "--cluster=template")
    assert (done.exit_code, server.requests, "no templates" in done.stderr) == (2, [], True)


def test_the_spending_cap_holds_over_a_resume(serve, tmp_path):
    server = serve(completion("a", usage=(1_000_000, 0)))
    (tmp_path / "t.csv").write_text("task,answer\n" + "Question,a\n" * 10)
    arguments = [tmp_path / "t.csv", "--model", server.model, "--price=1,1", "-o", tmp_path / "o"]
    for cap, runs, status in [(5.5, 5, 1), (5.5, 5, 1), (8, 8, 1), (99, 20, 0)]:
        done = command("bench", *arguments, "--total-usd", cap)
        assert (len(server.requests), len(lines(tmp_path / "o")), done.exit_code) == (
            runs,
            runs,
            status,
        )
        assert ("Unfinished" in done.stdout, "spending cap" in done.stderr) == (bool(status),) * 2


def test_one_runaway_run_is_stopped_at_the_cap(serve, tmp_path):
    steps = [completion(calls=[("count", {"n": n})], usage=(1_000_000, 0)) for n in range(30)]
    server = serve(*steps)

    def count(n: int) -> int:
        return n

    arm = react("x", Model(server.model, price=(1, 1)))
    compare(Suite(QUIZ.tasks, tools=[count]), [arm], folder=tmp_path, total_usd=2.5)
    assert (len(server.requests), lines(tmp_path)) == (3, [])


def test_runs_that_turn_out_dear_share_what_is_left(serve, tmp_path):
    cheap = [completion("a", usage=(1000, 0))] * 20
    dear = [completion(calls=[("count", {"n": n})], usage=(1_000_000, 0)) for n in range(300)]
    server = serve(*cheap, *dear)
    suite = Suite(QUIZ.tasks, tools=[tool(lambda n: n, name="count")])
    arm = react("x", Model(server.model, price=(1, 1)))
    compare(suite, [arm], folder=tmp_path, repeats=9, total_usd=20, concurrency=4)
    assert 20 <= len(server.requests) - 20 <= 20 + 4  # by one reply for each run in flight


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_benchmark_goes_on(stop, tmp_path):
    waiting = (
        "    while product == 'item6' and pathlib.Path('hold').exists(): await asyncio.sleep(1)\n"
    )
    code = "import asyncio, pathlib\n" + SHOP.replace('    if "Action', waiting + '    if "Action')
    arguments = ["bench", *shop_files(tmp_path, 8, code), "--concurrency=2", "-o", tmp_path / "out"]
    (tmp_path / "hold").touch()
    with subprocess.Popen([sys.executable, "-m", "planloop", *arguments], cwd=tmp_path) as first:
        while len(lines(tmp_path / "out")) < 12 and first.poll() is None:
            time.sleep(0.05)
        first.send_signal(stop)
    assert first.returncode == {signal.SIGINT: 130, signal.SIGKILL: -9}[stop]
    before = lines(tmp_path / "out")
    with (tmp_path / "out" / "results.jsonl").open("a") as file:
        file.write('{"task": "7", "arm": "au')

    assert command(*arguments).exit_code == 0
    assert lines(tmp_path / "out")[:12] == before
    assert list(cells(tmp_path / "out").values()) == [1] * 16


def test_a_folder_takes_more_but_nothing_different(tmp_path):
    compare(Suite(QUIZ.tasks[:2]), [react("x")], folder=tmp_path)
    compare(QUIZ, [react("x"), react("y")], folder=tmp_path, repeats=2)
    assert list(cells(tmp_path).values()) == [1] * 24
    with pytest.raises(ValueError, match="from before the arm y changed"):
        compare(QUIZ, [react("y", instructions="Be brief.")], folder=tmp_path)
    with pytest.raises(ValueError, match="from before the task 1 changed"):
        compare(Suite([Task(task="Question 0", answer="b")]), [react("x")], folder=tmp_path)
    with pytest.raises(ValueError, match="not on equal terms"):
        compare(QUIZ, [react("z", budget=Budget(llm_calls=1))], folder=tmp_path)
    with pytest.raises(ValueError, match="from before the task 1 changed"):
        compare(Suite([replace(QUIZ.tasks[0], values={"n": 2})]), [react("x")], folder=tmp_path)
    with FileLock(tmp_path / ".lock"), pytest.raises(ValueError, match="still running"):
        compare(QUIZ, [react("x")], folder=tmp_path)


def test_a_folder_of_format_1_is_taken_up_but_not_by_todays_auto(tmp_path):
    old = shutil.copytree(ROOT / "tests" / "cases" / "bench-v1", tmp_path / "old")
    before = lines(old)
    files = shop_files(tmp_path, code=(old / "store.txt").read_text())
    arguments = ["bench", *files, "--repeats", 2, "-o", old]
    assert "from before the arm auto changed" in command(*arguments).stderr
    assert command(*arguments, "--strategy=react").exit_code == 0
    assert (lines(old)[:8], len(lines(old))) == (before, 12)


def test_errors_stay_until_they_are_retried_and_are_then_still_counted(tmp_path):
    model = Script(*["Final Answer: a"] * 4)
    compare(QUIZ, [react("x", model)], folder=tmp_path)
    model.replies += ["Final Answer: a"] * 2
    assert compare(QUIZ, [react("x", model)], folder=tmp_path)["arms"]["x"]["errors"] == 2
    arm = compare(QUIZ, [react("x", model)], folder=tmp_path, retry_errors=True)["arms"]["x"]
    assert (arm["passed"], arm["errors"], arm["retried"], len(lines(tmp_path))) == (6, 0, 2, 8)
