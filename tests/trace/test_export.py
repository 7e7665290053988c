import pytest
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageParam
from pydantic import TypeAdapter

from planloop import Agent, Message, Model
from planloop.trace.export import NotPassed, conversations, examples_in
from planloop.trace.folder import stored_file
from planloop.trace.store import StoreError
from tests.support import Script, act, completion, plan, program, step
from tests.viewer.support import TOOLS, file_of, long_run, react_run


def replies_in(example):
    return [(m["content"], m["weight"]) for m in example["messages"] if m["role"] == "assistant"]


def learned(run):
    examples = conversations(run.trace)
    return [[text for text, weight in replies_in(one) if weight] for one in examples]


def test_a_react_run_is_one_conversation_without_its_mistakes():
    lamp, kettle = act("price", product="lamp"), act("price", product="kettle")
    replies = [
        lamp,
        "Action: price\nAction Input: {",
        f"{kettle}\nObservation: 1",
        "Final Answer: 25",
    ]
    model = Script(*replies)
    (example,) = conversations(Agent(model, tools=TOOLS, strategy="react").run("Prices").trace)
    assert replies_in(example) == [(lamp, 1), (kettle, 1), (replies[3], 1)]
    assert [m["content"] for m in example["messages"][:-1]] == [
        m.content for m in (*model.prompts[-1][:4], *model.prompts[-1][6:])
    ]


def test_native_calls_and_images_are_what_the_provider_was_sent(serve):
    calls = [("order", {"product": "lamp"}), ("price", {"product": "lamp"})]
    server = serve(completion(calls=calls), "Ordered.")
    run = Agent(server.model, tools=TOOLS, strategy="react", protocol="native").run("Order")
    (example,) = conversations(run.trace)
    assert [message.pop("weight", None) for message in example["messages"]] == [
        *(None, None, 1),
        *(None, None, None, 1),
    ]
    sent = server.requests[-1]
    assert (example["messages"][:5], example["tools"]) == (sent["messages"][:5], sent["tools"])
    assert example["messages"][5] == {"role": "user", "content": sent["messages"][5]["content"][1:]}
    TypeAdapter(list[ChatCompletionMessageParam]).validate_python(example["messages"])
    TypeAdapter(list[ChatCompletionFunctionToolParam]).validate_python(example["tools"])


def test_worked_examples_and_a_rejected_plan_are_not_learned(serve):
    good = plan(step("price", product="lamp"))
    server = serve(plan(step("no_such_tool")), good, "30")
    run = Agent(Model(server.model, small=True), tools=TOOLS, strategy="plan-execute").run(
        "Price a lamp"
    )
    assert learned(run) == [[good], ["30"]]
    assert len(replies_in(conversations(run.trace)[0])) > 2


def test_programs_are_one_conversation_without_those_that_were_invalid():
    sources = ("price('lamp')\nno_such_tool()", "price('pan')", "finish(ask('Why?', 'data'))")
    invalid, raising, good = map(program, sources)
    answer = '"So."'
    run = Agent(Script(invalid, raising, good, answer), tools=TOOLS).run("Prices")
    programs, asked = conversations(run.trace)
    assert replies_in(programs) == [(raising, 1), (good, 1)]
    assert replies_in(asked) == [(answer, 1)]


def test_branches_and_made_up_turns_keep_their_own_replies():
    async def strategy(ctx, task):
        opening = [Message("system", "Be brief."), Message("user", task)]
        first = await ctx.ask(opening)
        await ctx.ask([*opening, Message("assistant", "made up"), Message("user", "And?")])
        for word in ("Left?", "Right?", "Right?"):
            await ctx.ask([*opening, first, Message("user", word)])
        return "done"

    run = Agent(Script("one", "two", "left", "right", "right"), strategy=strategy).run("Go")
    assert learned(run) == [["two"], ["left"], ["one", "right"]]


def test_a_reply_that_was_cut_off_is_not_learned(serve):
    server = serve(completion("Thought: I", finish="length"), "Final Answer: 1")
    run = Agent(server.model, strategy="react", protocol="text").run("One")
    assert learned(run) == [["Final Answer: 1"]]


def test_a_long_run_holds_each_reply_once():
    (replies,) = learned(long_run(None, 300))
    assert replies == [*(act("square", n=n) for n in range(300)), "Final Answer: done"]


def test_a_stored_run_must_have_passed_and_be_whole(tmp_path):
    with pytest.raises(NotPassed, match="is fail"):
        examples_in(stored_file(file_of(tmp_path, react_run(tmp_path))))
    file = file_of(tmp_path, react_run(tmp_path, "kettle"))
    assert len(examples_in(stored_file(file))) == 1
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join(line for line in lines if '"type":"message"' not in line))
    with pytest.raises(StoreError, match="a part of a prompt is missing"):
        examples_in(stored_file(file))
