"""MediaWiki on SQLite, unpacked from Debian's packages and served by PHP.

Needs: apt-get install --no-install-recommends php-cli php-sqlite3 php-mbstring php-xml php-intl
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests

from sites.serving import (
    PASSWORD,
    Site,
    cached,
    free_port,
    loopback_session,
    save_cookies,
    scratch,
    serving,
)

PACKAGES = ["mediawiki", "mediawiki-classes"]
USERNAME = "Operator"
EDITORS = ["Oncall", "Oncall2"]
SETTINGS = """
$wgServer = getenv('WIKI_URL');
$wgCacheDirectory = __DIR__ . '/cache';
$wgLocalisationCacheConf['store'] = 'array';
$wgPingback = false;
$wgEnableEmail = false;
$wgRateLimits = [];
// The seeded edits must stay in the lists of changes, however old the cached copy is.
$wgRCMaxAge = 3650 * 86400;
$wgDefaultUserOptions['rcdays'] = $wgDefaultUserOptions['watchlistdays'] = 3650;
// Plain lists of changes, whose filters are links.
$wgDefaultUserOptions['rcenhancedfilters-disable'] = 1;
$wgDefaultUserOptions['wlenhancedfilters-disable'] = 1;
"""
LIGHTHOUSE = """The '''North Lighthouse''' marks the way into [[Pier 1]] and [[Pier 12]].
== History ==
It replaced the [[North Lighthouse (1874)|old tower]].
== Lamp ==
The lamp turns twice a minute, unlike that of the [[South Lighthouse]].
=== Lamp maintenance ===
Clean the lens weekly, and test the [[Fog horn]].
== Access ==
Check the [[Tide tables]] before crossing.
[[Category:Lighthouses]] [[Category:Landmarks]]
"""
PIERS = """{| class="wikitable sortable"
! Pier !! Depth !! Use !! Notes
|-
| [[Pier 1]] || 6 || [[Ferries]] || [[Talk:Pier 1|discuss]]
|-
| [[Pier 2]] || 9 || Fishing || [[Talk:Pier 2|discuss]]
|-
| [[Pier 12]] || 14 || Cargo || [[Talk:Pier 12|discuss]]
|-
| [[Pier 21]] || 11 || Repairs ||
|}
"""
MAIN_PAGE = """Welcome to the harbour's handbook.
== Places ==
* [[North Lighthouse]]
* [[North Lighthouse (1874)]]
* [[South Lighthouse]]
* [[List of piers]]
== Reference ==
* [[Tide tables]]
* [[Tide tables 2019]]
* [[Ferries|Ferry timetable]]
"""
# Editor, title, summary, text.
EDITS = [
    (USERNAME, "Pier 1", "First draft", "The ferry pier. [[Category:Piers]]"),
    (USERNAME, "Pier 2", "First draft", "The fishing pier. [[Category:Piers]]"),
    (USERNAME, "Pier 12", "First draft", "The cargo pier. [[Category:Piers]]"),
    ("Oncall", "Pier 21", "First draft", "The repair pier. [[Category:Piers]]"),
    (USERNAME, "List of piers", "Tabulate the piers", PIERS),
    (USERNAME, "Ferries", "First draft", "Ferries leave [[Pier 1]] hourly."),
    (USERNAME, "Tide tables", "This year's tides", "High water is posted daily."),
    ("Oncall2", "Tide tables 2019", "Archive", "Replaced by [[Tide tables]]."),
    (USERNAME, "South Lighthouse", "First draft", "A fixed light. [[Category:Lighthouses]]"),
    ("Oncall", "North Lighthouse (1874)", "First draft", "A ruin. [[Category:Lighthouses]]"),
    (USERNAME, "North Lighthouse", "Start the article", "A lighthouse."),
    ("Oncall", "North Lighthouse", "Add sections", LIGHTHOUSE.replace("twice", "once")),
    (USERNAME, "North Lighthouse", "Correct the lamp speed", LIGHTHOUSE.replace("weekly", "daily")),
    ("Oncall2", "North Lighthouse", "Update the cleaning schedule", LIGHTHOUSE),
    (USERNAME, "Main Page", "Link the articles", MAIN_PAGE),
]


@contextmanager
def mediawiki() -> Iterator[Site]:
    """Articles, categories and some history. The user is an administrator."""
    seeded = cached("mediawiki-data", _seed, Path(__file__))
    with (
        scratch(copy_of=seeded) as folder,
        _running(folder) as url,
        _logged_in(url, USERNAME) as session,
    ):
        login = save_cookies(session, folder / "login.json")
        yield Site(url, USERNAME, PASSWORD, login)


def _root() -> Path:
    return cached("mediawiki", _unpack) / "usr/share/mediawiki"


def _unpack(folder: Path) -> None:
    """Installing the packages would bring a web server too."""
    folder.mkdir()
    with scratch() as downloads:
        _run("apt-get", "download", *PACKAGES, cwd=downloads)
        for package in downloads.glob("*.deb"):
            _run("dpkg", "-x", package, folder)
    root = folder / "usr/share/mediawiki"
    for link in ["LocalSettings.php", "extensions", "images", "config"]:
        (root / link).unlink(missing_ok=True)
    (root / "extensions").mkdir()
    (root / "images").mkdir()


def _run(*command: str | Path, **options) -> None:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command[:2]} failed:\n{done.stdout[-1000:]}{done.stderr[-1000:]}")


def _environment(folder: Path, url: str) -> dict[str, str]:
    return os.environ | {"MW_CONFIG_FILE": str(folder / "LocalSettings.php"), "WIKI_URL": url}


@contextmanager
def _running(folder: Path) -> Iterator[str]:
    port = free_port()
    command = ["php", "-S", f"127.0.0.1:{port}", "-t", _root()]
    with serving(command, port, env=_environment(folder, f"http://127.0.0.1:{port}")) as url:
        yield url


@contextmanager
def _logged_in(url: str, username: str) -> Iterator[requests.Session]:
    with loopback_session() as session:
        account = {"username": username, "password": PASSWORD, "loginreturnurl": url}
        token = _token(session, url, "login")
        reply = _api(session, url, action="clientlogin", logintoken=token, **account)
        if reply["clientlogin"]["status"] != "PASS":
            raise RuntimeError(f"{url} refused the login: {reply}")
        yield session


def _api(session: requests.Session, url: str, **fields: str) -> dict:
    reply = session.post(f"{url}/api.php", fields | {"format": "json"}, timeout=120)
    reply.raise_for_status()
    if error := reply.json().get("error"):
        raise RuntimeError(f"{url} refused {fields['action']}: {error}")
    return reply.json()


def _token(session: requests.Session, url: str, kind: str) -> str:
    reply = _api(session, url, action="query", meta="tokens", type=kind)
    return reply["query"]["tokens"][f"{kind}token"]


def _seed(folder: Path) -> None:
    folder.mkdir()
    scripts = _root() / "maintenance"
    options = {"dbtype": "sqlite", "dbpath": folder / "data", "confpath": folder}
    options |= {"scriptpath": "", "skins": "Vector", "pass": PASSWORD}
    flags = [f"--{name}={value}" for name, value in options.items()]
    _run("php", scripts / "install.php", *flags, "Harbour", USERNAME)
    settings = folder / "LocalSettings.php"
    # The installer writes the databases' full path, and each copy needs its own.
    text = settings.read_text().replace(f'"{folder}/data"', "__DIR__ . '/data'")
    settings.write_text(text + SETTINGS)
    with _running(folder) as url:
        environment = _environment(folder, url)
        for editor in EDITORS:
            _run("php", scripts / "createAndPromote.php", editor, PASSWORD, env=environment)
        for editor, title, summary, text in EDITS:
            with _logged_in(url, editor) as session:
                edit = {"title": title, "summary": summary, "text": text, "watchlist": "watch"}
                _api(session, url, action="edit", token=_token(session, url, "csrf"), **edit)
        _run("php", scripts / "runJobs.php", env=environment)
