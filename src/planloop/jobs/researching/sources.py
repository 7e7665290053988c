"""Builds the toolsets that a report draws on."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, fields

from planloop.agent.setup import SetupError, ToolLike, free_prefix, known_names
from planloop.core.toolset import Toolset
from planloop.jobs.researching.recent import RecentDocuments
from planloop.toolsets.documents import Documents
from planloop.toolsets.web import Web
from planloop.toolsets.wikipedia import Wikipedia
from planloop.util.values import JsonObject

#: How many of a web search's hits are fetched. A snippet alone is thin evidence.
FETCHED_HITS = 3


@dataclass(frozen=True, kw_only=True)
class Sources:
    docs: Sequence[str] = ()
    urls: Sequence[str] = ()
    wikis: Sequence[str] = ()
    #: The search engine, if the open web was asked for.
    web: str | None = None
    allow_private: Sequence[str] = ()

    @classmethod
    def from_record(cls, record: JsonObject) -> "Sources":
        return cls(**{field.name: record[field.name] for field in fields(cls)})


def equip(
    sources: Sources, own: Sequence[ToolLike], since: datetime.date | None
) -> tuple[list[ToolLike], JsonObject]:
    """The user's own tools and a toolset for each source; and the sources, for the trace."""
    named: list[tuple[str, Toolset]] = [
        ("docs", RecentDocuments(folder, since) if since else Documents(folder))
        for folder in sources.docs
    ]
    allowed, engine = sources.allow_private, None
    if sources.urls:
        named.append(("pages", Web(pages=sources.urls, since=since, allow_private=allowed)))
    named += [("wiki", Wikipedia(site, since=since)) for site in sources.wikis]
    if sources.web or not (named or own):
        web = Web(sources.web, since=since, fetch=FETCHED_HITS, allow_private=allowed)
        named.append(("web", web))
        engine = str(web)
    elif allowed and not sources.urls:
        raise SetupError("Allowing private hosts has no effect without the web or given pages.")
    tools = list(own)
    for word, toolset in named:
        names = toolset.tool_names  # counted as taken, so that each name says its source
        toolset.prefix = free_prefix(word, names, [*known_names(tools), *names])
        tools.append(toolset)
    record = {name: list(value or ()) for name, value in vars(sources).items()}
    return tools, record | {"web": engine}
