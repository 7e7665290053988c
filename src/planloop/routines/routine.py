"""The public face of routines."""

import difflib
import functools
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeAlias, TypeVar

from planloop.agent.decisions import Decisions
from planloop.agent.resume import Resumption, RunName, resume, stored_run
from planloop.agent.runner import perform
from planloop.agent.setup import SetupError, ToolLike
from planloop.agent.spec import RunSpec
from planloop.core.approval import Approver, Choice, Unknown
from planloop.core.budget import Budget
from planloop.core.event import Event
from planloop.core.run import Run
from planloop.models import ModelLike
from planloop.routines.batch.results import Results, RowResult, Summary
from planloop.routines.batch.rows import rows_from
from planloop.routines.batch.runner import Batching, Options, Settling
from planloop.routines.compile.compiler import distil
from planloop.routines.format import yaml_file
from planloop.routines.format.yaml_file import replace_file, written
from planloop.routines.general import generalise, require_same_calls
from planloop.routines.run.mending import mended_source
from planloop.routines.run.runner import Runner, asks_model
from planloop.trace.events import RunStarted
from planloop.trace.folder import read_trace
from planloop.trace.stores import StoreLike, optional_store
from planloop.util.records import text_of
from planloop.util.threads import in_thread, run_sync
from planloop.util.values import JsonObject, to_json

PathLike: TypeAlias = str | os.PathLike[str]
Rows: TypeAlias = PathLike | Iterable[Mapping[str, Any]]
RoutineCheck: TypeAlias = Callable[..., object]

_UNGUARDED = (
    "These reads no longer guard anything, beyond what the program itself tests: {reads}. The "
    "model saw them before it chose what to write, and the routine makes that choice for any row."
)

P = ParamSpec("P")
T = TypeVar("T")


def _waiting(method: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The same method for a caller that is not async. It also works inside a running loop."""

    @functools.wraps(method)
    def waiting(*args: P.args, **options: P.kwargs) -> T:
        return run_sync(method(*args, **options))

    return waiting


@dataclass(frozen=True, kw_only=True)
class Batch(Summary):
    """What came of `Routine.map`.

    Attributes:
        mended: The routine with its mended steps, if any were.
    """

    mended: "Routine | None" = None


class Routine:
    """A program with named inputs, to be repeated without the model.

    Get one from `from_run` or `load`. It never changes, so it can serve many runs at once.

    Attributes:
        notes: What it does not carry over from its run.
    """

    def __init__(self, source: yaml_file.Source, folder: Path, notes: Sequence[str] = ()) -> None:
        self._source, self._folder = source, folder
        unguarded = "; ".join(source.script.unguarded)
        self.notes = [*notes, *[_UNGUARDED.format(reads=unguarded)] * bool(unguarded)]

    @classmethod
    def from_run(
        cls,
        run: Run | PathLike,
        *,
        inputs: Mapping[str, Any] | None = None,
        model: ModelLike | None = None,
    ) -> Self:
        """Make a routine of a finished run that did not fail its check. Raises ValueError.

        Args:
            run: A `Run`, or a trace file.
            inputs: For each input, the value that it had in the run.
            model: Writes the general program, with what the run's model decided or worked out in
                its head. That program is kept only if it makes the run's calls again.
        """
        trace = run.trace if isinstance(run, Run) else read_trace(Path(run))
        spec = None if model is None else RunSpec(model=model)
        return cls._from_trace(trace, to_json(dict(inputs or {})), spec)

    @classmethod
    def _from_trace(cls, trace: Sequence[Event], inputs: JsonObject, spec: RunSpec | None) -> Self:
        made = run_sync(generalise(trace, inputs, spec)) if spec else distil(trace, inputs)
        if made.is_cut:
            run_sync(require_same_calls(trace, made.script))
        return cls(yaml_file.read(written(made.script), "The routine"), Path.cwd(), made.notes)

    @classmethod
    def load(cls, file: PathLike) -> Self:
        """Read a routine. Raises ValueError, with the line of each mistake."""
        path = Path(file).expanduser()
        text = text_of(path, 4 * yaml_file.MAX_CHARACTERS)
        return cls(yaml_file.read(text, str(path)), path.absolute().parent)

    def save(self, file: PathLike) -> None:
        """Write it as YAML. It replaces a routine, and raises ValueError at any other file."""
        path, script = Path(file).expanduser(), self._source.script
        uses = script.uses.moved(self._folder, path.absolute().parent)
        same = uses == script.uses
        replace_file(path, str(self) if same else written(script.model_copy(update={"uses": uses})))

    @property
    def inputs(self) -> dict[str, Any]:
        """Each input's example."""
        return dict(self._source.script.inputs)

    @property
    def constants(self) -> list[tuple[str, str, Any]]:
        """The line, name and value of each argument that is the same in every run."""
        source = self._source
        return [
            (f"line {source.line(n)}", name, one) for n, name, one in source.program.constants()
        ]

    def __str__(self) -> str:
        source = self._source
        return source.text if source.block else written(source.script)

    def __repr__(self) -> str:
        return f"Routine({self._source.script.task!r})"

    async def arun(
        self,
        inputs: Mapping[str, Any] | None = None,
        *,
        tools: Iterable[ToolLike] = (),
        check: RoutineCheck | None = None,
        check_timeout: float = 0,
        mend: ModelLike | None = None,
        model: ModelLike | None = None,
        budget: Budget | None = None,
        approve: Approver | None = None,
        store: StoreLike | None = None,
    ) -> Run:
        """Run it once. A mistake in these arguments or in the routine raises before any step.

        Args:
            check: A function of the run, or of the run and its inputs, that gives the verdict.
            mend: A model for any step that no longer works. Without one, none is asked.
            model: The model for the program's `ask`, if it has any.
        """
        runner = self._runner(tools, check, check_timeout, mend, model, budget, approve)
        runner.require_fit()
        setup, job = runner.prepare({} if inputs is None else inputs)
        return await perform(setup, optional_store(store), job)

    run = _waiting(arun)
    """Like `arun`, and waits for the run."""

    def resume(
        self,
        run: RunName,
        *,
        tools: Iterable[ToolLike] = (),
        decisions: Mapping[str, Choice] | None = None,
        approve: bool | None = None,
        unknown: Unknown | None = None,
        check: RoutineCheck | None = None,
        check_timeout: float = 0,
        mend: ModelLike | None = None,
        model: ModelLike | None = None,
        store: StoreLike | None = None,
    ) -> Run:
        """Go on with a stored run of it, as `Agent.resume` does."""
        stored = stored_run(run, optional_store(store))
        start = stored.events()[0]
        spec = RunSpec.from_manifest(start) if isinstance(start, RunStarted) else None
        if not spec or spec.kind != "routine":
            raise SetupError(f"{stored.key} is not the run of a routine.")
        runner = self._runner(tools, check, check_timeout, mend, model, None, None)
        setup, job = runner.prepare(spec.options["inputs"])
        seen = run if isinstance(run, Run) else None
        said = Resumption(
            decisions=Decisions(by_id=decisions, approve=approve, unknown=unknown, seen=seen),
            check=job.check if check else None,
            check_timeout=check_timeout,
        )
        return run_sync(resume(setup, stored, said))

    async def amap(
        self,
        rows: Rows,
        *,
        tools: Iterable[ToolLike] = (),
        results: PathLike | None = None,
        dry_run: bool = False,
        limit: int | None = None,
        max_failures: int | None = None,
        concurrency: int = 1,
        unknown: Settling = None,
        on_row: Callable[[RowResult], object] | None = None,
        check: RoutineCheck | None = None,
        check_timeout: float = 0,
        mend: ModelLike | None = None,
        model: ModelLike | None = None,
        budget: Budget | None = None,
        approve: Approver | None = None,
        store: StoreLike | None = None,
    ) -> Batch:
        """Run it for each row. The options that `arun` has apply to each.

        Args:
            rows: A workbook, CSV or JSON Lines file, or mappings of inputs.
            results: A `.csv`, `.xlsx` or JSON Lines file. A later call skips the rows that passed.
            dry_run: Check the routine and the rows, and run nothing.
            limit: The most rows to run in this call.
            max_failures: Start no more rows once this many have failed.
            concurrency: How many rows may run at once.
            unknown: `retry` or `skip` the rows whose outcome is unknown, or a function of a row
                that says which. By default they wait.
            on_row: Called with each row's result.
        """
        options = Options(
            dry_run=dry_run,
            limit=limit,
            max_failures=max_failures,
            concurrency=concurrency,
            unknown=unknown,
            on_row=on_row,
        )
        runner = self._runner(tools, check, check_timeout, mend, model, budget, approve)
        source = Path(rows) if isinstance(rows, str | os.PathLike) else rows
        found = await in_thread(rows_from, source, self._source.script, {})
        file = None if results is None else Results(Path(results), self._source.script)
        batching = Batching(runner, found, optional_store(store), file, options)
        await batching.go()
        return Batch(**vars(batching.batch), mended=self._with(batching.runner.source))

    map = _waiting(amap)
    """Like `amap`, and waits for the batch."""

    def mended(self, run: Run) -> "Routine | None":
        """It with the steps that a run of it had mended, if that run then worked."""
        return self._with(mended_source(self._source, run))

    def diff(self, other: "Routine") -> str:
        """The changes that make the other of this one, as a unified diff."""
        old, new = (_lines(str(routine)) for routine in (self, other))
        name = self._source.name
        return "".join(difflib.unified_diff(old, new, name, name))

    def _with(self, source: yaml_file.Source | None) -> "Routine | None":
        return Routine(source, self._folder) if source and source is not self._source else None

    def _runner(
        self,
        tools: Iterable[ToolLike],
        check: RoutineCheck | None,
        check_timeout: float,
        mend: ModelLike | None,
        model: ModelLike | None,
        budget: Budget | None,
        approve: Approver | None,
    ) -> Runner:
        if isinstance(mend, bool):
            raise TypeError('mend= takes the model that is to mend, such as "local".')
        spec = RunSpec(
            kind="routine",
            tools=tools,
            budget=budget,
            approve=approve,
            check=check,
            check_timeout=check_timeout,
        )
        if (model := mend if model is None else model) is not None:
            spec = replace(spec, model=model)
        elif asks_model(self._source):
            raise SetupError("This routine's program asks a model: give it one as model=.")
        return Runner.of(self._source, spec, mends=mend is not None)


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [f"{line}\n" for line in whole] + [f"{last}\n\\ No newline at end of file\n"] * bool(
        last
    )
