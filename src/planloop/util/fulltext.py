"""Full-text search on SQLite's FTS5: a text's words, a query's terms, the index and its stems."""

import itertools
import re
import sqlite3
import unicodedata
from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

MAX_QUERY_CHARACTERS = 100_000

_STOP_LIST = """a about after all also am an and any are as at be been before being both but by can
could did do does doing done for from had has have he her here him his how i if in into is it its
many me much my of on or our please s she should so some t tell than that the their them then there
these they this those to us was we were what when where which while who whom whose why will with
would you your"""
_STOP_WORDS = frozenset(_STOP_LIST.split())

# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean: scripts that do not set every word apart.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U0003134f]+)"
)
# Accents, the vowel points of Hebrew and Arabic, and variation selectors. Other marks are letters.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652\ufe00-\ufe0f]")
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_WORD = re.compile(r"[a-z0-9\x80-\U0010ffff]+(?:(?<=\b[a-z])(?:\+\+|#)(?!\w))?")
_IDENTIFIER = re.compile(r"\w+(?:(?:[-./@]|::?)\w+)*")


class Query(NamedTuple):
    #: Each is a word, or several that must stand together, with no character of the index's syntax.
    terms: list[str]
    #: Words that stand together in the query. They raise a passage in which they do so too.
    phrases: list[str]
    #: All of its words, to compare with a title.
    whole: str
    #: Names such as `os.path.join`, as typed, each with its share of the query.
    identifiers: dict[str, float]


class _Folding(dict[int, str]):
    """A table for `str.translate` that is filled in as characters are met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if category == "Pd" or character == "−":
            folded = "-"
        elif category == "Cf" and character != "\u200b":  # such as a soft hyphen
            folded = ""
        elif category[0] in "LNM":
            bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", character).casefold())
            folded = unicodedata.normalize("NFC", bare).translate(_PLAIN)
        else:
            folded = " "
        self[code] = folded
        return folded


_FOLDING = _Folding()


def fold(text: str) -> str:
    """Remove what a searcher would not think of as a difference: case, accents and width."""
    if not text.isascii():
        # NFKC would glue "TM" to the name before it.
        text = unicodedata.normalize("NFKC", text.replace("™", " "))
        text = _NON_ASCII.sub(lambda run: run[0].translate(_FOLDING), text)
    return text.lower()


def words(text: str) -> list[str]:
    """What the index holds for a text. SQLite then reduces English words to their stems."""
    folded = fold(text)
    if not folded.isascii():
        folded = _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", folded)
    return _WORD.findall(folded)


def parse(query: str) -> Query:
    folded = fold(query[:MAX_QUERY_CHARACTERS])
    spaced = _UNSPACED.sub(" ", folded)
    runs = _UNSPACED.findall(folded)
    every = words(spaced)
    telling = [word for word in every if word not in _STOP_WORDS]
    if not telling and not runs:
        telling = every

    terms = list(telling)
    # "IT policy" and "vitamin A": a capital can make a stop word a name.
    for word in re.findall(r"(?<=\w )[A-HJ-Z]\b|\b[A-Z]{2,3}\b", query[:1000]):
        if not query.isupper() and word not in ("AND", "OR"):
            terms.append(word.lower())
    for run in runs:
        # With no dictionary to find words, each pair of characters stands for one.
        terms += [" ".join(pair) for pair in itertools.pairwise(run)] or [run]

    identifiers = {}
    for name in _IDENTIFIER.findall(spaced):
        if not name.isalnum() and (parts := words(name)[:12]):
            identifiers[name] = min(len(parts) / (len(telling) + len(runs)), 1.0)
            terms.append(" ".join(parts))
    whole = words(folded)
    pairs = (pair for pair in itertools.pairwise(whole[:40]) if not _STOP_WORDS.issuperset(pair))
    return Query(
        list(dict.fromkeys(terms)),
        [" ".join(pair) for pair in pairs],
        " ".join(whole),
        dict(itertools.islice(identifiers.items(), 8)),
    )


def create_index(connection: sqlite3.Connection, *columns: str) -> None:
    """Make the table `words`, which a term of `parse` matches once it is put in double quotes."""
    tokenizer = "porter ascii tokenchars '+#'"
    names = ", ".join(columns)
    connection.execute(f'CREATE VIRTUAL TABLE words USING fts5({names}, tokenize = "{tokenizer}")')


def add_row(connection: sqlite3.Connection, row: int, **columns: str) -> None:
    """Each column is given as its `words`, joined by spaces."""
    insert = f"INSERT INTO words (rowid, {', '.join(columns)}) VALUES (?{', ?' * len(columns)})"
    connection.execute(insert, (row, *columns.values()))


def remove_row(connection: sqlite3.Connection, row: int) -> None:
    connection.execute("DELETE FROM words WHERE rowid = ?", (row,))


def stems(some: Iterable[str]) -> set[str]:
    """What an index makes of these `words`, so that texts compare as a search would have them."""
    with closing(sqlite3.connect(":memory:")) as connection:
        create_index(connection, "body")
        add_row(connection, 1, body=" ".join(some))
        connection.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(words, row)")
        return {stem for (stem,) in connection.execute("SELECT term FROM stems")}
