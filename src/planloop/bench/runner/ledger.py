"""A benchmark's folder: what it compares, the results so far, and their traces."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from planloop.agent.setup import SetupError
from planloop.bench.reports.results import FORMAT_VERSION, RESULTS, TRACES, read_results
from planloop.bench.runner.player import Cell
from planloop.trace.folder import FolderStore
from planloop.util.files import replacement
from planloop.util.journal import Journal, append_to
from planloop.util.values import JsonObject, encode, shorten

MANIFEST = "bench.json"
_SPENDING = "spending.txt"


def read_manifest(folder: Path) -> JsonObject:
    """Empty if there is none. Raises ValueError."""
    file = folder / MANIFEST
    try:
        manifest = json.loads(file.read_bytes())
    except FileNotFoundError:
        return {}
    except (ValueError, OSError):
        manifest = None
    if not isinstance(manifest, dict) or not isinstance(manifest.get("format"), int):
        raise ValueError(f"{file} is damaged, or is not planloop's.")
    if manifest["format"] > FORMAT_VERSION:
        raise ValueError(f"{file} was written by a newer planloop. Upgrade to use it.")
    return manifest


class Ledger:
    """Only the process that leads a benchmark writes here, which is why no result is doubled."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.file, self.store = folder, folder / RESULTS, FolderStore(folder / TRACES)
        #: Whether each finished run was graded.
        self.done: dict[Cell, bool] = {}
        #: By every run so far: finished, cut short or the judge's.
        self.usd = 0.0
        #: The most that one run has cost. None until one has cost something, or has been graded.
        self.dearest: float | None = None

    @classmethod
    @contextmanager
    def open(cls, folder: Path, manifest: JsonObject) -> Iterator["Ledger"]:
        lock, ledger = FileLock(folder / ".lock", thread_local=False), cls(folder)
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            raise SetupError(f"A benchmark is still running in {folder}.") from None
        except OSError as error:
            raise SetupError(f"Results cannot be kept in {folder}: {error.strerror}.") from None
        try:
            ledger._take_up(manifest)
            yield ledger
        finally:
            lock.release()

    def add(self, line: JsonObject) -> None:
        _append(self.file, encode(line))
        self.done[Cell(line["task"], line["arm"], line["repeat"])] = line["verdict"] != "errored"
        if line["verdict"] != "errored":
            self.dearest = self.dearest or 0

    def charge(self, usd: float) -> None:
        if usd:
            self.usd, self.dearest = self.usd + usd, max(self.dearest or 0, usd)
            _append(self.folder / _SPENDING, repr(usd).encode())

    def _take_up(self, manifest: JsonObject) -> None:
        earlier, has_results = read_manifest(self.folder), self.file.exists()
        if has_results and not earlier:
            raise SetupError(f"{self.file} has no {MANIFEST} beside it. Choose another folder.")
        if has_results:
            manifest = self._joined(earlier, manifest)
            _mend_ending(self.file)
            for run in read_results(self.file).runs:
                self.done[Cell(run.task, run.arm, int(run.repeat))] = run.verdict != "errored"
        with suppress(FileNotFoundError):
            _mend_ending(self.folder / _SPENDING)
            costs = list(map(float, (self.folder / _SPENDING).read_bytes().split()))
            self.usd, self.dearest = sum(costs), max(costs, default=None)
        with replacement(self.folder / MANIFEST, private=False) as draft:
            draft.write_bytes(encode({"format": FORMAT_VERSION} | manifest))

    def _joined(self, earlier: JsonObject, now: JsonObject) -> JsonObject:
        """More tasks, arms and repeats may join a benchmark, but what is there may not change."""
        changed = [
            f"the {kind[:-1]} {shorten(name, 60)}"
            for kind in ("arms", "tasks")
            for name, mark in now[kind].items()
            if earlier[kind].get(name, mark) != mark
        ]
        changed += ["the suite"] if any(earlier[n] != now[n] for n in ("suite", "code")) else []
        changed += ["the judge"] if earlier["judge"] not in (None, now["judge"]) else []
        if changed:
            raise SetupError(
                f"{self.folder} holds results from before {changed[0]} changed, and new ones "
                "cannot be counted with them. Choose another folder."
            )
        return now | {kind: earlier[kind] | now[kind] for kind in ("arms", "terms", "tasks")}


def _append(file: Path, line: bytes) -> None:
    append_to(file, line + b"\n", mode=0o666)  # the folder is what keeps others out


def _mend_ending(file: Path) -> None:
    with closing(Journal(file)) as journal:
        journal.mend()
