"""The options of every command that can be given a browser."""

from typing import Annotated, TypeAlias

import typer

_PANEL = "Browser"

Start: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--browser",
        metavar="URL",
        help="Start a browser there; demo is a shop to try.",
        rich_help_panel=_PANEL,
    ),
]
Allow: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(
        "--allow", metavar="SITE", help="Another site that it may go to.", rich_help_panel=_PANEL
    ),
]
Secrets: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(
        "--secret",
        metavar="NAME[@SITE]",
        help="An environment variable that the model may type, unseen.",
        rich_help_panel=_PANEL,
    ),
]
Login: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--login", metavar="FILE", help="A login saved by planloop login.", rich_help_panel=_PANEL
    ),
]
Attach: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--attach",
        metavar="URL",
        help="The debugging address of a running Chrome to use.",
        rich_help_panel=_PANEL,
    ),
]
Visible: TypeAlias = Annotated[
    bool, typer.Option("--visible", help="Show its window.", rich_help_panel=_PANEL)
]
WithScreen: TypeAlias = Annotated[
    bool,
    typer.Option(
        "--screen", help="Also offer screenshots and clicks by coordinates.", rich_help_panel=_PANEL
    ),
]
GrounderName: TypeAlias = Annotated[
    str, typer.Option("--grounder", help="context, overlap or neural.", rich_help_panel=_PANEL)
]
Uploads: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(
        "--upload",
        metavar="PATH",
        help="A file or folder that it may upload from.",
        rich_help_panel=_PANEL,
    ),
]
Downloads: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--downloads",
        metavar="DIR",
        help="Where downloads go; else beside the trace.",
        rich_help_panel=_PANEL,
    ),
]
