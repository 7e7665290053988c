"""Every trace that release 8c17368 wrote opens in each of the readers."""

import contextvars
import json
import os
import shutil
from pathlib import Path

import pytest

from planloop.runtime.recorder import with_spans
from planloop.trace.export import conversations
from planloop.trace.folder import FolderStore, read_trace
from planloop.trace.index import TraceIndex
from tests.bench.support import command
from tests.support import ROOT
from tests.trace.test_telemetry import provider, spans  # noqa: F401
from tests.viewer.support import steps_of

CASES = ROOT / "tests" / "cases"
FROZEN = [
    *CASES.glob("trace-v1*.jsonl"),
    *CASES.glob("traces-v1/*.jsonl"),
    *ROOT.glob("tests/viewer/traces/*.jsonl"),
]


@pytest.fixture(params=sorted(FROZEN), ids=lambda file: file.stem)
def file(request):
    """A copy, among the user's runs."""
    run_id = records(request.param)[0]["id"]
    return shutil.copy(
        request.param, FolderStore(Path(os.environ["PLANLOOP_HOME"])).file_for(run_id)
    )


def records(file, kind=None):
    found = map(json.loads, file.read_bytes().splitlines())
    return [record for record in found if kind in (None, record["type"])]


def test_it_loads_whole(file):
    for record, event in zip(records(file), read_trace(file), strict=True):
        assert record.items() <= event.record.items()


def test_runs_show_and_view_open_it_and_leave_it_as_it_is(file, tmp_path):
    before, page = file.read_bytes(), tmp_path / "run.html"
    assert file.stem in command("runs", "--json").stdout
    shown = command("show", "last")
    assert shown.exit_code == 0
    assert all(call["tool"] in shown.output for call in records(file, "tool_call"))
    assert command("view", "last", "-o", page).exit_code == 0
    assert file.stem in page.read_text("utf-8")
    calls = [step["id"] for step in steps_of(file) if step["kind"] in ("model", "tool")]
    assert calls == [r["seq"] for r in records(file) if r["type"] in ("model_request", "tool_call")]
    assert file.read_bytes() == before


def test_its_conversations_are_exported(file):
    examples = conversations(read_trace(file))
    replies = [reply["message"]["content"] for reply in records(file, "model_reply")]
    learned = [m["content"] for one in examples for m in one["messages"] if m.get("weight")]
    assert bool(learned) == bool(replies)
    assert all(any(reply.startswith(text) for reply in replies) for text in learned)
    passed = [end["verdict"] for end in records(file, "run_end")][-1:] == ["pass"]
    exported = command("export", "last").stdout.splitlines()
    assert list(map(json.loads, exported)) == (examples if passed else [])


def test_each_answered_call_has_a_span(file, spans):  # noqa: F811
    trace = read_trace(file)
    starts, answered = [0, *(event.seq for event in trace if event.type == "resume")], set()
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        # Each resume is a process of its own, and one that is killed leaves a span current.
        own, listen = trace[start:end], with_spans(None, trace[:start])
        contextvars.copy_context().run(list, map(listen, own))
        answered |= {path for path, call in TraceIndex(own).calls.items() if call.answer}
    assert answered <= {span.attributes.get("planloop.path") for span in spans()}
    assert spans()


@pytest.mark.parametrize(("name", "code"), [("fix-passing", 0), ("fix-cannot-start", 3)])
def test_a_fix_that_asked_no_model_replays(name, code):
    file = CASES / "traces-v1" / f"{name}.jsonl"
    (end,) = records(file, "run_end")
    done = command("replay", file)
    assert "differs" not in done.output
    assert (done.exit_code, (end["answer"] or end["reason"]) in done.output) == (code, True)
