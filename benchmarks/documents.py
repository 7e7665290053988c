"""Times Documents on a real folder: `python benchmarks/documents.py [FOLDER]`.

The default folder is that of Debian's python3.11-doc. It is copied, so that files can be changed.
"""

import argparse
import asyncio
import os
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from planloop.toolsets import Documents

PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")

# Each query, with the pages of the Python documentation that answer it.
QUERIES = {
    "os.path.join": "library/os.path",
    "functools.lru_cache": "library/functools",
    "asyncio.gather": "library/asyncio-task",
    "str.removeprefix": "library/stdtypes",
    "__slots__": "reference/datamodel",
    "PYTHONHASHSEED": "using/cmdline",
    "How do I read a CSV file?": "library/csv",
    "What is the global interpreter lock?": "glossary c-api/init",
    "How do I create a virtual environment?": "library/venv tutorial/venv",
    "How can I copy a directory tree recursively?": "library/shutil",
    "Why are default values shared between objects?": "faq/programming",
    "What is the default recursion limit and how do I change it?": "library/sys",
    "run a command and capture its output": "library/subprocess",
    "parse TOML": "library/tomllib",
    "generate a secure random token for a password reset": "library/secrets",
    "When were exception groups added to Python?": "whatsnew/3.11 library/exceptions",
    "rotate log files at midnight": "library/logging.handlers",
    "sort a list of objects by an attribute": "howto/sorting",
    "Why is 0.1 + 0.2 not exactly 0.3?": "tutorial/floatingpoint library/decimal",
    "python module function object class value return type": "",
}

samples: dict[str, list[tuple[float, float]]] = defaultdict(list)


@contextmanager
def timed(name: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    samples[name].append((time.perf_counter() - wall, time.process_time() - cpu))


async def measure(folder: Path, scratch: Path) -> dict[str, list[str]]:
    """Take the samples, and return the sources that each query found."""
    for name in ("first indexing", *["opening, cached"] * 3):
        with timed(name):
            async with Documents(folder).open(scratch):
                pass
    found = {}
    async with Documents(folder).open(scratch) as reader:
        for query in list(QUERIES) * 5:
            with timed("search"):
                hits = reader.search(query).value
            found[query] = [hit["source"] for hit in hits]
        for number, query in enumerate(QUERIES):
            (folder / "changing.txt").write_text(f"Revision {number} of a note.\n" * 100)
            with timed("search after a change"):
                reader.search(query)
    return found


def report(found: dict[str, list[str]], *, graded: bool) -> None:
    print(f"{'ms, wall (CPU)':24}{'median':>20}{'95th percentile':>20}{'slowest':>20}")
    for name, pairs in samples.items():
        wall, cpu = (sorted(1000 * pair[side] for pair in pairs) for side in (0, 1))
        picks = (statistics.median, lambda times: times[int(0.95 * len(times))], max)
        print(
            f"{name:24}"
            + "".join(f"{pick(wall):.1f} ({pick(cpu):.1f})".rjust(20) for pick in picks)
        )
    if graded:
        right = [
            [any(f"{page}." in source for page in pages.split()) for source in found[query]]
            for query, pages in QUERIES.items()
            if pages
        ]
        first, among = sum(any(hits[:1]) for hits in right), sum(map(any, right))
        print(f"Of {len(right)} queries, a right page is first for {first} and a hit for {among}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=PYTHON_DOCS)
    original = parser.parse_args().folder
    if not original.is_dir():
        parser.error(f"there is no folder {original}: name one, or install python3.11-doc")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["PLANLOOP_CACHE"] = str(scratch / "cache")
        folder = shutil.copytree(original, scratch / "documents", symlinks=True)
        found = asyncio.run(measure(folder, scratch))
        for part in ("documents", "cache"):
            sizes = [file.stat().st_size for file in (scratch / part).rglob("*") if file.is_file()]
            print(f"{part}: {len(sizes)} files, {sum(sizes) / 1e6:.0f} MB")
    report(found, graded=original == PYTHON_DOCS)


if __name__ == "__main__":
    main()
