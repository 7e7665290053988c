"""`planloop login`."""

import asyncio
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from planloop.cli.output import terminal
from planloop.toolsets.browser.sites import start_address
from planloop.toolsets.browser.toolset import require_playwright
from planloop.util.threads import in_thread, run_sync
from planloop.util.values import counted


def login(
    url: Annotated[str, typer.Argument(help="The site to sign in to.", show_default=False)],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="Where to save the login.")
    ],
) -> None:
    """Sign in by hand in a visible browser, and save the login for --login."""
    console = terminal.console(stderr=True)
    try:
        require_playwright()
        from planloop.toolsets.browser.sign_in import sign_in

        # Found out now, and not after a second factor has been typed.
        if output.is_dir() or not os.access(output.resolve().parent, os.W_OK):
            raise ValueError(f"{output} cannot be written.")
        console.print("Sign in, then press Enter here or close the browser's window.")
        cookies = run_sync(sign_in(start_address(url), output, _enter))
    except (ValueError, ImportError, OSError, RuntimeError) as error:
        terminal.refuse(str(error))
    except KeyboardInterrupt:
        raise typer.Exit(130) from None
    saved = f"Saved {counted(cookies, 'cookie')} and the sites' storage to {output}."
    console.print(terminal.line(f"{saved} Whoever has that file can sign in as you."))


async def _enter() -> None:
    # Unbuffered: a thread left waiting on sys.stdin would hold its lock while Python exits.
    if not await in_thread(os.read, sys.stdin.fileno(), 1024):
        await asyncio.Future()  # there is no terminal, so only closing the window ends it
