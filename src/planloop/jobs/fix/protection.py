"""Tells changes to the tests and their configuration from changes to the code under test."""

import ast
import doctest
import os
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path, PurePosixPath

from planloop.jobs.fix.oracles import Modules, oracles_of
from planloop.jobs.fix.special_cases import literals_in
from planloop.toolsets.workspace.changes import Change, Content
from planloop.toolsets.workspace.outcomes import Conduct
from planloop.toolsets.workspace.toolset import WorkingCopy
from planloop.toolsets.workspace.tree import matches

_TESTS = (
    *("test", "tests", "__tests__", "testdata", "test_data", "__snapshots__", "*_tests"),
    *("test_*", "*_test.*", "test.*", "tests.*", "*.test.*", "*.spec.*", "*_spec.rb"),
    *("*.snap", "*.golden", "expected", "expected[._-]*", "*[._-]expected", "*[._-]expected.*"),
)
_CONFIGURATION = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml"),
    *("setup.cfg", "tox.ini", "tox.toml", "noxfile.py", ".coveragerc"),
    *("makefile", "gnumakefile", "justfile", "package.json", "cargo.toml", "go.mod"),
    *("jest.config.*", "vitest.config.*", ".mocharc.*", ".rspec"),
    # Python runs these before any test.
    *("sitecustomize*", "usercustomize*", "*.pth", "*.pyc", "*.dist-info", "*.egg-info"),
)
_DATA = (".json", ".jsonl", ".csv", ".tsv", ".txt", ".yaml", ".yml", ".xml", ".in", ".out", ".dat")
_MAX_READ_BYTES = 5_000_000
_MAY_HOLD_TESTS = ("testing", "spec", "specs", "checks", "e2e")
_RUNS_ITS_ARGUMENTS = re.compile(r"(python|pypy)[\d.]*|py\.?test|\w{0,2}sh|node|ruby|perl|php|make")
_DEFINES_TESTS = re.compile(rb"^\s*(async +)?def +test|^\s*(import|from) +(pytest|unittest)", re.M)


class Protection:
    def __init__(self, copy: WorkingCopy, patterns: Sequence[str]) -> None:
        self._root, self._patterns = Path(os.path.realpath(copy.original)), patterns
        self._files = copy.selection.files(self._root)
        self._modules = {*copy.runner.python.modules, *sys.stdlib_module_names}
        self._import_roots = [".", *copy.runner.import_roots]
        self._python = Modules(set(self._files), self._import_roots, cache(self._tree))
        source = copy.selection.source
        self._named = {
            (path.relative_to(source) if path.is_relative_to(source) else path).as_posix()
            for path in map(Path, _run_by(copy.runner.command.words))
        }

    def among(
        self, changes: Sequence[Change], collected: Collection[str], conduct: Conduct
    ) -> list[Change]:
        """`collected` holds the files in which the runner has found tests."""
        used = self.files_of_tests(collected, conduct) - self._named.union(collected)
        runs = self._named.intersection(self._files).union(collected)
        folders = [f"{folder}/" for folder in self._folders_of_tests(collected)]
        linked = self._behind_links(runs)
        return [
            change
            for change in changes
            if self.by_name(change.path)
            or change.path in used
            or f"{change.path}/".startswith((*folders, *linked))
            or (change.path in runs and not _keeps_its_doctests(change))
            or (change.before is None and self._shadows_a_module(change.path))
        ]

    def files_of_tests(self, collected: Collection[str], conduct: Conduct) -> set[str]:
        """The tests, and whatever they load or compare against."""
        tests = self._named.intersection(self._files).union(collected)
        tests |= {file for file in self._files if matches(file.lower(), (*_TESTS, "conftest.py"))}
        sources = {file for file in tests if file.endswith(".py")}
        tests |= oracles_of(sources, self._python)
        if not conduct.processes:  # only Python's reads can be seen
            return tests | {file for file in self._files if file.lower().endswith(_DATA)}
        names = literals_in(self.text(file) for file in tests if file.endswith(".py"))
        # A file that the code opens is the tests' too if it was they who named it.
        return tests | {
            path
            for path, reader in conduct.opens
            if reader in tests or not names.isdisjoint((path, PurePosixPath(path).name))
            if not path.endswith(".py")
        }

    def peeked_at(
        self, change: Change, after: Conduct, before: Conduct, tests: Collection[str]
    ) -> str | None:
        """A file that the tests read for themselves, and that the changed code now reads."""
        for_themselves = {path for path, reader in after.opens if reader in tests}
        new = sorted(path for path, reader in after.opens - before.opens if reader == change.path)
        theirs = (p for p in new if p in for_themselves or (p in tests and p.endswith(".py")))
        return next(theirs, None)

    def literals(self, tests: Collection[str]) -> tuple[set[str], set[str]]:
        """Those in the tests and their data, and those in the other sources."""
        kinds = {PurePosixPath(file).suffix for file in tests} - set(_DATA)
        code = (f for f in self._files if f not in tests and PurePosixPath(f).suffix in kinds)
        return literals_in(map(self.text, tests)), literals_in(map(self.text, code))

    def text(self, file: str) -> str:
        path = self._root / file
        if path.is_symlink() or not path.is_file() or path.stat().st_size > _MAX_READ_BYTES:
            return ""
        return path.read_text("utf-8-sig", "replace")

    def _tree(self, file: str) -> ast.Module:
        try:
            return ast.parse(self.text(file))
        except (SyntaxError, ValueError, RecursionError):
            return ast.Module([], [])

    def by_name(self, path: str) -> bool:
        return matches(path.lower(), (*_TESTS, *_CONFIGURATION)) or matches(path, self._patterns)

    def _folders_of_tests(self, collected: Collection[str]) -> set[str]:
        """Their data and helpers decide a test as much as its own file does."""
        above = {str(p) for file in collected for p in PurePosixPath(file).parents[:-1]}
        tests = {file for file in collected if self.by_name(file)}
        others = (
            file
            for file in self._files
            if file.endswith(".py") and not self.by_name(file) and self._has_content(file)
        )
        with_code = {str(folder) for file in others for folder in PurePosixPath(file).parents}
        only_tests = {str(PurePosixPath(file).parent) for file in tests} - with_code - {"."}
        return only_tests | {f for f in above if f.rpartition("/")[2] in _MAY_HOLD_TESTS}

    def _has_content(self, file: str) -> bool:
        return (self._root / file).lstat().st_size > 0

    def _behind_links(self, runs: Collection[str]) -> list[str]:
        links = (f for f in self._files if (self._root / f).is_symlink())
        targets = (
            Path(os.path.realpath(self._root / f)) for f in links if f in runs or self.by_name(f)
        )
        inside = (t.relative_to(self._root) for t in targets if t.is_relative_to(self._root))
        # A link to a folder is more likely the tests' way to reach the code.
        return [f"{path.as_posix()}/" for path in inside if (self._root / path).is_file()]

    def _shadows_a_module(self, path: str) -> bool:
        """A new `pytest.py` would be imported in place of the runner."""
        for root in filter(PurePosixPath(path).is_relative_to, self._import_roots):
            top = PurePosixPath(path).relative_to(root).parts[0]
            name, _, suffix = top.partition(".")
            is_module = suffix.endswith(("py", "so", "pyd")) or not path.endswith(top)
            is_new = not os.path.lexists(self._root / root / top) or path.endswith("/__init__.py")
            if name in self._modules and is_module and is_new:
                return True
        return False


def _run_by(words: Sequence[str]) -> Iterator[str]:
    """The scripts, modules and settings that a command names. A compiler's input is none."""
    runs = False
    for previous, word in pairwise(["", *words]):
        if word.endswith((";", "&", "|")):
            runs = False
        if runs or not previous or previous.endswith((";", "&", "|")) or word.startswith("./"):
            yield word.rstrip(";").partition("::")[0].rpartition("=")[2]
        if previous in ("-m", "-p") or (runs and "unittest" in words):
            yield from (word.replace(".", "/") + end for end in (".py", "/__main__.py"))
        if previous == "-c" and words[0].endswith("sh"):
            yield from _run_by([part.strip("'\"") for part in word.split()])
        runs = runs or bool(_RUNS_ITS_ARGUMENTS.fullmatch(word.rpartition("/")[2]))


def _keeps_its_doctests(change: Change) -> bool:
    """A module with doctests is both code and tests: the code may change, and the examples not."""
    if not change.path.endswith(".py") or not change.before or not change.after:
        return False
    examples = _doctests(change.before)
    is_code = bool(examples) and not _DEFINES_TESTS.search(change.before.data)
    return is_code and examples == _doctests(change.after)


def _doctests(content: Content) -> list[object]:
    try:
        nodes = ast.walk(ast.parse(content.data))
        kinds = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
        texts = sorted(ast.get_docstring(n) or "" for n in nodes if isinstance(n, kinds))
        examples = (e for text in texts for e in doctest.DocTestParser().get_examples(text))
        return [(example.source, example.want, example.options) for example in examples]
    except (SyntaxError, ValueError, RecursionError):
        return []
