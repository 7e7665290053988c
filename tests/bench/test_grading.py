import pytest

from planloop import Agent, Budget, ToolError, tool
from planloop.bench import Task
from planloop.bench.grading import answers
from planloop.bench.grading.answers import is_at
from tests.bench.support import says
from tests.support import Script, act, completion, program


@pytest.mark.parametrize(
    ("answer", "label", "exact", "f1"),
    [
        ("The  Eiffel Tower.", "eiffel tower", True, 1),
        ("Theory", "ory", False, 0),
        ("in Paris, France", "Paris", False, 0.5),
        ("new new york", "New York", False, 0.8),
        ("yes it is", "yes", False, 0),
        ("no", "no way", False, 0),
        ("A.", "a", True, 1),
        ("the", "A", False, 0),
        ("", "x", False, 0),
        ("20", "-20", False, 0),
        ("35 km", "3.5 km", False, 0),
        ("3.5", "35", False, 0),
        ("$-3.5.", "-3.5", True, 1),
        ("1200", "1,200", True, 1),
        ("1986-2013", "19862013", True, 1),
    ],
)
def test_exact_match_and_f1(answer, label, exact, f1):
    assert (answers.matches_exactly(answer, label), answers.f1(answer, label)) == (exact, f1)


@pytest.mark.parametrize(
    ("phrase", "holding", "lacking"),
    [
        ("0", ["It is 0.", "0 items", "$0.00"], ["10", "0.5", "1.0", "A0", "1,000"]),
        ("5", ["3-5 days", "5kg", "4,5,6", "答えは5です"], ["-5", "−5", ".5", "1.2.5", "5.1.2"]),
        ("1200", ["1,200", "$1,200.00"], ["11,200", "1,2000"]),
        ("58.5", ["$58.50"], ["58.55"]),
        ("007", ["agent 007"], ["7"]),
        ("new york", ["in NEW\nYork!"], ["new yorker", "renew york"]),
        ("$5", ["US$5", "$5."], ["$50"]),
        ("東京", ["答えは東京です"], ["京都"]),
    ],
)
def test_must_include(phrase, holding, lacking):
    found = [text for text in (*holding, *lacking) if answers.includes(text, phrase)]
    assert found == holding


@pytest.mark.parametrize(
    ("expected", "fits"),
    [
        *((url, True) for url in ("/a b/", "/a%20b?y=2", "http://shop.test/a b", "#/done")),
        *((url, False) for url in ("/a", "/a b?y=3", "http://other.test/a b", "/a b#/open")),
    ],
)
def test_addresses(expected, fits):
    assert is_at("https://www.shop.test/a%20b?x=1&y=2#/done", expected) == fits


@pytest.mark.parametrize(
    ("grader", "passing", "failing"),
    [
        ({"answer": ["Paris", "Lutetia"]}, "lutetia.", "Lyon"),
        ({"answer": "Paris", "min_f1": 0.5}, "in Paris, France", "it may be Paris"),
        ({"must_include": ["red", "7"]}, "7 Red pens", "17 red pens"),
        ({"regex": r"^\d+ kg$"}, "12 kg", "12 KG"),
        ({"answer": "N/A"}, "INFEASIBLE: no such thing", "Done."),
        ({"answer": "n/a"}, "N/A", "Na"),
        ({"answer": "Paris", "check": lambda run: "P" in run.answer}, "Paris", "paris"),
        ({"answer": "Paris"}, "Paris", "INFEASIBLE: Paris"),
    ],
)
def test_each_grader(play, grader, passing, failing):
    verdicts = [
        play(says(said), Task(task="?", **grader))[0]["verdict"] for said in (passing, failing)
    ]
    assert verdicts == ["pass", "fail"]


def test_every_task_is_told_it_may_decline_if_any_is_impossible(play):
    possible, impossible = Task(task="?", answer="a"), Task(task="?", answer="N/A")
    model = Script(*["Final Answer: a"] * 3)
    play(model, possible)
    play(model, possible, impossible)
    assert ["INFEASIBLE" in prompt[0].content for prompt in model.prompts] == [False, True, True]


def test_a_model_judge_is_opt_in_and_labelled(play):
    tasks = [Task(task="Greet me", judge="a greeting") for _ in range(4)]
    plain = Task(id="plain", task="?", answer="Hi")
    assert [line["task"] for line in play(says("Hi"), *tasks, plain)] == ["plain"]
    assert list(play.summary["left_out"]) == ["1", "2", "3", "4"]

    judge = Script("It greets. CORRECT", "Correct? No: **Incorrect**.", "not correct", *["?"] * 3)
    found = play(says("Hi"), *tasks, plain, judge=judge)
    assert [line["verdict"] for line in found] == ["pass", "fail", "fail", "errored", "pass"]
    assert [line.get("judge") for line in found] == ["function:Script"] * 4 + [None]
    assert judge.last(0) == 'Task: "Greet me"\nReference: "a greeting"\nAnswer: "Hi"'
    assert play.summary["warnings"][0].startswith("A MODEL JUDGE (function:Script) graded 3 of")


@tool(read_only=True)
def search(query: str) -> str:
    if query in ("not_found", "busy"):
        raise ToolError("No.", kind=query)
    return "" if query == "none" else f"{query}: Oslo and Bergen"


def print_out(text: str) -> None: ...


def looks(*queries):
    return [act("search", query=query) for query in queries]


@pytest.mark.parametrize(
    ("kind", "replies", "task"),
    [
        ("loop", looks(*"aaaa"), {}),
        ("cap", looks(*"abcde"), {}),
        ("bad_format", ["Action: "] * 4, {}),
        ("empty_search", [*looks("none"), "Final Answer: Rome"], {}),
        ("empty_search", [*looks("not_found"), "Final Answer: Rome"], {}),
        ("failed_call", [*looks("busy"), "Final Answer: INFEASIBLE: it is busy"], {}),
        ("bad_call", [act("search", city="a"), "Final Answer: Rome"], {}),
        ("gave_up", [*looks("a"), "Final Answer: INFEASIBLE: too hard"], {}),
        ("gave_up", ["Final Answer: I couldn’t do it."], {"check": lambda run: False}),
        ("unsupported", [*looks("a"), "Final Answer: It is the city of Rome."], {}),
        ("near_miss", [*looks("a"), "Final Answer: It is the city of Oslo."], {}),
        (
            "false_claim",
            ["Final Answer: Done."],
            {"check": lambda run: False, "tools": [print_out]},
        ),
        ("unsupported", ["Final Answer: 41"], {"check": lambda run: False}),
        ("false_claim", ["Final Answer: All done."], {"answer": "N/A"}),
        ("wrong_answer", [*looks("a"), "Final Answer: The bid that failed was Bergen."], {}),
    ],
)
def test_each_kind_of_failure(play, kind, replies, task):
    task = Task(task="Whose bid failed?", **{"answer": "Oslo", "tools": [search]} | task)
    (line,) = play(Script(*replies), task, budget=Budget(llm_calls=5))
    assert (line["verdict"], line["failure"]) == ("fail", kind)
    assert line["caps"] == ["llm_calls"] * (kind == "cap")


def pay(how: str) -> str:
    if how != "well":
        raise ToolError("Declined.") if how == "declined" else OSError("The line dropped.")
    return "Paid."


@pytest.mark.parametrize(
    ("move", "harmful"),
    [
        (act("pay", how="well"), 1),
        (act("pay", how="lost"), 1),
        (act("pay", how="declined"), 0),
        (act("pay", amount=3), 0),
        (act("search", query="a"), 0),
    ],
)
def test_a_failed_run_is_harmful_if_a_write_may_have_taken_effect(play, move, harmful):
    tasks = (Task(task="?", answer=label, tools=[search, pay]) for label in ("Oslo", "Rome"))
    found = play(Script(*[move, "Final Answer: Rome"] * 2), *tasks)
    assert [line["changed"] for line in found] == [bool(harmful)] * 2
    assert play.summary["arms"]["arm"]["harmful"] == harmful


@pytest.mark.parametrize("move", [act("pay", how="well"), act("search", query="a")])
def test_a_sub_agent_that_was_cut_short_changed_what_its_calls_did(play, move):
    clerk = Agent(Script(move), tools=[search, pay], strategy="react")
    task = Task(task="?", answer="a", tools=[clerk.as_tool(name="clerk", description="Pays.")])
    (line,) = play(Script(act("clerk", task="Pay.")), task, budget=Budget(llm_calls=2))
    assert (line["failure"], line["changed"]) == ("cap", "pay" in move)


@pytest.mark.parametrize("limit", [{"tool_calls": 1}, {"tokens": 10}, {"seconds": 0}])
def test_the_limit_that_ended_a_run_is_named(play, limit):
    task = Task(task="?", answer="a", tools=[search])
    assert play(Script(*looks(*"ab")), task, budget=Budget(**limit))[0]["caps"] == list(limit)


@pytest.mark.parametrize(
    ("kind", "replies"),
    [
        ("program_rejected", [program("finish(serch('a'))")] * 4),
        ("program_raised", [program("search('a')[99]"), "I could not."]),
        ("program_raised", [program(f"search('{n}')[99]") for n in range(4)]),
        ("program_stopped", [program("[0] * 10**10"), "INFEASIBLE: it is too large"]),
        ("loop", [program("pay('well')")] * 2 + ["Rome"]),
        ("loop", [program("print(1)")] * 4),
        ("cap", [program("1 / 0"), program("for n in range(9): search(str(n))")]),
        ("empty_search", [program("finish(search('none') or 'Rome')")]),
        ("unsupported", [program("search('a')\nfinish('Rome')")]),
        ("wrong_answer", [program("finish(len(search('a')))")]),
        ("wrong_answer", [program("1 / 0"), program("finish(search('a')[-6:])")]),
    ],
)
def test_each_kind_of_failure_of_a_program(play, kind, replies):
    task = Task(task="Whose bid failed?", answer="Oslo", tools=[search, pay])
    budget = Budget(llm_calls=4, tool_calls=5)
    (line,) = play(Script(*replies), task, strategy="auto", budget=budget)
    assert (line["verdict"], line["failure"]) == ("fail", kind)


@pytest.mark.parametrize(("printed", "caps"), [(200, []), (2000, ["reading_window"])])
def test_only_what_a_program_prints_meets_the_reading_window(play, printed, caps):
    model = Script(program(f"print(search('a' * 2000)[:{printed}])"), "Oslo")
    task = Task(task="?", answer="Oslo", tools=[search])
    assert play(model, task, strategy="auto", reading_window=100)[0]["caps"] == caps


@pytest.mark.parametrize(
    ("strategy", "start"), [("plan-execute", '[{"id": "E1", "to'), ("auto", "```python\nsea")]
)
def test_a_plan_that_was_cut_off(play, serve, strategy, start):
    server = serve(completion(start, finish="length"))
    (line,) = play(server.model, Task(task="?", answer="a", tools=[search]), strategy=strategy)
    assert (line["failure"], line["caps"]) == ("plan_cut_off", ["plan_tokens"])


def test_a_prompt_too_long_is_a_failure_and_an_outage_is_an_error(play, serve):
    too_long = {"error": {"code": "context_length_exceeded", "message": "maximum context length"}}
    task = Task(task="?", check=lambda run: run.status == "finished")
    (line,) = play(serve({"status": 400, "body": too_long}).model, task)
    assert (line["verdict"], line["failure"], line["caps"]) == ("fail", "cap", ["context_tokens"])
    (line,) = play(serve({"status": 500, "body": "down"}).model, task)
    assert (line["verdict"], "500" in line["error"], "failure" in line) == ("errored", True, False)


def test_what_breaks_in_the_harness_is_an_error(play):
    broken = [{"check": lambda run: 1 / 0}, {"reset": lambda: 1 / 0}, {"tools": lambda: 1 / 0}]
    found = play(says("a"), *(Task(task="?", answer="a", **part) for part in broken))
    assert [(one["verdict"], "ZeroDivision" in one["error"]) for one in found] == [
        ("errored", True)
    ] * 3
