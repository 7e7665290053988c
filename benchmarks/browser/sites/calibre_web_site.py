"""Calibre-Web from PyPI, on a small library of invented books.

Needs: apt-get install --no-install-recommends libmagic1
"""

import os
import re
import sqlite3
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sites.serving import (
    PASSWORD,
    Site,
    cached,
    free_port,
    loopback_session,
    python_environment,
    save_cookies,
    scratch,
    serving,
)

REQUIREMENTS = Path(__file__).parent / "projects/calibre_web_requirements.txt"
USERNAME = "admin"
# Calibre-Web cannot create a library. These are the tables and columns that it uses.
SCHEMA = """
CREATE TABLE library_id (id INTEGER PRIMARY KEY, uuid TEXT);
CREATE TABLE books (id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT COLLATE NOCASE,
    sort TEXT COLLATE NOCASE, author_sort TEXT COLLATE NOCASE, timestamp TIMESTAMP,
    pubdate TIMESTAMP, series_index REAL, last_modified TIMESTAMP, path TEXT, has_cover BOOL,
    uuid TEXT);
CREATE TABLE authors (id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE UNIQUE, sort TEXT,
    link TEXT DEFAULT '');
CREATE TABLE series (id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE UNIQUE, sort TEXT);
CREATE TABLE publishers (id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE UNIQUE, sort TEXT);
CREATE TABLE tags (id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE UNIQUE);
CREATE TABLE ratings (id INTEGER PRIMARY KEY, rating INTEGER UNIQUE);
CREATE TABLE languages (id INTEGER PRIMARY KEY, lang_code TEXT UNIQUE);
CREATE TABLE comments (id INTEGER PRIMARY KEY, book INTEGER UNIQUE, text TEXT);
CREATE TABLE identifiers (id INTEGER PRIMARY KEY, book INTEGER, type TEXT, val TEXT);
CREATE TABLE data (id INTEGER PRIMARY KEY, book INTEGER, format TEXT COLLATE NOCASE,
    uncompressed_size INTEGER, name TEXT);
CREATE TABLE metadata_dirtied (id INTEGER PRIMARY KEY, book INTEGER UNIQUE);
CREATE TABLE custom_columns (id INTEGER PRIMARY KEY, label TEXT, name TEXT, datatype TEXT,
    mark_for_delete BOOL, editable BOOL, display TEXT, is_multiple BOOL, normalized BOOL);
"""
# For each table that books link to: the link's column, and the column of the value.
LINKS = {
    "authors": ("author", "name"),
    "series": ("series", "name"),
    "publishers": ("publisher", "name"),
    "tags": ("tag", "name"),
    "ratings": ("rating", "rating"),
    "languages": ("lang_code", "lang_code"),
}
SURVEY, OFFICE = "Brackwater Survey Institute", "Brackwater Survey Office"
GROWERS, KITCHEN = "Fennmoor Growers Collective", "Saltlane Kitchen Cooperative"
GUILD, CIRCLE = "Ottervale Makers Guild", "Lanternside Writing Circle"
PRESS, PRINTS, BOOKWORKS = "Quillmere Press", "Quillmere Reprints", "Gorsehill Bookworks"
ATLASES, MANUALS, TALES = "Coastal Atlases", "Bench Manuals", "Lanternside Tales"
# Title, author, series, publisher, tags, stars, year. A book's id is its place here, from 1.
BOOKS = [
    ("Tidal Atlas of the Northern Sound", SURVEY, ATLASES, PRESS, ["Maps", "Tides"], 5, 2016),
    ("Tidal Atlas of the Southern Sound", SURVEY, ATLASES, PRESS, ["Maps", "Tides"], 4, 2018),
    ("Tidal Atlas of the Outer Banks", SURVEY, ATLASES, PRINTS, ["Maps"], 3, 2021),
    ("Harbour Soundings 2019", OFFICE, None, PRINTS, ["Reference", "Tides"], 2, 2019),
    ("Harbour Soundings 2023", OFFICE, None, PRESS, ["Reference", "Tides"], 4, 2023),
    ("Pruning Windswept Orchards", GROWERS, None, BOOKWORKS, ["Gardening"], 5, 2014),
    ("Seed Saving on Wet Ground", GROWERS, None, BOOKWORKS, ["Gardening", "Reference"], 3, 2020),
    ("Garden Walls and Windbreaks", GROWERS, None, PRINTS, ["Garden Design"], 0, 2011),
    ("Soups for a Long Crossing", KITCHEN, None, BOOKWORKS, ["Cooking"], 4, 2017),
    ("Pickles for a Long Winter", KITCHEN, None, None, ["Cooking"], 0, 2022),
    ("Mending Nets", GUILD, MANUALS, PRESS, ["Crafts"], 3, 2012),
    ("Mending Nets and Sails", GUILD, MANUALS, PRINTS, ["Crafts"], 4, 2015),
    ("Ferry That Never Docked", CIRCLE, TALES, BOOKWORKS, ["Fiction"], 5, 2019),
    ("Fog over the Ropewalk", CIRCLE, TALES, BOOKWORKS, ["Fiction"], 2, 2021),
    ("Lamps Along the Causeway", CIRCLE, TALES, PRESS, ["Fiction"], 0, 2024),
    ("Oars from a Single Plank", GUILD, MANUALS, BOOKWORKS, ["Crafts"], 5, 2020),
]
# Name, whether it is public, books.
SHELVES = [
    ("Reading Room", True, [1, 6, 13]),
    ("Reading Group", True, [9, 13, 14]),
    ("To Catalogue", False, [8, 10]),
]
READ = [6, 9, 13]
DOWNLOAD, EDIT, VIEWER = 2, 8, 256
USERS = {
    "cataloguer": DOWNLOAD | EDIT | VIEWER,
    "reviewer": DOWNLOAD | VIEWER,
    "reviewer2": VIEWER,
    "volunteer": DOWNLOAD | EDIT,
}
SEEDED_AT = "2025-03-01 09:00:00.000000"


@contextmanager
def calibre_web() -> Iterator[Site]:
    """Books, shelves and accounts. `data` holds app.db and library/metadata.db."""
    seeded = cached("calibre-web-data", _seed, Path(__file__), REQUIREMENTS)
    with scratch(copy_of=seeded) as folder:
        port = free_port()
        with _database(folder / "app.db") as db:
            db.execute(
                "UPDATE settings SET config_port = ?, config_calibre_dir = ?",
                [port, str(folder / "library")],
            )
        with serving(_command(), port, env=_environment(folder)) as url:
            yield Site(url, USERNAME, PASSWORD, _save_login(url, folder / "login.json"), folder)


def series_index(book: int) -> int:
    series = BOOKS[book - 1][2]
    return sum(other[2] == series for other in BOOKS[:book]) if series else 1


def _command() -> list:
    python = python_environment("calibre-web", REQUIREMENTS)
    return [python, "-m", "calibreweb", "-i", "127.0.0.1"]


def _environment(folder: Path) -> dict[str, str]:
    # It would otherwise write to the home folder and into its own package.
    places = {"HOME": folder, "CALIBRE_DBPATH": folder, "CACHE_DIRECTORY": folder / "cache"}
    return os.environ | {name: str(place) for name, place in places.items()}


@contextmanager
def _database(file: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(file)) as db, db:
        yield db


def _insert(db: sqlite3.Connection, table: str, **row: object) -> int:
    columns, marks = ", ".join(f'"{name}"' for name in row), ", ".join("?" * len(row))
    return db.execute(
        f"INSERT INTO {table} ({columns}) VALUES ({marks})", [*row.values()]
    ).lastrowid


def _save_login(url: str, file: Path) -> Path:
    with loopback_session() as session:
        form = session.get(f"{url}/login", timeout=60).text
        token = re.search(r'name="csrf_token" value="([^"]+)"', form)[1]
        fields = {"username": USERNAME, "password": PASSWORD, "csrf_token": token}
        reply = session.post(f"{url}/login", fields, allow_redirects=False, timeout=60)
        if not reply.is_redirect:
            raise RuntimeError(f"{url} refused the login (HTTP {reply.status_code})")
        # The welcome message waits in the cookie, and would greet every new browser context.
        session.get(url, timeout=60).raise_for_status()
        return save_cookies(session, file)


def _seed(folder: Path) -> None:
    (folder / "library").mkdir(parents=True)
    _seed_library(folder / "library")
    # The first run creates app.db. It exits as soon as it has set the password.
    command = [*_command(), "-s", f"{USERNAME}:{PASSWORD.capitalize()}"]
    subprocess.run(command, env=_environment(folder), capture_output=True, check=True)
    with _database(folder / "app.db") as db:
        db.execute("UPDATE settings SET config_password_upper = 0")  # PASSWORD has no capital
    command = [*_command(), "-s", f"{USERNAME}:{PASSWORD}"]
    subprocess.run(command, env=_environment(folder), capture_output=True, check=True)
    with _database(folder / "app.db") as db:
        # The default kind of session works only in the client that logged in.
        db.execute("UPDATE settings SET config_session = 0")
        db.execute("UPDATE settings SET config_logfile = '', config_access_logfile = ''")
        # The lowest bit puts random books above each list, and pages must not vary.
        db.execute("UPDATE user SET sidebar_view = sidebar_view & ~1")
        for name, role in USERS.items():
            same = (
                "password, kindle_mail, locale, sidebar_view, default_language, denied_tags,"
                " allowed_tags, denied_column_value, allowed_column_value, view_settings,"
                " kobo_only_shelves_sync"
            )
            db.execute(
                f"INSERT INTO user (name, email, role, {same})"
                f" SELECT ?, ?, ?, {same} FROM user WHERE id = 1",
                [name, f"{name}@library.example", role],
            )
        changed = {"user_id": 1, "last_modified": SEEDED_AT}
        for name, public, books in SHELVES:
            row = {"name": name, "is_public": public, "uuid": _uuid(name), "kobo_sync": False}
            shelf = _insert(db, "shelf", created=SEEDED_AT, **row, **changed)
            for order, book in enumerate(books, 1):
                link = {"shelf": shelf, "book_id": book, "order": order}
                _insert(db, "book_shelf_link", date_added=SEEDED_AT, **link)
        for book in READ:
            row = {"book_id": book, "read_status": 1, "times_started_reading": 0}
            _insert(db, "book_read_link", **row, **changed)


def _uuid(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))


def _seed_library(folder: Path) -> None:
    with _database(folder / "metadata.db") as db:
        db.executescript(SCHEMA)
        for table, (column, _) in LINKS.items():
            db.execute(f"CREATE TABLE books_{table}_link (book INTEGER, {column} INTEGER)")
        _insert(db, "library_id", uuid=_uuid("library"))
        for book, (title, author, series, publisher, tags, stars, year) in enumerate(BOOKS, 1):
            path, name = f"{author}/{title} ({book})", f"{title} - {author}"
            blurb = f"{title}, prepared by the {author}."
            (folder / path).mkdir(parents=True)
            size = (folder / path / f"{name}.txt").write_text(f"{blurb}\n" * 40)
            _insert(
                db,
                "books",
                title=title,
                sort=title,
                author_sort=author,
                timestamp=f"2025-02-{book:02} 09:00:00.000000",
                pubdate=f"{year}-05-15 00:00:00.000000",
                series_index=series_index(book),
                last_modified=SEEDED_AT,
                path=path,
                has_cover=False,
                uuid=_uuid(title),
            )
            _insert(db, "data", book=book, format="TXT", uncompressed_size=size, name=name)
            _insert(db, "comments", book=book, text=f"<p>{blurb}</p>")
            links = [("authors", author), ("series", series), ("publishers", publisher)]
            links += [("ratings", 2 * stars), ("languages", "eng"), *(("tags", t) for t in tags)]
            for table, value in links:
                if value:
                    _link(db, book, table, value)
        for table in ["authors", "series", "publishers"]:
            db.execute(f"UPDATE {table} SET sort = name")


def _link(db: sqlite3.Connection, book: int, table: str, value: object) -> None:
    link, column = LINKS[table]
    db.execute(f"INSERT OR IGNORE INTO {table} ({column}) VALUES (?)", [value])
    db.execute(
        f"INSERT INTO books_{table}_link (book, {link}) SELECT ?, id FROM {table}"
        f" WHERE {column} = ?",
        [book, value],
    )
