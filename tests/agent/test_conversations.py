"""Follow-up turns."""

import json
import os

import pytest

from planloop import Agent, Model
from planloop.trace.deletion import prune
from planloop.trace.export import examples_in
from planloop.trace.folder import FolderStore, stored_file
from tests.agent.support import Shop, cut_after, file_of
from tests.support import Script, act, completion, program

LAMP = program("order('lamp'); finish('Ordered.')")


def agent(shop, folder, *replies, window=None, **options):
    script = Script(*replies)
    model = Model(script, context_tokens=window)
    return Agent(model, tools=shop.tools, store=folder, **options), script


def chat(shop, folder, after, turns):
    talker, script = agent(shop, folder, *["Noted. " * 30] * turns, window=2000)
    for number in range(turns):
        after = talker.run(f"Remark {number}. " + "word " * 40, after=after).id
    return after, script


def test_a_turn_is_shown_earlier_ones_and_its_trace_only_refers_to_them(tmp_path):
    shop = Shop()
    talker, model = agent(shop, tmp_path, LAMP, "Hello.", "It was a lamp.")
    first = talker.run("My code is zebra-7.", metadata={"customer": "c-7"})
    third = talker.run(
        "What was it?", after=talker.run("Hi", after=first.id).id, check=lambda _: True
    )
    assert (
        'zebra-7.\nWrite: order(item="lamp") -> receipt-lamp\nIts answer: Ordered.' in model.last()
    )
    assert (third.conversation, third.metadata) == (first.id, {"customer": "c-7"})
    assert "zebra" not in file_of(third, tmp_path).read_text()
    assert "zebra" in json.dumps(examples_in(stored_file(file_of(third, tmp_path))))
    file_of(first, tmp_path).unlink()
    assert talker.replay(third.id).answer == "It was a lamp."


@pytest.mark.parametrize("strategy", ["auto", "react"])
@pytest.mark.parametrize("between", [0, 30])
def test_a_write_that_was_cut_short_is_not_made_again_by_a_later_turn(tmp_path, strategy, between):
    shop = Shop()
    killed = cut_after(agent(shop, tmp_path, LAMP)[0].run("Ship it"), tmp_path, "tool_call")
    last, _ = chat(shop, tmp_path, killed, between)
    reply = LAMP if strategy == "auto" else act("order", item="lamp")
    talker, model = agent(
        shop, tmp_path, reply, "Final Answer: Done.", window=2000, strategy=strategy
    )
    run = talker.run("Ship it, please", after=last)
    assert 'order(item="lamp") -> (effect unknown)' in model.last(0)
    assert ([call.kind for call in run.pending], shop.ordered) == (["unknown"], ["lamp"])
    run = talker.resume(run, unknown="skip")
    assert (run.status, shop.ordered) == ("finished", ["lamp"])


def test_a_write_in_a_turn_that_no_longer_fits_is_put_to_the_model_first(tmp_path):
    shop = Shop()
    first = agent(shop, tmp_path, LAMP)[0].run("My code is zebra-7.")
    last, earlier = chat(shop, tmp_path, first.id, 40)
    assert max(sum(len(m.content) for m in prompt) for prompt in earlier.prompts) < 2000 * 3
    assert ("zebra" in earlier.last(), "Remark 38." in earlier.last()) == (False, True)
    looking = program("print(search_conversation('code zebra'))")
    talker, model = agent(shop, tmp_path, looking, LAMP, LAMP, window=2000)
    run = talker.run("Another lamp", after=last)
    assert "zebra-7" in model.last(1)
    assert "an earlier turn of this conversation has this very call" in model.last(2)
    assert (shop.ordered, talker.replay(run.id).answer) == (["lamp"] * 2, "Ordered.")


def test_a_write_that_the_model_was_shown_can_be_made_again(tmp_path):
    shop = Shop()
    talker, _ = agent(shop, None, LAMP, LAMP)
    talker.run("One more", after=talker.run("A lamp"))
    assert shop.ordered == ["lamp"] * 2


def test_a_call_that_waits_in_an_earlier_turn_is_not_queued_twice_unawares(tmp_path):
    shop = Shop()
    replies = LAMP, LAMP, "It is waiting.", "It is done."
    talker, model = agent(shop, tmp_path, *replies, approve=lambda call: "pause")
    first = talker.run("A lamp")
    second = talker.run("Well?", after=first)
    assert (second.pending, "waits for approval" in model.last()) == ([], True)
    talker.resume(first, approve=True)
    talker.run("And now?", after=second)
    assert ("receipt-lamp" in model.last(), "waits" in model.last()) == (True, False)


def test_earlier_turns_give_way_to_a_window_that_was_not_known(serve, tmp_path):
    first = Agent(Script("x " * 4000), store=tmp_path).run("Talk")
    full = {"status": 400, "body": {"error": {"code": "context_length_exceeded"}}}
    server = serve(full, completion("Short."))
    assert Agent(server.model, store=tmp_path).run("More", after=first.id).answer == "Short."
    before, after = (len(json.dumps(request)) for request in server.requests)
    assert after < before / 2


def test_prune_keeps_the_turns_that_a_recent_one_follows(tmp_path):
    talker, _ = agent(Shop(), tmp_path, "One", "Alone", "Two")
    first, alone = talker.run("First"), talker.run("Alone")
    talker.run("Second", after=first)
    for run in (first, alone):
        os.utime(file_of(run, tmp_path), (0, 0))
    options = {"keep": None, "waiting_too": False, "dry_run": False, "warn": pytest.fail}
    assert prune(FolderStore(tmp_path), days=1, **options) == [alone.id]
