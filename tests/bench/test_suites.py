"""The built-in suites, each against its real environment."""

import json
import re
from importlib.util import find_spec

import pytest

from planloop.bench import Task, TextEnv, load_suite
from planloop.bench.suites.loader import chosen
from tests.bench.support import command, lines, says
from tests.support import ROOT, Script, act, plan, program, step


def only(name, *tasks):
    return chosen(load_suite(name), tasks, None, 0)


def outcomes(found):
    return [line.get("failure") or line.get("error") or line["verdict"] for line in found]


def test_tools_grades_whole_numbers(play):
    suite = only("tools", "servers-3")
    said = ["It draws 1,267 W.", "1267.0", "12670", "1267.5", "21,267"]
    assert [play(says(one), suite)[0]["verdict"] for one in said] == ["pass"] * 2 + ["fail"] * 3


@pytest.mark.timeout(400)  # 21 runs in a browser, on a machine that may be busy
def test_the_starved_arm_loses_and_the_gap_closes_with_equal_budgets(tmp_path):
    study = ROOT / "examples" / "study"
    arguments = ["bench", "shop", "--arms", study / "arms.yaml", "--json", "-o", tmp_path]
    arguments += ["--model", f"{study / 'scripted.py'}:shopper"]
    assert "not on equal terms" in command(*arguments).stderr
    arms = ["--arm=react-starved", "--arm=react-matched", "--arm=plan-context"]
    chosen = ["--task=quantity,two,order", "--baseline=plan-context"]
    summary = json.loads(command(*arguments, *arms, *chosen, "--allow-unequal").stdout)
    starved, matched = summary["pairs"]
    assert (starved["different"], starved["difference"] < 0) == (True, True)
    assert (matched["difference"], summary["arms"]["plan-context"]["success"]) == (0, 1)
    assert summary["warnings"][0].startswith("UNEQUAL ARMS: llm_calls is 3 for react-starved")
    assert "reading_window" in summary["arms"]["react-starved"]["caps"]
    assert summary["arms"]["react-matched"]["caps"] == {}
    assert "react-starved ran into its limit of model calls (llm_calls 3) in 7 of 7 runs" in (
        " ".join(summary["warnings"])
    )


def test_each_arm_has_its_own_grounder_and_each_task_its_own_start(tmp_path):
    rows = "".join(f"<li>{n} <a href='done.html?who={n}'>Open</a>" for n in ("Ash", "Elm", "Oak"))
    (tmp_path / "list.html").write_text(f"<ul>{rows}</ul>")
    (tmp_path / "done.html").write_text("<p>Done")
    done = (tmp_path / "done.html").as_uri()
    rows = f"Open,list.html,{done}?who=Oak\nStay,done.html,{done}\n"
    (tmp_path / "t.csv").write_text(f"task,start url,url\n{rows}")
    reply = plan(step("click", target='the last "Open" link'))
    (tmp_path / "opener.py").write_text(
        f"def model(messages): return {reply!r} if 'shortest' in messages[0].content else 'ok'"
    )
    (tmp_path / "arms.yaml").write_text(
        "model: opener.py:model\nstrategy: rewoo\n"
        "arms: {a: {grounder: context}, b: {grounder: overlap}}"
    )
    command("bench", tmp_path / "t.csv", "--arms", tmp_path / "arms.yaml", "-o", tmp_path / "out")
    found = {(line["task"], line["arm"]): line["verdict"] for line in lines(tmp_path / "out")}
    assert found == {("1", "a"): "pass", ("1", "b"): "fail", ("2", "a"): "pass", ("2", "b"): "pass"}


def test_miniwob_gives_each_run_its_episodes_goal(play):
    async def model(messages):
        text = re.search(r'Task: Enter "(.+?)"', messages[-1].content)
        typing = step("type_text", target="the text field", text=text[1] if text else "")
        is_planning = "shortest plan" in messages[0].content
        return plan(typing, step("click", target='"Submit"')) if is_planning else "Done."

    suite = only("miniwob", "enter-text", "enter-text-2")
    assert outcomes(play(model, suite, strategy="rewoo")) == ["pass", "false_claim"]
    assert len(load_suite("miniwob").tasks) == 130


def test_todomvc_is_graded_by_the_list(play):
    field = 'the "What needs to be done?" field'
    items = ("Buy milk", "Walk the dog", "Pay the rent")
    adding = [step("type_text", target=field, text=text, submit=True) for text in items]
    hiding = step("check", target='the checkbox for "Buy milk"'), step("click", target='"Active"')
    model = Script(plan(*adding), "Done.", plan(*adding, *hiding), "Done.")
    suite = only("todomvc", "vanillajs-add", "vanillajs-delete")
    assert outcomes(play(model, suite, strategy="rewoo")) == ["pass", "false_claim"]


def test_fix_fails_a_patch_that_only_fits_its_test(play):
    edits = [("width + height", "width * height"), ("a + b / 2", "3")]
    replies = [
        r
        for old, new in edits
        for r in (act("edit_file", path="lib.py", old=old, new=new), "Final Answer: Fixed.")
    ]
    assert outcomes(play(Script(*replies), only("fix", "area", "mean"))) == ["pass", "false_claim"]


@pytest.mark.skipif(not find_spec("textworld"), reason="needs the textworld extra")
def test_textworld_is_won_by_following_the_games_own_text(play):
    async def model(messages):
        opening = messages[1].content
        way = re.search(r"\b(north|south|east|west)\b", opening)[1]
        moves = ["save", f"go {way}", "take coin"][len(messages) // 2 - 1 :]
        assert "$$" not in opening
        return act("act", command=moves[0]) if moves else "Final Answer: Won."

    suite = only("textworld", "coin-1")
    assert outcomes(play(model, suite) + play(says("Won."), suite)) == ["pass", "false_claim"]


class Door:
    """The same game in each engine's convention."""

    def __init__(self, style):
        self.style, self.closed = style, False

    def reset(self):
        return {"gym": "A door.", "gymnasium": ("A door.", {}), "batch": (["A door."], {})}[
            self.style
        ]

    def step(self, command):
        won = command == (["open door"] if self.style == "batch" else "open door")
        return {
            "gym": ("Ok.", float(won), won, None),
            "gymnasium": ("Ok.", float(won), won, False, {}),
            "batch": (["Ok."], [0], [won], {"won": [won]}),
        }[self.style]

    def close(self):
        self.closed = True


def test_a_later_program_may_make_the_same_move_again(play):
    game, knock = TextEnv(lambda: Door("gym")), program("act('knock')")
    model = Script(knock, knock, "No luck.")
    task = Task(task="Get out.", tools=[game], check=lambda run: run.environment(game).won)
    assert play(model, task, strategy="auto")[0]["usage"]["tool_calls"] == 2


@pytest.mark.parametrize("style", ["gym", "gymnasium", "batch"])
def test_any_reset_and_step_environment(play, style):
    doors = []
    game = TextEnv(lambda: doors.append(Door(style)) or doors[-1], commands="Try: open X.")
    task = Task(task="Get out.", tools=[game], check=lambda run: run.environment(game).won)
    moves = act("act", command="open\ndoor"), act("act", command="look"), "Final Answer: Out."
    model = Script(*moves, act("act", command="kick door"), "Final Answer: Out.")
    assert outcomes(play(model, task, task)) == ["pass", "false_claim"]
    assert "A door.\n\nTry: open X." in model.last(0)
    assert "no more commands are taken" in model.last(2)
    assert [door.closed for door in doors] == [True, True]
