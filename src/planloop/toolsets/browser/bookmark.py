"""Where a paused run's browser was, so that a resume can come back to the same page.

It holds the session's cookies, so it is kept out of the store, which people share and back up.
"""

import contextlib
import json
import re
import time
from collections import deque
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from planloop.toolsets.browser.observation import View
from planloop.util.files import cache_folder, replacement
from planloop.util.values import JsonObject, digest

KEPT_DAYS = 30
#: A message such as "Saved" shows once, and is gone when its page is loaded again.
_MOST_LINES_GONE = 3
_AGE = re.compile(r"(\b(about|less than|over|almost) )?\b(\d+|an?) \w+ ago\b")


@dataclass(kw_only=True)
class Bookmark:
    """A page as it was loaded, the steps that were taken on it, and what it then showed."""

    url: str
    #: Each origin's local storage, as Playwright gives it, and the tab's session storage.
    origins: list[JsonObject]
    session: dict[str, str]
    #: Tools and their arguments. None of them sent anything that could have changed the site.
    steps: list[tuple[str, JsonObject]] = field(default_factory=list)
    cookies: list[JsonObject] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    #: The lines that it had before any step was taken on it.
    loaded: list[str] = field(default_factory=list)
    dialog: str | None = None
    #: The page's digest, which a waiting approval holds.
    page: str = ""
    references: dict[str, int] = field(default_factory=dict)
    last_reference: int = 0

    def is_shown_by(self, view: View) -> bool:
        """Whether its lines are all there in their order, but for a few that came with the page."""
        now, gone = deque(lines_of(view)), []
        is_blank = not now
        for line in self.lines:
            if now and now[0] == line:
                now.popleft()
            else:
                gone.append(line)
        may_go = len(gone) <= _MOST_LINES_GONE and set(gone) <= set(self.loaded)
        return may_go and not (now or is_blank)

    def keep(self, folder: Path) -> None:
        file = _file(folder)
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for old in file.parent.iterdir():
            with contextlib.suppress(OSError):  # another run has taken it
                if time.time() - old.stat().st_mtime > KEPT_DAYS * 86400:
                    old.unlink()
        with replacement(file) as draft:
            draft.write_text(json.dumps(asdict(self)), "utf-8")

    @classmethod
    def take(cls, folder: Path) -> Self | None:
        """It is used once: after the run has gone on, it tells of a page that has been left."""
        file = _file(folder)
        try:
            kept = file.read_bytes()
            file.unlink()
            return cls(**json.loads(kept))
        except (OSError, ValueError, TypeError):
            return None


def lines_of(view: View) -> list[str]:
    return [digest(_AGE.sub("", text))[:16] for text in view.texts]


def _file(folder: Path) -> Path:
    return cache_folder() / "paused" / f"{digest(str(folder.resolve()))}.json"
