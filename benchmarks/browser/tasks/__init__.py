"""Tasks of several pages on the sites, each graded on what the server holds afterwards."""

from collections.abc import Callable
from dataclasses import dataclass

from sites.serving import Site


@dataclass(frozen=True)
class Task:
    """`start` is a path. `passed` is false on the site as seeded, and after a near miss."""

    id: str
    text: str
    start: str
    passed: Callable[[Site], bool]
