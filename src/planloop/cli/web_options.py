"""The options of every command that can be given the web."""

from typing import Annotated, TypeAlias

import typer

_PANEL = "Web"

Web: TypeAlias = Annotated[
    bool, typer.Option("--web", help="Search and read the open web.", rich_help_panel=_PANEL)
]
Search: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--search",
        metavar="ENGINE",
        help="The web, through searxng@URL, brave, tavily or ddgs. By default, the first that "
        "SEARXNG_URL, BRAVE_API_KEY or TAVILY_API_KEY sets up, else ddgs.",
        rich_help_panel=_PANEL,
    ),
]
AllowPrivate: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(
        "--allow-private",
        metavar="HOST[:PORT]",
        help="A private or loopback host that a model or a page may lead to; * for any.",
        rich_help_panel=_PANEL,
    ),
]


def engine_of(web: bool, search: str | None) -> str | None:
    return search or ("auto" if web else None)
