"""A UI test as data, and the TOML files that hold several."""

import codecs
import difflib
import re
import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from planloop.agent.setup import SetupError
from planloop.jobs.ui_test.verdict import require_text
from planloop.toolsets.browser import Browser
from planloop.toolsets.browser.settings import VIEWPORT
from planloop.toolsets.browser.sites import is_bare_host, start_address, with_scheme
from planloop.toolsets.browser.toolset import DEMO
from planloop.toolsets.screen import Screen
from planloop.util.values import JsonObject

MAX_BYTES = 1_000_000
MAX_TESTS = 1000

_REQUIRED = ("url", "goal", "control", "expect")
_FOR_PIXELS = ("ruler", "marks", "zoom", "pixel_ratio")
_KINDS: dict[object, tuple[tuple[type, ...], str]] = {
    str: ((str,), "text in quotes"),
    bool: ((bool,), "true or false, without quotes"),
    float: ((int, float), "a number"),
}


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    url: str
    goal: str
    control: str
    expect: str
    pixels: bool = False
    ruler: bool = False
    marks: bool = False
    zoom: bool = False
    viewport: str = "{}x{}".format(*VIEWPORT)
    pixel_ratio: float = 1

    def __post_init__(self) -> None:
        for name in ("goal", "control", "expect", "url", "name"):
            require_text({"expect": "expectation"}.get(name, name), getattr(self, name))
        _size(self.viewport)

    def browser(self, **options: Any) -> Browser:
        options["viewport"] = _size(self.viewport)
        if not self.pixels:
            return Browser(self.url, **options)
        return Screen(self.url, **options, **{name: getattr(self, name) for name in _FOR_PIXELS})


def _size(viewport: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", viewport)):
        raise SetupError(f"A viewport is WIDTHxHEIGHT, such as 390x844, not {viewport!r}.")
    return int(found[1]), int(found[2])


def make_case(given: JsonObject) -> Case:
    if missing := [name for name in _REQUIRED if name not in given]:
        raise SetupError(f"A test needs {', '.join(_REQUIRED)}: {missing[0]} is missing.")
    named: JsonObject = {"name": " ".join(given["goal"].split())}
    return Case(**named | given)


def read_cases(file: Path, overrides: JsonObject) -> list[Case]:
    """The tests of a file. `overrides` replace what its top level gives, but not a test's own."""
    try:
        top = _load(file)
        tests = top.pop("test", [])
        _check_keys(top)
        if not isinstance(tests, list) or not all(isinstance(test, dict) for test in tests):
            raise SetupError("Each test starts with a line [[test]], in double brackets.")
        if not 1 <= len(tests) <= MAX_TESTS:
            raise SetupError(
                f"It has {len(tests):,} tests, each of which starts with a line [[test]]. "
                f"Give from 1 to {MAX_TESTS:,}."
            )
        if "url" in top and "url" not in overrides:
            top["url"] = _address(top["url"], None, file.parent)
    except ValueError as error:
        raise SetupError(f"{file}: {error}") from None
    shared = top | overrides | ({"url": _start(overrides["url"])} if "url" in overrides else {})
    cases: dict[str, Case] = {}
    for number, test in enumerate(tests, 1):
        try:
            _check_keys(test)
            if "url" in test:
                test["url"] = _address(test["url"], shared.get("url"), file.parent)
            case = make_case(shared | test)
            if cases.setdefault(case.name, case) is not case:
                raise SetupError(f"An earlier test is also called {case.name!r}: give it a name.")
        except ValueError as error:
            raise SetupError(f"{file}, test {number}: {error}") from None
    return list(cases.values())


def _load(file: Path) -> JsonObject:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise SetupError(f"It cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise SetupError(f"It is over the limit of {MAX_BYTES:,} bytes.")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell saves
    try:
        text = re.sub(r"\r+\n?", "\n", data.decode("utf-16" if wide else "utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SetupError(f"Line {line} is not UTF-8. Save the file as UTF-8.") from None
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        # Quoted, since the cause may be a character that cannot be seen.
        at = re.search(r"at line (\d+)", str(error))
        quoted = f" The line is {text.split(chr(10))[int(at[1]) - 1]!r:.200}." if at else ""
        raise SetupError(f"It is not TOML: {error}.{quoted}") from None


def _check_keys(given: JsonObject) -> None:
    kinds = {field.name: _KINDS[field.type] for field in fields(Case)}
    for name, value in given.items():
        if name not in kinds:
            close = difflib.get_close_matches(name.lower(), [*kinds, "test"], n=1)
            hint = f"Did you mean {close[0]}?" if close else f"They are: {', '.join(kinds)}."
            raise SetupError(f"There is no key {name!r}. {hint}")
        if type(value) not in kinds[name][0]:
            raise SetupError(f"{name} is {kinds[name][1]}, not {value!r:.80}.")


def _start(url: str) -> str:
    return url if url == DEMO else start_address(url)


def _address(given: str, base: str | None, folder: Path) -> str:
    """A path is taken from the shared address as a link's is, or else from the file's folder."""
    given = given.strip()
    if not given:
        raise SetupError("The url is empty.")
    if given == DEMO or "://" in given:
        return given
    path, rest = re.split(r"(?=[?#])|$", given, maxsplit=1)
    on_disk = (folder / Path(path).expanduser()).resolve()
    if not base and on_disk.is_file():
        return on_disk.as_uri() + rest
    if is_bare_host(given):
        return with_scheme(given)
    if not base or base == DEMO:
        raise SetupError(f"The url {given!r} is not a web address, and there is no file {on_disk}.")
    return urljoin(base, given)
