"""What a report is to be about, and how it is to be researched."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass

from planloop.agent.setup import SetupError
from planloop.core.budget import Budget
from planloop.toolsets.web.dates import read_since
from planloop.toolsets.web.toolset import texts
from planloop.util.fulltext import words
from planloop.util.values import JsonObject

#: Each shape, with its usual number of searches: for a section, or in `react` for the report.
SHAPES = {"pipeline": 3, "react": 8, "hybrid": 4}
MAX_SEARCHES = 50
MAX_SECTIONS = 20
MAX_PLANNED = 5
MAX_TOPIC_CHARACTERS = 4000
MAX_TITLE_CHARACTERS = 200

#: The one section of a report for which none was given or planned.
SOLE_TITLE = "Findings"


@dataclass(frozen=True, kw_only=True)
class Brief:
    topic: str
    #: Empty if the model is to plan them.
    sections: tuple[str, ...]
    optional: tuple[str, ...]
    shape: str
    max_searches: int
    since: datetime.date | None
    #: Fixed when the run starts, since it is in every prompt and a replay must send the same.
    today: datetime.date

    @property
    def record(self) -> JsonObject:
        days = {"since": self.since and self.since.isoformat(), "today": self.today.isoformat()}
        return vars(self) | days | {"sections": [*self.sections], "optional": [*self.optional]}

    @classmethod
    def from_record(cls, record: JsonObject) -> "Brief":
        day = datetime.date.fromisoformat
        return cls(
            topic=record["topic"],
            sections=tuple(record["sections"]),
            optional=tuple(record["optional"]),
            shape=record["shape"],
            max_searches=record["max_searches"],
            since=day(record["since"]) if record["since"] else None,
            today=day(record["today"]),
        )

    @property
    def max_steps(self) -> int:
        """Of one loop: its searches, as many other calls, and the answer."""
        return 2 * self.max_searches + 1

    @property
    def budget(self) -> Budget:
        """The usual budget, or a larger one where that would stop the shape short of its caps."""
        loops = 1 if self.shape == "react" else len(self.sections) or MAX_PLANNED
        llm_calls = 2 if self.shape == "pipeline" else 1 + loops * (self.max_steps + 1)
        # A small window may take a call for each section's sentences, and a reply may be refused.
        checking = 2 * (len(self.sections) or MAX_PLANNED)
        return Budget(
            llm_calls=max(llm_calls + checking, Budget.llm_calls or 0),
            tool_calls=max(10 * loops * self.max_searches, Budget.tool_calls or 0),
        )


def make_brief(
    topic: str,
    *,
    sections: Iterable[str],
    optional: Iterable[str],
    shape: str,
    max_searches: int | None,
    since: datetime.date | str | None,
) -> Brief:
    if not isinstance(topic, str):
        raise TypeError(f"A topic is text, not {type(topic).__name__}.")
    if not topic.strip() or len(topic) > MAX_TOPIC_CHARACTERS:
        raise SetupError(f"A topic has 1 to {MAX_TOPIC_CHARACTERS:,} characters, not all blank.")
    if shape not in SHAPES:
        raise SetupError(f"There is no shape {shape!r}. Use {', '.join(SHAPES)}.")
    cap = SHAPES[shape] if max_searches is None else max_searches
    if type(cap) is not int or not 1 <= cap <= MAX_SEARCHES:
        raise SetupError(f"The most searches is from 1 to {MAX_SEARCHES}, not {cap!r}.")
    given, spare = _titles(sections, "sections"), _titles(optional, "optional")
    every = given | {key: title for key, title in spare.items() if key not in given}
    if len(every) > MAX_SECTIONS:
        raise SetupError(f"A report has at most {MAX_SECTIONS} sections, not {len(every)}.")
    return Brief(
        topic=" ".join(topic.split()),
        sections=tuple(every.values()),
        optional=tuple(every[key] for key in spare),
        shape=shape,
        max_searches=cap,
        since=read_since(since),
        today=datetime.date.today(),
    )


def title_key(title: str) -> str:
    """What two spellings of one title have in common."""
    return " ".join(words(title))


def _titles(given: Iterable[str], name: str) -> dict[str, str]:
    titles: dict[str, str] = {}
    for title in texts(given, name):
        if not (key := title_key(title)) or len(title) > MAX_TITLE_CHARACTERS:
            raise SetupError(
                f"A section's title has a word, and at most {MAX_TITLE_CHARACTERS} characters: "
                f"{title[:80]!r}"
            )
        if key in titles:
            raise SetupError(f"Two sections have the title {title!r}.")
        titles[key] = " ".join(title.split())
    return titles
