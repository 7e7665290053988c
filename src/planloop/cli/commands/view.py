"""`planloop view`."""

import contextlib
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from planloop.cli.options.groups import JsonFlag, StoreAddress
from planloop.cli.output import terminal
from planloop.cli.output.files import saving
from planloop.cli.output.terminal import line
from planloop.trace.store import StoredRun, StoreError, Traces
from planloop.trace.stores import default_store, find_run
from planloop.util.terminal import printable


def view(
    run: Annotated[
        str | None,
        typer.Argument(help="A run's id, the start or end of one, a trace file, or `last`."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write the run as one HTML file, and serve nothing."),
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 takes a free one.")
    ] = 0,
    launch: Annotated[
        bool | None,
        typer.Option("--open/--no-open", help="Open a browser. By default, if there is a screen."),
    ] = None,
    address: StoreAddress = None,
    as_json: JsonFlag = False,
) -> None:
    """Look at the stored runs in a browser, live ones too."""
    if output and run is None:
        terminal.refuse("Say which run to write: planloop view last -o run.html")
    with terminal.setting_up():
        store = default_store(address)
    try:
        stored = None if run is None else find_run(run, store)
        if stored and output:
            _save(stored, output, as_json=as_json)
        else:
            _serve(store, stored, port, launch=launch, as_json=as_json)
    except StoreError as error:
        terminal.refuse(str(error))


def _save(stored: StoredRun, output: Path, *, as_json: bool) -> None:
    from planloop.viewer.page import saved_page

    page = saved_page(stored)
    with saving(output) as stream:
        stream.write(page)
    if as_json:
        terminal.print_json({"file": str(output)})
    else:
        told = f"Wrote {output}. It holds the run's prompts and results in full."
        terminal.console(stderr=True).print(line(told))


def _serve(
    store: Traces, stored: StoredRun | None, port: int, *, launch: bool | None, as_json: bool
) -> None:
    from planloop.viewer.server import Viewer, has_screen, opened_in_browser

    try:
        viewer = Viewer(store, stored, port)
    except OSError as error:
        terminal.refuse(f"Port {port} cannot be used: {error.strerror}.")
    if launch is None:
        launch = sys.stdout.isatty() and has_screen()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), viewer, contextlib.ExitStack() as stack:
        told = f"Showing the runs in {store} to whoever has this address. Ctrl-C stops."
        terminal.console(stderr=True).print(line((told, "dim")))
        if as_json:
            terminal.print_json({"url": viewer.url})
        else:
            print(printable(viewer.url))
        sys.stdout.flush()
        if launch:
            stack.enter_context(opened_in_browser(viewer.url))
        viewer.serve_forever()
