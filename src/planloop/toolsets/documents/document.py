"""What every format is read into."""

from dataclasses import dataclass, field
from typing import NamedTuple


class UnreadableError(Exception):
    """A file has no text to give. The message completes "NAME was not read: ..."."""


class Heading(NamedTuple):
    start: int
    end: int
    level: int
    text: str


@dataclass(frozen=True)
class Document:
    text: str
    title: str = ""
    headings: list[Heading] = field(default_factory=list)
    #: Where the text of each link starts and ends.
    links: list[tuple[int, int]] = field(default_factory=list)
    #: Why a part of the file is not in `text`, if one is not.
    missing: str = ""
