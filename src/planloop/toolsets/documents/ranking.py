"""The tables of passages, and the search for the few that best answer a query."""

import functools
import itertools
import math
import re
import sqlite3
from collections import defaultdict
from dataclasses import dataclass

from planloop.toolsets.documents.document import SHORTEST, Passage
from planloop.toolsets.documents.formats import extension
from planloop.util.fulltext import Query, add_row, create_index, fold, parse, words

MAX_HITS = 4

_CANDIDATES = 60
_MOST_TERMS = 16
#: About how many passages SQLite may score for one query. This bounds the time of a search.
_MOST_SCORED = 4000
#: A hit is dropped if its score is below this share of the best.
_FLOOR = 0.35
# The body and its labels (title, heading) are scored apart, so that neither can stand in for both.
_BM25 = "-(bm25(words, 0, 0, 1) + 0.5 * bm25(words, 1, 1, 0))"
_NEGATIONS = {"no", "not", "never", "t", "cannot"}


@dataclass
class Hit:
    source: str
    passage: Passage
    score: float

    @property
    def text(self) -> str:
        """The passage after its title and heading: on one line, unless it has a table's rows."""
        passage = self.passage
        body = " ".join(passage.text[passage.lead :].split())
        if passage.columns:
            rows = list(filter(None, passage.text[passage.lead :].splitlines()))
            body = "\n".join(rows if passage.columns in rows else [passage.columns, *rows])
        trail = " > ".join(filter(None, (passage.title, passage.heading)))
        return ": ".join(filter(None, (trail, body)))

    @functools.cached_property
    def vocabulary(self) -> set[str]:
        return set(words(self.text))


def create_tables(connection: sqlite3.Connection) -> None:
    connection.execute(
        "CREATE TABLE passages (id INTEGER PRIMARY KEY, source TEXT, start INTEGER, text TEXT, "
        "lead INTEGER, title TEXT, heading TEXT, linked REAL, columns TEXT)"
    )
    connection.execute("CREATE INDEX passages_of_file ON passages (source, start)")
    create_index(connection, "title", "heading", "body")


class Entry:
    """A passage with its words, which are found before a transaction so that it stays short."""

    def __init__(self, passage: Passage, title: list[str]) -> None:
        self._passage = passage
        heading = words(f"{passage.heading} {passage.columns}")
        columns = {"title": title, "heading": heading, "body": words(passage.text)}
        self._columns = {name: " ".join(found) for name, found in columns.items()}

    def add_to(self, connection: sqlite3.Connection, source: str) -> None:
        insert = "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
        row = connection.execute(insert, (source, *self._passage)).lastrowid
        assert row is not None
        add_row(connection, row, **self._columns)


def search(connection: sqlite3.Connection, text: str) -> list[Hit]:
    query = parse(text)
    terms = _rarest(connection, query.terms)
    if not terms:
        return []
    rows = ",".join(map(str, _candidates(connection, terms)))
    scores = _scores(connection, rows, terms)
    found = connection.execute(
        "SELECT ' ' || words.title || ' | ' || words.heading || ' | ' || body || ' ', passages.* "
        f"FROM passages CROSS JOIN words ON words.rowid = id WHERE id IN ({rows})"
    )
    hits = []
    for indexed, row, source, *columns in found:
        passage = Passage(*columns)
        score = scores[row] * _likeness(passage, indexed, query) * _worth(passage)
        hits.append(Hit(source, passage, score))
    return _choose(sorted(hits, key=lambda hit: (-hit.score, hit.source, hit.passage.start)))


def _rarest(connection: sqlite3.Connection, terms: list[str]) -> dict[str, int]:
    """The terms that tell most, quoted, each with the number of passages that have it."""
    count = "SELECT count(*) FROM words WHERE words MATCH ?"
    quoted = (f'"{term}"' for term in terms)
    found = {term: connection.execute(count, (term,)).fetchone()[0] for term in quoted}
    present = sorted(filter(found.get, found), key=found.__getitem__)
    return {term: found[term] for term in present[:_MOST_TERMS]}


def _candidates(connection: sqlite3.Connection, terms: dict[str, int]) -> set[int]:
    """Passages worth a closer look. In a large folder, a common term alone does not make one so."""
    names = list(terms)
    affordable = sum(total <= _MOST_SCORED for total in itertools.accumulate(terms.values()))
    cut = max(affordable, 1)
    rare, common = " OR ".join(names[:cut]), " OR ".join(names[cut : cut + 4])
    best = (
        "SELECT rowid FROM words WHERE words MATCH ? "
        f"ORDER BY bm25(words, 2, 2, 1) LIMIT {_CANDIDATES}"
    )
    both = connection.execute(best, (f"({rare}) AND ({common})",)).fetchall() if common else []
    enough = not affordable and len(both) == _CANDIDATES
    return {
        row for (row,) in both + ([] if enough else connection.execute(best, (rare,)).fetchall())
    }


def _scores(connection: sqlite3.Connection, rows: str, terms: dict[str, int]) -> dict[int, float]:
    """BM25, with a measure of rarity that also suits small folders.

    FTS5 gives no weight to a term that half of the passages have, which in a folder of two files is
    every term. So each term is scored alone, and FTS5's measure is exchanged for Lucene's.
    """
    (total,) = connection.execute("SELECT count(*) FROM words_docsize").fetchone()
    # The plus stops SQLite from running the full-text query anew for each row.
    scoring = f"SELECT rowid, {_BM25} FROM words WHERE words MATCH ? AND +rowid IN ({rows})"
    scores: dict[int, float] = defaultdict(float)
    for term, count in terms.items():
        odds = (total - count + 0.5) / (count + 0.5)
        exchange = math.log1p(odds) / (math.log(odds) if odds > 1 else 1e-6)
        for row, score in connection.execute(scoring, (term,)):
            scores[row] += score * exchange
    return scores


def _likeness(passage: Passage, indexed: str, query: Query) -> float:
    """A factor for having the query's very wording, which BM25 cannot see."""
    likeness = 1.0
    if query.phrases:
        likeness += 0.4 * sum(f" {pair} " in indexed for pair in query.phrases) / len(query.phrases)
    if query.whole == " ".join(words(passage.title)):
        likeness += 0.3
    if query.identifiers:
        heading, text = fold(f"{passage.title} {passage.heading}"), fold(passage.text)
        for name, share in query.identifiers.items():
            if _holds(heading, name):
                likeness += 4 * share
            elif _holds(text, name):
                likeness += 3 * share
    return likeness


def _worth(passage: Passage) -> float:
    """A factor for how much a passage is likely to say, whatever the query."""
    if passage.linked > 0.6:  # a table of contents has all of the words and none of the answers
        return 0.4
    opening = 1.1 if passage.lead or not passage.start else 1.0
    # BM25 favours a scrap that has little but its heading.
    return opening * min(1.0, 0.75 + 0.25 * (len(passage.text) - passage.lead) / SHORTEST)


def _holds(text: str, name: str) -> bool:
    whole = rf"(?<![a-z0-9_]){re.escape(name)}(?![a-z0-9_]|[-.][a-z0-9])"
    return name in text and re.search(whole, text) is not None


def _choose(ranked: list[Hit]) -> list[Hit]:
    chosen: list[Hit] = []
    for hit in ranked:
        if len(chosen) == MAX_HITS or hit.score < _FLOOR * ranked[0].score:
            break
        if hit.text and not any(_repeats(hit, earlier) for earlier in chosen):
            chosen.append(hit)
    return chosen


def _repeats(hit: Hit, earlier: Hit) -> bool:
    """Whether a hit adds nothing. One changed name or number may be the answer, so it is kept."""
    export = _is_export(hit.source, earlier.source)
    own = set(words(hit.passage.text[hit.passage.lead :])) if export else hit.vocabulary
    new, lost = own - earlier.vocabulary, earlier.vocabulary - hit.vocabulary
    if (new | lost) & _NEGATIONS or any(not word.isalpha() for word in new):
        return False
    if export:  # its markup and its cuts differ
        return len(new) <= 0.3 * len(own)
    return not (new and lost) and len(new | lost) <= 0.15 * len(own)


def _is_export(one: str, other: str) -> bool:
    """Whether two files look like one document in two formats."""
    names = [source.rpartition("/")[2].partition(".")[0] for source in (one, other)]
    return names[0] == names[1] and extension(one) != extension(other)
