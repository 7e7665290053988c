"""Deletes runs: a whole conversation, or the old ones."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress

from planloop.core.status import Status
from planloop.trace.conversation import forget
from planloop.trace.folder import FolderStore
from planloop.trace.store import Query, RunInUse, StoreError, Summary, Traces, failures_of

_DAY = 24 * 60 * 60
_WAITING = (Status.PAUSED, Status.UNFINISHED)


def delete_conversation(traces: Traces, run_id: str) -> list[str]:
    """Delete every turn of a run's conversation, or none if one is in use. Returns their ids."""
    query = Query(conversation=Summary.of(traces.events(run_id)).start.first_turn)
    turns = [summary.start.id for summary in traces.summaries(lambda _: None, query)]
    _delete(traces, turns, lambda _: True)
    return turns


def prune(
    traces: Traces,
    *,
    days: float | None,
    keep: int | None,
    waiting_too: bool,
    dry_run: bool,
    warn: Callable[[str], None],
) -> list[str]:
    """Delete the runs that are not among the `keep` latest and have been idle for `days`.

    Returns their ids. A run in use is never deleted, nor a trace that cannot be read. A
    conversation goes whole or not at all, since its later turns rely on the earlier ones.
    """
    before = time.time() - (days or 0) * _DAY
    conversations: dict[str, list[str]] = {}
    kept = set()
    latest_first = sorted(_listed(traces, warn), key=lambda one: one[:2], reverse=True)
    for place, (changed, key, summary) in enumerate(latest_first):
        conversations.setdefault(summary.start.first_turn, []).append(key)
        if place < (keep or 0) or changed > before:
            kept.add(summary.start.first_turn)

    def may_go(key: str) -> bool:
        return waiting_too or Summary.of(traces.events(key)).end.status not in _WAITING

    deleted = []
    for keys in (keys for first, keys in conversations.items() if first not in kept):
        try:
            deleted += keys if _delete(traces, keys, may_go, dry_run=dry_run) else []
        except RunInUse:
            continue
        except StoreError as error:
            warn(f"{error} It was left.")
    return deleted


def _listed(traces: Traces, warn: Callable[[str], None]) -> Iterator[tuple[float, str, Summary]]:
    for summary in traces.summaries(lambda problem: warn(f"{problem} It was left.")):
        changed, key = summary.end.time, summary.start.id
        with suppress(OSError):  # a file that was renamed is somebody's to keep
            if isinstance(traces, FolderStore):
                changed = traces.path(key).stat().st_mtime
            yield changed, key, summary


def _delete(
    traces: Traces, keys: Sequence[str], may_go: Callable[[str], bool], *, dry_run: bool = False
) -> bool:
    """`keys` are newest first, so that an interruption leaves no turn without its past."""
    with failures_of(traces):
        for key in keys:  # one at a time: a conversation may have more turns than open files
            with ExitStack() as held:
                held.callback(traces.lock(key).release)
                if not may_go(key):
                    return False
        for key in () if dry_run else keys:
            with ExitStack() as held:
                held.callback((lease := traces.lock(key)).release)
                if traces.files(key).is_dir():
                    shutil.rmtree(traces.files(key))
                lease.delete()
                forget(key)
    return True
