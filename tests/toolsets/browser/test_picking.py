"""Where the grounder is not sure, the model picks from a short list, or says "none"."""

import re

import pytest

from planloop import Agent, Routine
from planloop.core.choices import Choices
from tests.support import program

ROWS = "".join(
    f"<tr><td>{name}<td><button onclick=\"fetch('/gone/{name}', {{method: 'POST'}}); "
    f"this.closest('tr').remove()\">Wegwerfen</button>"
    for name in ("srv-104", "srv-1040", "srv-7", "srv-8")
)
PAGE = f"<a href=/lost>Lost your login?</a> <a href=/prices>Prices</a><table>{ROWS}</table>"
FORGOT = 'click("the forgot password link")\nfinish("Done.")'


class Model:
    """Gives its replies in turn, and answers a pick with the first line that holds `wanted`."""

    def __init__(self, wanted, *replies):
        self.wanted, self.replies, self.questions = wanted, list(replies), []

    def __call__(self, messages):
        if "Which element is meant?" not in (question := messages[-1].content):
            return self.replies.pop(0)
        self.questions.append(question)
        found = re.search(rf"^(\d+) .*{self.wanted}", question, re.M)
        return found[1] if found else "none"


@pytest.fixture(autouse=True)
def _pages(site):
    site.pages = {"/": PAGE, "/lost": "Ask the desk."}


def gone(site):
    return [path.removeprefix("/gone/") for path in site.requests if path.startswith("/gone")]


def test_the_program_goes_on_after_one_short_call(site, browser, tmp_path):
    links = "".join(f"<a href=/{n}>Chapter {n} of the handbook</a> " for n in range(500))
    site.pages["/"] += links
    model = Model("Lost your login", program(FORGOT))
    agent = Agent(model, tools=[browser], store=tmp_path)
    run = agent.run("Find out how to get in.")
    assert (run.answer, run.usage.llm_calls, site.requests[-1:]) == ("Done.", 2, ["/lost"])
    assert len(model.questions[0]) < 2200
    assert agent.replay(run.id).answer == "Done."
    assert len(model.questions) == 1


def test_none_fails_the_step_and_the_model_sees_the_page_as_it_is(site, browser):
    seen = []

    def model(messages):
        seen.append(messages[-1].content)
        return [program(f"click('Wegwerfen for \"srv-7\"')\n{FORGOT}"), "none", "No."][
            len(seen) - 1
        ]

    assert Agent(model, tools=[browser]).run("Get in.").answer == "No."
    assert "/lost" not in site.requests
    assert ("no element fits" in seen[2], "srv-8" in seen[2]) == (True, True)
    assert not re.search(r"^\W*srv-7 \|", seen[2].rpartition("<page")[2], re.M)


@pytest.mark.parametrize("target", ['the delete button for "srv-10"', "Wegwerfen"])
def test_nobody_is_asked_about_a_missing_record_or_a_tie(site, browser, target):
    model = Model("Wegwerfen", program(f"click({target!r})"), "No.")
    Agent(model, tools=[browser]).run("Delete it.")
    assert (model.questions, gone(site)) == ([], [])


def test_only_rows_that_hold_the_quotation_are_offered(site, browser):
    model = Model("Wegwerfen", program("click('the scrap button for \"srv-104\"')"), "Done.")
    Agent(model, tools=[browser]).run("Delete it.")
    assert ("srv-1040" in model.questions[0], gone(site)) == (False, ["srv-104"])


def test_the_approver_is_shown_what_was_picked(site, browser):
    asked, model = [], Model("Lost your login", program(FORGOT), "No.")
    Agent(model, tools=[browser], approve=lambda call: bool(asked.append(call))).run("Get in.")
    assert [call.target["element"] for call in asked] == ['link "Lost your login?"']
    assert "/lost" not in site.requests


def test_the_approver_is_shown_where_a_drag_ends(site, browser):
    site.pages["/"] = "<div draggable=true>Card</div><p><button>Papierkorb</button>"
    asked, model = [], Model("Papierkorb", program('drag("Card", "the waste basket")'), "No.")
    Agent(model, tools=[browser], approve=lambda call: bool(asked.append(call))).run("Bin it.")
    assert [call.target["element"].partition(" to ")[2] for call in asked] == [
        'button "Papierkorb"'
    ]


def test_a_loop_asks_once_and_its_routine_never(site, browser):
    loop = """
    for row in read_records():
        if len(name := list(row.values())[0]) == 5:
            click(f'the scrap button for "{name}"')
    """
    model = Model("Wegwerfen", program(loop + FORGOT.replace("\n", "\n    ")))
    model.wanted = "(?:Wegwerfen|Lost your login)"
    run = Agent(model, tools=[browser]).run("Scrap the short ones.")
    assert (gone(site), len(model.questions)) == (["srv-7", "srv-8"], 2)

    routine = Routine.from_run(run)
    site.requests.clear()
    again = routine.run(tools=[browser])
    assert (again.answer, again.usage.llm_calls) == ("Done.", 0)
    assert (gone(site), site.requests[-1]) == (["srv-7", "srv-8"], "/lost")

    site.pages["/"] = PAGE.replace("Wegwerfen", "Entsorgen")
    site.requests.clear()
    stuck = routine.run(tools=[browser])
    assert (stuck.status, stuck.usage.llm_calls, gone(site)) == ("stuck", 0, [])


def test_words_that_mean_another_link_each_time_are_asked_about_each_time(site, browser):
    site.pages["/"] = "".join(f"<a href=/?p={n}>{n}</a> " for n in (1, 2, 3))
    model = Model('"2"', program('for _ in "ab": click("the following page")\nfinish(0)'))
    Agent(model, tools=[browser]).run("Page on.")
    assert len(model.questions) == 2


@pytest.mark.parametrize(
    ("reply", "index"),
    [
        ("2", 1),
        ("**2**\nIt is the only link.", 1),
        ('2 link "Pier 12"', 1),
        ("none", None),
        ("None, though 2 is close", None),
        ('"2"', 1),
        ('"none" - 2 is only similar', None),
        ("I can't tell, maybe 2", None),
        ("1 or 2", None),
        ("0", None),
        ("4", None),
        ("", None),
    ],
)
def test_a_reply_that_hedges_picks_nothing(reply, index):
    assert Choices("target", "?", ["a", "b", "c"], ["a", "b", "c"]).read(reply) == index
