"""Tasks on Calibre-Web. Each check compares the whole library with what it should have become."""

import hashlib
import sqlite3
from collections.abc import Callable
from contextlib import closing

from sites.calibre_web_site import (
    BOOKS,
    DOWNLOAD,
    LINKS,
    READ,
    SHELVES,
    USERNAME,
    USERS,
    VIEWER,
    series_index,
)
from sites.serving import Site

from tasks import Task

CHANGE_PASSWORD = 16
ADMINISTRATOR = 479
NEW_PASSWORD = "Stacks-and-Spines-48"


def _rows(site: Site, query: str, *values: object) -> list[tuple]:
    with closing(sqlite3.connect(site.data / "app.db")) as db:
        db.execute("ATTACH ? AS library", [str(site.data / "library/metadata.db")])
        return db.execute(query, values).fetchall()


def _seeded() -> dict:
    books = {}
    for book, (title, author, series, publisher, tags, stars, year) in enumerate(BOOKS, 1):
        books[book] = {
            "title": title,
            "number": series_index(book),
            "published": f"{year}-05-15",
            "authors": {author},
            "series": {series} - {None},
            "publishers": {publisher} - {None},
            "tags": set(tags),
            "ratings": {2 * stars} - {0},
            "languages": {"eng"},
        }
    users = {name: (f"{name}@library.example", role, "en") for name, role in USERS.items()}
    return {
        "books": books,
        "shelves": {name: (public, set(ids)) for name, public, ids in SHELVES},
        "users": users | {USERNAME: ("admin@example.org", ADMINISTRATOR, "en")},
        "read": set(READ),
        "archived": set(),
    }


def _current(site: Site) -> dict:
    def column(query: str, *values: object) -> set:
        return {value for (value,) in _rows(site, query, *values)}

    books = {
        book: {"title": title, "number": number, "published": date[:10]}
        | {table: set() for table in LINKS}
        for book, title, number, date in _rows(
            site, "SELECT id, title, series_index, pubdate FROM books"
        )
    }
    for table, (link, field) in LINKS.items():
        query = (
            f"SELECT book, t.{field} FROM books_{table}_link l JOIN {table} t ON t.id = l.{link}"
            " WHERE book IN (SELECT id FROM books)"
        )
        for book, value in _rows(site, query):
            books[book][table].add(value)
    shelves = {
        name: (public, column("SELECT book_id FROM book_shelf_link WHERE shelf = ?", shelf))
        for shelf, name, public in _rows(site, "SELECT id, name, is_public FROM shelf")
    }
    users = _rows(site, "SELECT name, email, role, locale FROM user WHERE name != 'Guest'")
    return {
        "books": books,
        "shelves": shelves,
        "users": {user[0]: user[1:] for user in users},
        "read": column("SELECT book_id FROM book_read_link WHERE read_status = 1"),
        "archived": column("SELECT book_id FROM archived_book WHERE is_archived"),
    }


def _only(site: Site, change: Callable[[dict], None]) -> bool:
    expected = _seeded()
    change(expected)
    return _current(site) == expected


def _catalogued(site: Site) -> bool:
    def change(state: dict) -> None:
        book = state["books"][10]
        book.update(publishers={"Gorsehill Bookworks"}, series={"Galley Notes"}, number=2)
        book["tags"].add("Preserving")
        state["shelves"]["To Catalogue"][1].remove(10)

    return _only(site, change)


def _account_added(site: Site) -> bool:
    def change(state: dict) -> None:
        role = DOWNLOAD | VIEWER | CHANGE_PASSWORD
        state["users"]["archivist"] = ("archivist@library.example", role, "fr")

    if not _only(site, change):
        return False
    [(stored,)] = _rows(site, "SELECT password FROM user WHERE name = 'archivist'")
    method, salt, digest = stored.split("$")
    n, r, p = map(int, method.removeprefix("scrypt:").split(":"))
    key = hashlib.scrypt(NEW_PASSWORD.encode(), salt=salt.encode(), n=n, r=r, p=p, maxmem=2**27)
    return key.hex() == digest


def _best_shelved(site: Site) -> bool:
    def change(state: dict) -> None:
        state["shelves"]["Window Display"] = (True, {1, 2, 5})

    return _only(site, change)


def _group_tidied(site: Site) -> bool:
    def change(state: dict) -> None:
        for book in [9, 13]:
            state["books"][book]["tags"].add("Discussed")
            state["shelves"]["Reading Group"][1].remove(book)

    return _only(site, change)


TASKS: list[Task] = [
    Task(
        "calibre_web-catalogue-book",
        'Finish cataloguing "Pickles for a Long Winter": its publisher is Gorsehill Bookworks, it'
        ' is number 2 in the series "Galley Notes", and it needs the tag "Preserving" as well as'
        ' the one it has. Then take it off the "To Catalogue" shelf.',
        "/",
        _catalogued,
    ),
    Task(
        "calibre_web-add-account",
        'Create an account named "archivist", with the address archivist@library.example, the'
        f" password {NEW_PASSWORD} and the interface in French. It may download books, read them"
        " in the browser and change its own password, and has no other permissions.",
        "/",
        _account_added,
    ),
    Task(
        "calibre_web-shelve-best",
        'Make a shelf called "Window Display" that everyone can see, and put on it every book'
        " published by Quillmere Press that is rated four stars or more.",
        "/",
        _best_shelved,
    ),
    Task(
        "calibre_web-tidy-group",
        'Give every book on the "Reading Group" shelf that I have already read the extra tag'
        ' "Discussed", and take those books off that shelf. Leave the other shelves as they are.',
        "/",
        _group_tidied,
    ),
]
