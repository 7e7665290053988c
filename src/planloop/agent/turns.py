"""Follow-up turns: what a run is told about the ones before it."""

from collections.abc import Sequence

from planloop.core.run import Run
from planloop.core.window import clip
from planloop.trace.events import RunEnded, RunStarted
from planloop.trace.index import finished_calls, text_of
from planloop.util.values import JsonObject, as_text, show_call


def turns_up_to(run: Run, room: int) -> list[JsonObject]:
    """Every turn's task and answer. Only the last keeps its steps, in `room` characters."""
    start = run.trace[0]
    assert isinstance(start, RunStarted)
    end = next((event for event in reversed(run.trace) if isinstance(event, RunEnded)), None)
    calls = [(call, result) for call, result in finished_calls(run.trace) if call.counted]
    share = max(room // max(len(calls), 1), 200)
    steps = [
        f"{clip(show_call(call.tool, call.args), 200)} "
        f"{'FAILED:' if result.outcome == 'error' else '='} {clip(text_of(result), share)}"
        for call, result in calls[-max(room // 200, 1) :]
    ]
    answer = as_text(end.answer) if end and not run.reason else f"(none: {run.reason})"
    this = {"id": run.id, "task": run.task, "answer": answer, "steps": steps}
    return [*(turn | {"steps": []} for turn in start.earlier), this]


def describe_turns(turns: Sequence[JsonObject]) -> str:
    lines = []
    for turn in turns:
        lines += [f"Earlier task: {turn['task']}", *turn["steps"], f"Its answer: {turn['answer']}"]
    return "\n".join(lines)
