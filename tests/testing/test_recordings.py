import pytest

from planloop import Agent, tool
from planloop.testing.recordings import Recordings
from tests.support import Script, act, program


def shop(*, words="Refund it.", amount=5, fails=False, **guards):
    ledger = []

    def refund(order: str) -> int:
        if fails:
            raise KeyError(order)
        ledger.append(amount)
        return amount

    refund.__doc__ = words
    return tool(**guards)(refund), ledger


@pytest.fixture(params=["auto", "react"])
def testing(request, tmp_path, monkeypatch):
    """The first call records, and each later one is that test run again."""
    monkeypatch.delenv("CI", raising=False)
    replies = {
        "auto": [program('refund("A")\nfinish("Done")')],
        "react": [act("refund", order="A"), "Final Answer: Done"],
    }
    model = Script(*replies[request.param])

    def run(refund, approve=lambda call: True, **options):
        agent = Agent(model, tools=[refund], strategy=request.param, approve=approve, store=None)
        return Recordings(tmp_path, "test", afresh=False).run(agent, "Refund A", **options)

    return run


@pytest.mark.parametrize("real_tools", [False, True])
@pytest.mark.parametrize(
    ("before", "now", "said"),
    [
        ({"needs_approval": True}, {}, "needs_approval=False"),
        ({"read_only": False}, {"read_only": True}, "read_only=True"),
    ],
)
def test_a_changed_guard_fails_the_test(before, now, said, real_tools, testing):
    testing(shop(**before)[0])
    assert testing(shop(**before)[0], real_tools=real_tools).answer == "Done"
    with pytest.raises(pytest.fail.Exception, match=f"refund now has {said}"):
        testing(shop(**now)[0], real_tools=real_tools)


def test_a_lost_approver_fails_the_test(testing):
    testing(shop()[0])
    with pytest.raises(pytest.fail.Exception, match="no longer has an approver"):
        testing(shop()[0], approve=None)


def test_real_tools_run_and_a_reworded_prompt_is_no_failure(testing):
    testing(shop()[0])
    refund, ledger = shop(words="Give the money back.")
    assert (testing(refund, real_tools=True).answer, ledger) == ("Done", [5])
    with pytest.raises(pytest.fail.Exception, match="prompt has changed"):
        testing(refund)


@pytest.mark.parametrize("fault", [{"fails": True}, {"amount": 50}])
def test_a_broken_tool_fails_only_with_real_tools(fault, testing):
    testing(shop()[0])
    assert testing(shop(**fault)[0]).answer == "Done"
    with pytest.raises(pytest.fail.Exception, match="the result of refund"):
        testing(shop(**fault)[0], real_tools=True)


def test_a_check_decides_which_results_matter(testing):
    def checked(amount):
        refund, ledger = shop(amount=amount)
        return testing(refund, real_tools=True, check=lambda run: (ledger[0] < 10, "too much"))

    assert [checked(5).verdict, checked(6).verdict] == ["pass", "pass"]
    with pytest.raises(pytest.fail.Exception, match="too much"):
        checked(50)
