"""From a trace's file to the steps that the page is given."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planloop import Agent
from planloop.trace.events import Planned
from planloop.trace.folder import stored_file
from planloop.trace.store import StoreError
from planloop.viewer.outline import Graph
from planloop.viewer.runs import Follower
from tests.support import ROOT, Script, act, plan, step
from tests.viewer.support import (
    IMAGE,
    TOOLS,
    append,
    cut_after,
    file_of,
    frozen_run,
    paused_and_resumed,
    react_run,
    steps_of,
)

FROZEN = ROOT / "tests" / "cases" / "trace-v1.jsonl"
RESUME = ("", "resume", {"planloop": "0", "model": "m", "budget": {}, "seconds": 0})


def nodes_of(steps):
    return [{node["id"]: node for node in one["nodes"]} for one in steps if one["nodes"]]


def titled(steps, start):
    return [one for one in steps if one["title"].startswith(start)]


def test_the_frozen_trace_opens():
    run = Follower(stored_file(FROZEN)).changes()
    usage = run["heading"]["usage"]
    assert run["damage"] is None
    assert sum(one["kind"] == "model" for one in run["steps"]) == usage["llm_calls"]
    assert not [one for one in run["steps"] if one["state"] == "running"]


def test_a_repair_holds_its_own_calls(store):
    steps = steps_of(file_of(store, frozen_run(store)))
    (repair,) = titled(steps, "Repair")
    inside = [one["title"] for one in steps if one["parent"] is not None]
    assert inside == ["repair", 'price(product="kettle")', "repair"]
    assert {one["parent"] for one in steps} == {None, repair["id"]}
    assert (repair["label"], repair["tag"]) == ("E2", "repaired")
    assert titled(steps, "order")[0]["preview"] == "Ordered a kettle."


def test_an_old_explore_step_and_a_failed_repair_show_whole(store):
    steps = steps_of(file_of(store, frozen_run(store, "explored")))
    (nodes,) = nodes_of(steps)
    assert (nodes["E1"]["state"], nodes["E2"]["repair"]) == ("ok", "repair failed")
    inside = [one["title"] for one in steps if one["parent"] == nodes["E1"]["step"]]
    assert inside == ["explore", 'price(product="lamp")', "explore"]
    (failed,) = titled(steps, 'price(product="pan")')
    assert (failed["effect"], failed["error_kind"]) == ("none", "tool_error")


def test_a_sub_agents_plan_is_its_own(store):
    helper = Agent(Script(plan(step("price", product="pan")), "No."), tools=TOOLS, strategy="rewoo")
    outer = Script(plan(step("agent", task="Price a pan"), step("price", product="lamp")), "30")
    run = Agent(outer, tools=[helper.as_tool(), *TOOLS], strategy="plan-execute", store=store).run(
        "Prices"
    )
    steps = steps_of(file_of(store, run))
    first, second = nodes_of(steps)
    assert [node["state"] for node in first.values()] == ["ok", "ok"]
    assert [node["state"] for node in second.values()] == ["error"]
    inside = [one["title"] for one in steps if one["parent"] == titled(steps, "agent")[0]["id"]]
    assert inside == ["Sub-agent ready", "plan", "Plan 1", 'price(product="pan")', "solve"]


def test_nodes_show_loops_false_conditions_and_skips(store):
    steps = [
        step("price", product="#item", for_each=["lamp", "kettle"]),
        step("price", product="lamp", expect={"less_than": 10}),
        step("order", product="lamp"),
    ]
    agent = Agent(Script(plan(*steps), "No."), tools=TOOLS, strategy="plan-execute", store=store)
    run = agent.run("Order if cheap")
    (nodes,) = nodes_of(steps_of(file_of(store, run)))
    assert (nodes["E1"]["calls"], nodes["E2"]["condition"]) == (2, False)
    assert (nodes["E3"]["state"], nodes["E3"]["after"]) == ("skipped", ["E1", "E2"])


@given(st.lists(st.tuples(st.booleans(), st.sets(st.integers(0, 8), max_size=2)), max_size=9))
def test_a_node_stands_after_all_that_it_waits_for(shape):
    steps = [
        {
            "id": f"E{n}",
            "tool": "write" if writes else "read",
            "args": {"x": [f"#E{k}" for k in used if k < n]},
        }
        for n, (writes, used) in enumerate(shape)
    ]
    nodes = Graph(Planned(number=1, steps=steps), {"read": True, "write": False}).step.nodes
    for n, (writes, used) in enumerate(shape):
        for k in range(n):
            if writes or shape[k][0] or k in used:
                assert nodes[k]["column"] < nodes[n]["column"]


def test_a_pause_is_shown_and_takes_no_time(store):
    file = file_of(store, paused_and_resumed(store))
    run = Follower(stored_file(file)).changes()
    assert (run["heading"]["status"], run["heading"]["answer"]) == ("finished", "Done.")
    assert [one["tag"] for one in titled(run["steps"], "Approval")] == ["put off", "allowed"]
    assert run["steps"][-1]["at"] < 3600
    assert nodes_of(run["steps"])[0]["E1"]["state"] == "ok"
    cut_after(file, "approval_request")
    assert nodes_of(steps_of(file))[0]["E1"]["state"] == "paused"


def test_a_call_that_was_cut_short_and_made_again(store):
    model = Script(plan(step("order", product="lamp")), "Done.")
    run = Agent(model, tools=TOOLS, strategy="plan-execute", store=store).run("Order")
    call, result = (e for e in run.trace if e.type in ("tool_call", "tool_result"))
    file = file_of(store, run)
    cut_after(file, "tool_call")
    assert steps_of(file)[-1]["state"] == "running"
    append(file, RESUME, (call.path, "cut_short", call.data | {"choice": "retry"}))
    assert nodes_of(steps_of(file))[0]["E1"]["state"] == "cut"
    append(file, *((event.path, event.type, event.data) for event in (call, result)))
    steps = steps_of(file)
    orders = [(one["state"], one["effect"]) for one in titled(steps, "order")]
    assert orders == [("cut", "unknown"), ("ok", "done")]
    assert "It was made again." in titled(steps, "Outcome unknown")[0]["preview"]
    node = nodes_of(steps)[0]["E1"]
    assert (node["state"], node["step"]) == ("ok", steps[-1]["id"])


def test_a_sub_agent_that_was_paused_is_taken_up_again(store):
    helper = Agent(Script("[]", "No."), tools=TOOLS, strategy="plan-execute")
    outer = Script(plan(step("agent", task="Think")), "No.")
    run = Agent(outer, tools=[helper.as_tool()], strategy="plan-execute", store=store).run("Ask")
    file = file_of(store, run)
    cut_after(file, "opened")
    append(file, ("", "run_end", run.trace[-1].data | {"status": "paused"}))
    assert titled(steps_of(file), "agent")[0]["state"] == "paused"
    append(file, RESUME, ("1/0", "rejected", {"reason": "It is empty."}))
    assert titled(steps_of(file), "agent")[0]["state"] == "running"


def test_a_file_read_as_it_grows_adds_up_to_the_whole(store, tmp_path):
    whole, growing = file_of(store, frozen_run(store)), tmp_path / "growing.jsonl"
    data = whole.read_bytes()
    follower, cursor, steps, messages = Follower(stored_file(growing)), "", {}, {}
    for size in [*range(data.index(b"\n"), len(data), 97), len(data)]:
        with growing.open("ab") as file:
            file.write(data[file.tell() : size])
        changes = json.loads(json.dumps(follower.changes(cursor)))
        assert (changes["whole"], changes["damage"]) == (not cursor, None)
        cursor = changes["cursor"]
        steps |= {one["id"]: one for one in changes["steps"]}
        messages |= changes["messages"]
    expected = Follower(stored_file(whole)).changes()
    assert (list(steps.values()), messages) == (expected["steps"], expected["messages"])
    assert follower.changes(cursor)["steps"] == []
    assert [found for _, found in follower.images()] == [("image/png", IMAGE)]


def test_a_replaced_file_is_read_again(store):
    first, second = (file_of(store, react_run(store, name)) for name in ("lamp", "kettle"))
    follower = Follower(stored_file(first))
    cursor = follower.changes()["cursor"]
    second.replace(first)
    changes = follower.changes(cursor)
    assert (changes["whole"], changes["heading"]["answer"]) == (True, "A kettle.")


@pytest.mark.parametrize(
    "record",
    [
        ("", "message", {"id": "m", "message": {}}),
        ("", "plan", {"number": 1, "steps": [{"id": "E1", "tool": "t", "args": 3}]}),
        ("", "tool_call", {}),
    ],
)
def test_damage_is_named_and_the_steps_before_it_are_kept(store, record):
    run = react_run(store)
    file = file_of(store, run)
    before = steps_of(file)
    append(file, record)
    changes = Follower(stored_file(file)).changes()
    assert changes["damage"] == f"{file} is damaged at line {len(run.trace) + 1}."
    assert changes["steps"] == before


def test_a_newer_version_is_named(tmp_path):
    file = tmp_path / "new.jsonl"
    file.write_text(json.dumps(json.loads(FROZEN.read_bytes().splitlines()[0]) | {"format": 2}))
    with pytest.raises(StoreError, match=r"new\.jsonl has format version 2"):
        steps_of(file)


def test_a_blob_that_is_no_image_is_never_served_as_one(store):
    run = Agent(Script(act("x"), "Final Answer: no"), strategy="react", store=store).run("Hm")
    blob = {"id": "page", "media_type": "image/svg+xml", "content": "PHN2Zy8+"}
    append(file_of(store, run), ("", "blob", blob))
    assert Follower(stored_file(file_of(store, run))).image("page") is None
