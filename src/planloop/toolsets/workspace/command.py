"""The test command, split into words with no shell."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

_SETTING = re.compile(r"[A-Za-z_]\w*=")
_REPORTING = ("--junitxml", "--junit-xml")
_FOR_A_SHELL = {"&&", "||", "|", ";", "&", ">", ">>", "<", "2>&1"}


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_pytest(self) -> bool:
        program = self.words[0].rpartition("/")[2]
        return program in ("pytest", "py.test") or ("-m", "pytest") in pairwise(self.words)


PYTEST = Command(("python", "-m", "pytest", "-q", "--tb=short"))


def read_command(given: str | Sequence[str] | None) -> Command:
    if given is None:
        return PYTEST
    if isinstance(given, str):
        try:
            words = shlex.split(given.replace("\\", "\\\\") if os.name == "nt" else given)
        except ValueError as error:
            raise ValueError(f"The test command cannot be read: {str(error).lower()}.") from None
        if sign := next((word for word in given.split() if word in _FOR_A_SHELL & {*words}), None):
            raise ValueError(
                f"The test command runs with no shell, so {sign} means nothing in it. "
                f"Write: sh -c {shlex.quote(given)}"
            )
    elif isinstance(given, Sequence):
        words = [os.fspath(word) for word in given]
    else:
        raise TypeError(f"A test command is text or a list of words, not {given!r}.")
    settings = list(takewhile(_SETTING.match, words))
    if not any(words[len(settings) : len(settings) + 1]):
        raise ValueError("The test command is empty.")
    command = Command(words[len(settings) :], dict(word.split("=", 1) for word in settings))
    return _without_report(command) if command.is_pytest else command


def _without_report(command: Command) -> Command:
    """Its own report would be thrown away with the copy, and would take the place of ours."""
    kept = [
        word
        for previous, word in pairwise(["", *command.words])
        if previous not in _REPORTING and word.partition("=")[0] not in _REPORTING
    ]
    return Command(kept, command.variables)
