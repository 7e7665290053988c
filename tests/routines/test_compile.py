"""What a run becomes, judged by what the routine then does for another record."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planloop import Agent, Context, Routine, tool
from tests.routines.support import loaded, react
from tests.support import Script, act, plan, program, step

TASK = "Resize the server of Alder to large"
INPUTS = {"customer": "Alder", "size": "large"}
CALLS = [
    ("find", {"name": "Alder"}),
    ("resize", {"server_id": 4101, "size": "large"}),
    ("server", {"server_id": 4101}),
]
ACTS = [act(name, **args) for name, args in CALLS]
FIND, ID = step("find", name="Alder"), "#E1[1][server][id]"
PLAN = plan(FIND, step("resize", server_id=ID, size="large"), step("server", server_id=ID))
PROGRAM = """
number = next(one for one in find("Alder") if one["name"] == "Alder")["server"]["id"]
resize(number, size="large")
finish(server(number))
"""
SCRIPTS = {
    "react": ("react", [*ACTS, "Final Answer: Done."]),
    "failed calls": ("react", [act("nope"), act("find", name="Aldr"), *ACTS, "Final Answer: Ok"]),
    "rewoo": ("rewoo", [PLAN, "Done."]),
    "plan-execute": ("plan-execute", [PLAN, "Done."]),
    "extract": (
        "plan-execute",
        [
            plan(
                FIND,
                step("extract", source="#E1", question="Which id?"),
                step("resize", server_id="#E2", size="large"),
                step("server", server_id="#E2"),
            ),
            *("4101", "Done."),
        ],
    ),
    "auto": ("auto", [program(PROGRAM)]),
    "a look first": (
        "auto",
        [
            program('for one in find("Alder"): print(one["name"], one["server"])'),
            program('resize(4101, "large"); finish(server(4101))'),
        ],
    ),
    "explore": ("auto", [program('finish(explore("Do it"))'), *ACTS, "Final Answer: Ok"]),
    "failed programs": (
        "auto",
        [program("for ("), program(PROGRAM.replace("large", "huge")), program(PROGRAM)],
    ),
}


@pytest.mark.parametrize(("strategy", "replies"), SCRIPTS.values(), ids=list(SCRIPTS))
def test_a_copied_id_is_looked_up_again_and_never_a_neighbours(strategy, replies, fleet):
    run = Agent(Script(*replies), tools=fleet.tools, strategy=strategy).run(TASK)
    routine = Routine.from_run(run, inputs=INPUTS)
    assert "4101" not in str(routine)
    assert routine.constants == []
    assert any("no longer guard" in note for note in routine.notes) == (
        len(replies) > 2 or "print" in replies[0]
    )

    again = routine.run({"customer": "Birch", "size": "medium"}, tools=fleet.tools)
    assert (again.status, again.usage.llm_calls) == ("finished", 0)
    assert again.answer == {"id": 4102, "size": "medium"}
    assert again.task == "Resize the server of Birch to medium"
    absent = routine.run({"customer": "Elm", "size": "large"}, tools=fleet.tools)
    assert absent.status == ("stuck" if PROGRAM in replies[-1] else "infeasible")
    assert fleet.changes == ["Alder", "Birch"]


def test_a_value_that_was_read_back_must_come_back(fleet):
    routine = Routine.from_run(react(TASK, fleet.tools, *CALLS), inputs=INPUTS)

    async def resize(server_id: int, size: str) -> None:
        """Say nothing, and do nothing."""

    run = routine.run(
        {"customer": "Birch", "size": "tiny"}, tools=[fleet.find, resize, fleet.server]
    )
    assert run.status == "stuck"
    assert 'size equals "tiny"' in run.reason


def test_a_sub_agents_calls_stand_in_for_it(fleet):
    inner = Agent(Script(*ACTS, "Final Answer: Ok"), tools=fleet.tools, strategy="react").as_tool()
    routine = Routine.from_run(react(TASK, [inner], ("agent", {"task": "Do it"})), inputs=INPUTS)
    run = routine.run({"customer": "Cedar", "size": "medium"}, tools=[inner])
    assert (run.status, run.usage.llm_calls, fleet.changes) == ("finished", 0, ["Alder", "Cedar"])


def test_a_tool_that_calls_others_is_one_step(fleet):
    async def both(ctx: Context, name: str) -> None:
        """Find and resize."""
        found = await ctx.call("find", {"name": name})
        await ctx.call("resize", {"server_id": found.value[-1]["server"]["id"], "size": "large"})

    tools = [both, *fleet.tools]
    run = react(TASK, tools, ("both", {"name": "Alder"}))
    Routine.from_run(run, inputs={"customer": "Alder"}).run({"customer": "Birch"}, tools=tools)
    assert fleet.changes == ["Alder", "Birch"]


@pytest.mark.parametrize(
    ("reply", "used", "wanted"),
    [
        ("Opened ticket T-{n} for {name}.", "T-{n}", "T-{n}"),
        ("Opened ticket T-{n} for {name}.", "See T-{n}, {name}", "See T-{n}, {name}"),
        ("Hello.\nReply to {name}.{n}@example.com.", "{name}.{n}@example.com", None),
        ('{{"ticket": {{"url": "https://t.example/{n}"}}}}', "https://t.example/{n}", None),
        ('{{"id": {n}}}', "/tickets/{n}/close", None),
        ('{{"{name}": "key-{n}", "Other": "key-1"}}', "key-{n}", None),
        ("Other, code: 11\n{name}, code: {n}\n{name} Two, code: 12", "{n}", None),
        ("Owner of {name}: Ann O'Hara-{n} (away)", "Ann O'Hara-{n}", None),
    ],
)
def test_a_value_is_copied_out_of_text_too(reply, used, wanted):
    numbers, sent = {"Alder": 731, "Birch": 90210}, []

    def open_ticket(name: str) -> str:
        return reply.format(name=name, n=numbers[name])

    def send(text: str) -> None:
        sent.append(text)

    first, tools = used.format(name="Alder", n=731), [open_ticket, send]
    run = react("Help Alder", tools, ("open_ticket", {"name": "Alder"}), ("send", {"text": first}))
    again = Routine.from_run(run, inputs={"who": "Alder"}).run({"who": "Birch"}, tools=tools)
    assert sent == [first, (wanted or used).format(name="Birch", n=90210)], again.reason


def test_a_loop_and_a_condition_are_kept(fleet):
    steps = plan(
        step("find", name="Alder", expect={"part": "0.server.id", "less_than": 4104}),
        step("resize", for_each="#E1", server_id="#item[server][id]", size="large"),
    )
    run = Agent(Script(steps, "Done."), tools=fleet.tools, strategy="plan-execute").run(TASK)
    routine = Routine.from_run(run, inputs=INPUTS)
    routine.run({"customer": "Cedar", "size": "medium"}, tools=fleet.tools)
    barred = routine.run({"customer": "Elm", "size": "medium"}, tools=fleet.tools)
    assert (barred.status, "less than 4104" in barred.reason) == ("infeasible", True)
    assert fleet.changes == ["Alder Europe", "Alder", "Cedar Two", "Cedar"]


def test_constants_are_listed_and_an_input_keeps_its_type():
    orders = []

    def order(code, count, note):
        orders.append((code, count, note))

    run = react("Order 3 of 042", [order], ("order", {"code": "042", "count": 3, "note": "rush"}))
    routine = Routine.from_run(run, inputs={"code": "042", "count": "3"})
    assert routine.constants == [("line 7", "note", "rush")]
    assert routine.inputs == {"code": "042", "count": 3}
    routine.run({"code": "007", "count": "12"}, tools=[order])
    assert orders[-1] == ("007", 12, "rush")
    with pytest.raises(ValueError, match="count is a number"):
        routine.run({"code": "007", "count": "1,200"}, tools=[order])


def test_what_may_be_the_first_records_own_is_noted():
    def fetch(url: str, copies: int, tray: int) -> None: ...

    run = react("Print 2", [fetch], ("fetch", {"url": "/jobs/17/", "copies": 2, "tray": 2}))
    short, address = Routine.from_run(run, inputs={"count": 2}).notes
    assert ("copies, tray" in short, "/jobs/17/ for every row" in address) == (True, True)


def test_a_choice_that_cannot_be_explained_is_noted(fleet):
    calls = ("find", {"name": "Alder"}), ("resize", {"server_id": 4100, "size": "large"})
    routine = Routine.from_run(react(TASK, fleet.tools, *calls), inputs=INPUTS)
    assert "chose item 0 of a list of 2" in routine.notes[0]


@pytest.mark.parametrize(
    ("inputs", "hint"),
    [
        ({"customer": "Alderney"}, "No step of the run used 'Alderney'"),
        ({"customer": "Alder", "other": "alder"}, "same value"),
        ({"the name": "Alder"}, "letters, digits"),
        ({"customer": " "}, "needs the one value"),
    ],
)
def test_an_input_that_cannot_work_is_refused(inputs, hint, fleet):
    with pytest.raises(ValueError, match=hint):
        Routine.from_run(react(TASK, fleet.tools, *CALLS), inputs=inputs)


def test_a_run_that_cannot_be_repeated_is_refused(fleet):
    doubled = plan(
        FIND,
        step("extract", source="#E1", question="Twice the count?"),
        step("resize", server_id=ID, size="#E2"),
    )
    runs = {
        "failed its check": react(TASK, fleet.tools, *CALLS, check=lambda run: False),
        "ended as infeasible": Agent(Script("INFEASIBLE: no"), tools=fleet.tools).run(TASK),
        "no tool call that worked": react(TASK, fleet.tools),
        "the model worked size out": Agent(
            Script(doubled, '"four"', "Ok"), tools=fleet.tools, strategy="plan-execute"
        ).run(TASK),
    }
    for hint, run in runs.items():
        with pytest.raises(ValueError, match=hint):
            Routine.from_run(run)


def test_saving_replaces_only_a_routine(fleet, tmp_path):
    routine = Routine.from_run(react(TASK, fleet.tools, *CALLS), inputs=INPUTS)
    loaded(tmp_path)
    routine.save(tmp_path / "routine.yaml")
    assert str(Routine.load(tmp_path / "routine.yaml")) == str(routine)
    (tmp_path / "rows.csv").write_text("customer\nAlder\n")
    with pytest.raises(ValueError, match="would be lost"):
        routine.save(tmp_path / "rows.csv")
    assert (tmp_path / "rows.csv").read_text() == "customer\nAlder\n"


_MARKS = ["#E1", "#!E1", "#item", "${a}", "${}", "${", "$", "#", "{{a}}", "[0]", ".a", ": ", " #"]
_AWKWARD = st.lists(
    st.sampled_from([*_MARKS, "'", '"', "\\", "\n", " ", "007", "no", "1.10", "- "])
    | st.text(max_size=3),
    max_size=6,
).map("".join)


@settings(max_examples=60)
@given(constant=_AWKWARD, value=_AWKWARD.filter(str.strip))
def test_any_text_stays_text(constant, value):
    sent = []

    @tool
    async def send(whole: str, inside: str, fixed: str) -> None:
        sent.append((whole, inside, fixed))

    args = {"whole": "Alder", "inside": f"{constant} Alder {constant}", "fixed": constant}
    run = react(f"Write {constant} to Alder", [send], ("send", args))
    Routine.from_run(run, inputs={"who": "Alder"}).run({"who": value}, tools=[send])
    assert sent[1:] == [(value, f"{constant} {value} {constant}", constant)]
