"""Deletes old runs from a store."""

import shutil
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from planloop.core.status import Status
from planloop.core.store import Store, TraceError
from planloop.core.trace import ending_of
from planloop.core.trace_file import InUse, TraceFile

_DAY = 24 * 60 * 60


def prune(
    store: Store,
    *,
    days: float | None,
    keep: int | None,
    waiting_too: bool,
    dry_run: bool,
    warn: Callable[[str], None],
) -> list[str]:
    """Delete the runs that are not among the `keep` latest and have been idle for `days`.

    Returns their ids. A run in use is never deleted, nor a file that is not a readable trace.
    """
    latest_first = sorted(((_changed(f), f) for f in store.folder.glob("*.jsonl")), reverse=True)
    before = time.time() - (days or 0) * _DAY
    deleted = []
    for changed, file in latest_first[keep or 0 :]:
        try:
            if changed <= before and _prune_one(file, waiting_too=waiting_too, dry_run=dry_run):
                deleted.append(file.stem)
        except InUse:
            continue
        except TraceError as error:
            warn(f"{error} It was left.")
        except OSError as error:
            warn(f"{error.filename} could not be deleted: {error.strerror}.")
    return deleted


def _changed(file: Path) -> float:
    try:
        return file.stat().st_mtime
    except OSError:  # it has just been deleted, or is a broken link
        return 0.0


def _prune_one(path: Path, *, waiting_too: bool, dry_run: bool) -> bool:
    with closing(TraceFile.reopen(path)) as file:
        ending = ending_of(file.earlier)
        if not waiting_too and (ending is None or ending.status == Status.PAUSED):
            return False
        if not dry_run:
            # A trace that was renamed must not take some other folder with it.
            folder = path.with_suffix("")
            if folder.name == file.earlier[0].data["id"] and folder.is_dir():
                shutil.rmtree(folder)
            file.delete()
    return True
