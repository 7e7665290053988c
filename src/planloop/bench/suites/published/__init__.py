"""Loaders for other people's benchmarks, from the files that they publish."""

from collections.abc import Callable, Iterator
from pathlib import Path

from planloop.bench.suites.tasks import Task
from planloop.util.values import Json, JsonObject

#: The fields by which each one's file is known.
PUBLISHED = {
    "hotpotqa": {"question", "context", "supporting_facts"},
    "fever": {"claim", "label", "verifiable"},
    "webarena": {"intent", "eval", "sites"},
}


def layout_of(content: Json) -> str | None:
    first = content[0] if isinstance(content, list) and content else None
    names = first.keys() if isinstance(first, dict) else set()
    return next((layout for layout, marks in PUBLISHED.items() if marks <= names), None)


def each_task(file: Path, records: Json, read: Callable[[JsonObject], Task]) -> Iterator[Task]:
    """Raises ValueError, naming the record that does not have the published form."""
    if not isinstance(records, list):
        raise ValueError(f"{file} is not a list of records.")
    for record in records:
        try:
            yield read(record)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            problem = f"it has no {error}." if isinstance(error, KeyError) else str(error)
            raise ValueError(f"{file}, {getattr(record, 'place', 'line 1')}: {problem}") from None
