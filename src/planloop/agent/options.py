"""The keywords that start a run, and those that resume one."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from planloop.agent.decisions import Decisions
from planloop.agent.resume import Resumption, RunName
from planloop.agent.runner import Job
from planloop.core.approval import Choice, Unknown
from planloop.core.briefing import Output
from planloop.core.budget import Budget
from planloop.core.messages import AttachmentLike
from planloop.core.run import Check, Run


class _Shared(TypedDict, total=False):
    check: Check | None
    """A function of the run that looks at what changed. It gives the verdict."""
    check_timeout: float
    """Seconds for which to keep trying a check that has not passed."""
    output: Any
    """The answer's type: a pydantic model, or any type that pydantic can validate."""
    deps: Any
    """Any object, for tools to read as `ctx.deps`. It is never stored or shown to the model."""


class RunOptions(_Shared, total=False):
    """What `run`, `arun` and `stream` take beside the task."""

    after: Run | str | None
    """The earlier run that this one follows up, or its id."""
    attachments: Iterable[AttachmentLike]
    """PDFs, images and text files: each a path, bytes, or `(name, bytes)`."""
    metadata: Mapping[str, Any] | None
    """Labels by which to find the run: text, numbers or bools."""


class ResumeOptions(_Shared, total=False):
    """What `resume`, `aresume` and `stream_resume` take beside the run."""

    decisions: Mapping[str, Choice] | None
    """A decision for each call in `run.pending`, by its id."""
    approve: bool | None
    """The decision on the `Run` given; with an id, on the run's first pause."""
    unknown: Unknown | None
    """Likewise `retry` or `skip`, for a write that may have taken effect."""
    budget: Budget | None
    """New limits. What the run has already used counts against them."""


def job_for(task: str, options: RunOptions) -> Job:
    return Job(task=task, **_checked(options, RunOptions))


def resumption_for(run: RunName, options: ResumeOptions) -> Resumption:
    given = _checked(options, ResumeOptions)
    decisions = Decisions(
        by_id=given.pop("decisions", None),
        approve=given.pop("approve", None),
        unknown=given.pop("unknown", None),
        seen=run if isinstance(run, Run) else None,
    )
    return Resumption(decisions=decisions, **given)


def typed(output: Any) -> Output | None:
    return None if output in (None, str) else Output(output)


def _checked(options: Mapping[str, Any], kind: Any) -> dict[str, Any]:
    if unknown := options.keys() - kind.__annotations__:
        known = ", ".join(kind.__annotations__)
        raise TypeError(f"There is no option {min(unknown)!r}. They are: {known}.")
    return {**options, "output": typed(options.get("output"))}
