import pytest

from planloop import Agent
from tests.support import Script, act


def says(*answers):
    return [f"Thought: Hm. Final Answer: {answer}" for answer in answers]


def run(strategy, bench, *replies, **options):
    model = Script(*replies)
    result = Agent(model, tools=bench.tools, strategy=strategy, **options).run("go")
    assert not model.replies
    return result, model


@pytest.mark.parametrize("protocol", ["text", "json", "xml"])
def test_act_asks_for_no_thought_and_react_im_for_a_narrow_one(bench, protocol):
    def system(strategy):
        return run(strategy, bench, protocol=protocol)[1].prompts[0][0].content.lower()

    assert "thought" in system("react")
    assert "thought" not in system("act")
    assert "what is left to do" in system("react-im")


def test_cot_neither_sees_nor_calls_a_tool(bench):
    result, model = run("cot", bench, act("now"), *says("noon"))
    assert (result.answer, bench.calls) == ("noon", [])
    assert "write_file" not in str(model.prompts[0])


def test_cot_sc_takes_the_majority_of_21(bench):
    replies = [*says(*["-5"] * 8, *["5"] * 3, *["The Nile."] * 5, *["nile"] * 4), "no answer"]
    result, _ = run("cot-sc", bench, *replies)
    assert (result.answer, result.usage.llm_calls) == ("The Nile.", 21)


def test_with_no_vote_there_is_no_answer(bench):
    assert run("cot-sc:2", bench, "hm", "hm")[0].status == "stuck"


def test_one_sample_that_gives_up_is_outvoted(bench):
    assert run("cot-sc:3", bench, *says("INFEASIBLE: no", "a", "a"))[0].answer == "a"


@pytest.mark.parametrize(
    ("steps", "rest", "answer"), [(6, ["Final Answer: r"], "r"), (7, says(*"cc"), "c")]
)
def test_react_has_seven_steps_before_the_fallback(bench, steps, rest, answer):
    searching = [act("search", query=str(n)) for n in range(steps)]
    assert run("react-then-cot-sc:2", bench, *searching, *rest)[0].answer == answer


@pytest.mark.parametrize(
    ("votes", "rest", "answer"), [("aabc", [], "a"), ("abcd", ["Final Answer: r"], "r")]
)
def test_react_takes_over_when_the_majority_is_under_half(bench, votes, rest, answer):
    assert run("cot-sc-then-react:4", bench, *says(*votes), *rest)[0].answer == answer


def test_a_decimal_point_is_not_punctuation(bench):
    assert run("cot-sc:3", bench, *says(".5", "5", "5."))[0].answer == "5"


def test_a_sample_that_fails_abstains_unless_all_do(serve):
    refused = {"status": 400, "body": {"error": {"message": "No."}}}
    assert Agent(serve(refused, *says("a")).model, strategy="cot-sc:3").run("go").answer == "a"
    assert Agent(serve(refused).model, strategy="cot-sc:3").run("go").status == "error"
