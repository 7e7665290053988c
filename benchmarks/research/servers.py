"""Checks the toolsets and the job against a real MediaWiki and a real searx, on loopback.

    apt-get install --no-install-recommends php-cli php-sqlite3 php-mbstring php-xml php-intl \\
        python3-searx python3.11-doc
    python benchmarks/research/servers.py

MediaWiki is unpacked from Debian's packages into a temporary folder. Both servers hold Python's
HOWTOs, and searx has no engine that leaves the machine. The model is scripted.
"""

import json
import os
import re
import secrets
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from planloop import Agent, Context, Message, ToolResult, Toolset
from planloop.jobs import research
from planloop.toolsets import Web, Wikipedia
from planloop.toolsets.documents.html import read_html

HOWTOS = Path("/usr/share/doc/python3.11/html/howto")
SYSTEM_PYTHON = "/usr/bin/python3"

failed: list[str] = []


def expect(what: str, holds: bool) -> None:
    print(f"{'ok    ' if holds else 'FAILED'} {what}", flush=True)
    failed.extend([] if holds else [what])


def run(*command: object, folder: Path) -> None:
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[:2]} failed: {done.stdout[-1000:]}{done.stderr[-1000:]}")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(port: int, *command: object, **variables: str) -> Iterator[str]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment = {"PATH": os.defpath, **variables}
    with subprocess.Popen(list(map(str, command)), env=environment, **quiet) as server:
        try:
            deadline = time.monotonic() + 120
            while not is_listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{command} did not start.")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def howtos() -> Iterator[tuple[str, str, str]]:
    """Each one's file name, title and text."""
    for file in sorted(HOWTOS.glob("*.html")):
        document = read_html(file.read_bytes())
        if file.stem != "index":
            yield file.name, document.title, document.text


def unpack(folder: Path, *packages: str) -> None:
    """Installing them would bring a web server too."""
    run("apt-get", "download", *packages, folder=folder)
    for package in packages:
        run("dpkg", "-x", *folder.glob(f"{package}_*.deb"), folder, folder=folder)


def install_mediawiki(folder: Path, port: int) -> Path:
    unpack(folder, "mediawiki", "mediawiki-classes")
    root = folder / "usr/share/mediawiki"
    for link in ("LocalSettings.php", "extensions", "images", "config"):
        (root / link).unlink(missing_ok=True)
    (root / "extensions").symlink_to("extensions-core")
    (root / "images").mkdir()
    options = {"dbtype": "sqlite", "dbpath": folder / "data", "scriptpath": ""}
    options |= {"server": f"http://127.0.0.1:{port}", "pass": secrets.token_hex(12)}
    flags = [f"--{name}={value}" for name, value in options.items()]
    run(
        "php",
        "maintenance/install.php",
        *flags,
        "--extensions=TextExtracts",
        "W",
        "Admin",
        folder=root,
    )
    with (root / "LocalSettings.php").open("a") as settings:
        settings.write(f'$wgCacheDirectory = "{folder}/cache";\n$wgPingback = false;\n')
    pages = {title: f"<nowiki>{text[:20_000]}</nowiki>" for _, title, text in howtos()}
    pages["Sorting"] = "#REDIRECT [[Sorting HOW TO]]"
    for title, text in pages.items():
        (folder / f"{title.replace('/', ' ')}.txt").write_text(text, "utf-8")
    run("php", "maintenance/importTextFiles.php", *folder.glob("*.txt"), folder=root)
    run("php", "maintenance/rebuildtextindex.php", folder=root)
    return root


def searx_settings(folder: Path, port: int, pages: str) -> Path:
    database = folder / "pages.sqlite"
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("CREATE VIRTUAL TABLE d USING fts5(title, url, content)")
        rows = [(title, f"{pages}/{name}", text) for name, title, text in howtos()]
        connection.executemany("INSERT INTO d VALUES (?, ?, ?)", rows)
    found = "SELECT title, url, substr(content, 1, 200) AS content FROM d WHERE d MATCH :query"
    engine = {"name": "howtos", "engine": "sqlite", "shortcut": "h", "timeout": 30}
    engine |= {"database": str(database), "query_str": f"{found} ORDER BY rank"}
    unpack(folder, "searx")
    text = (folder / "usr/share/doc/searx/examples/settings.yml").read_text("utf-8")
    # The example's engines are all on the internet, so every one of them must go.
    before, rest = text.split("\nengines:\n")
    text = f"{before}\nengines: {json.dumps([engine])}" + rest[rest.index("\nlocales:") :]
    text = text.replace("port : 8888", f"port : {port}")
    file = folder / "settings.yml"
    file.write_text(text.replace("ultrasecretkey", secrets.token_hex(16)), "utf-8")
    return file


def use(toolset: Toolset, *calls: tuple[str, str]) -> list[ToolResult]:
    results = []

    async def strategy(ctx: Context, task: str) -> None:
        for name, given in calls:
            results.append(await ctx.call(name, {ctx.tools[name].parameters["required"][0]: given}))

    Agent(scripted, tools=[toolset], strategy=strategy).run("Use it")
    return results


def scripted(messages: list[Message]) -> str:
    """Plans one search that finds nothing as it is worded, and quotes the first passage."""
    passage = re.search(
        r"^\[E1\] \(.*?\) .*?((?:[A-Za-z]+ ){3})", messages[-1].content, re.MULTILINE
    )
    if not passage:
        return json.dumps({"Stability": "how stable sorting is nowadays in 2999"})
    return f'It says "{passage[1].strip()}" [E1].'


def check_job(name: str, **sources: object) -> None:
    options = {"model": scripted, "sections": ["Stability"], "shape": "pipeline"}
    report = research("Sorting in Python", **options, **sources)
    reworded = len(report.sections[0].queries) > 1
    expect(
        f"{name}: a pipeline rewords its search and passes", report.verdict == "pass" and reworded
    )
    print(f"       {report.sections[0].queries} cites {[one.source for one in report.references]}")


def check_mediawiki(url: str, settings: Path) -> None:
    wiki = Wikipedia(url, timeout=90)
    page, first, second = use(wiki, ("search", "Sorting"), *[("lookup", "stable")] * 2)
    expect("a title opens its page, through a redirect", page.value[0]["title"] == "Sorting HOW TO")
    expect("lookup steps on", first.text.startswith("(Result 1 /") and second.value != first.value)
    body, none = use(wiki, ("search", "Timsort"), ("search", "zzyzx"))
    expect("a word in a page's body is found", "Timsort" in body.value[0]["text"])
    expect("no match is empty", none.outcome == "empty")
    (whole,) = use(wiki, ("read", body.value[0]["source"]))
    expect("a hit's address can be read", "Timsort" in whole.value)
    expect(
        "since keeps a new page",
        use(Wikipedia(url, since="1d"), ("search", "Timsort"))[0].value != [],
    )
    check_job("MediaWiki", wikis=[url])

    plain = re.sub(r".*TextExtracts.*", "", settings.read_text())
    settings.write_text(plain)
    expect("it works without TextExtracts", "Timsort" in use(wiki, ("read", "Sorting"))[0].value)
    settings.write_text(f"{plain}\n$wgGroupPermissions['*']['read'] = false;\n")
    (closed,) = use(wiki, ("search", "Sorting"))
    expect("an error sent with HTTP 200 is an error", "readapidenied" in closed.text)


def check_searx(url: str, pages: str, database: Path) -> None:
    engine, host = f"searxng@{url}", pages.removeprefix("http://")
    hit, none = use(Web(engine), ("search", "Timsort"), ("search", "zzyzx"))
    expect("a hit has its page's address", hit.value[0]["source"] == f"{pages}/sorting.html")
    expect("no match is empty", none.outcome == "empty")
    expect(
        "since finds what has no date",
        use(Web(engine, since="7d"), ("search", "Timsort"))[0].outcome == "ok",
    )
    (refused,) = use(Web(engine), ("read", hit.value[0]["source"]))
    expect("a hit on loopback is not read unasked", "private or loopback" in refused.text)
    (fetched,) = use(Web(engine, fetch=1, allow_private=[host]), ("search", "Timsort"))
    expect("once it is allowed, its passage is found", "Timsort" in fetched.value[0]["text"])
    check_job("searx", web=engine, allow_private=[host])

    database.unlink()
    report = research(
        "Sorting", model=scripted, web=engine, sections=["Stability"], shape="pipeline"
    )
    expect("a broken engine gives errored, not fail", report.verdict == "errored")
    print(f"       {report.sections[0].note}")


def main() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["PLANLOOP_CACHE"] = str(folder / "planloop")
        port = free_port()
        files = (sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", HOWTOS, port)
        pages = stack.enter_context(serving(port, *files))

        print("searx")
        port = free_port()
        settings = str(searx_settings(folder, port, pages))
        with serving(
            port, SYSTEM_PYTHON, "-m", "searx.webapp", SEARX_SETTINGS_PATH=settings
        ) as url:
            check_searx(url, pages, folder / "pages.sqlite")

        print("MediaWiki")
        port = free_port()
        root = install_mediawiki(folder, port)
        php = ("php", "-d", "opcache.revalidate_freq=0", "-S", f"127.0.0.1:{port}", "-t", root)
        with serving(port, *php) as url:
            check_mediawiki(url, root / "LocalSettings.php")
    sys.exit(f"{len(failed)} checks failed." if failed else 0)


if __name__ == "__main__":
    main()
