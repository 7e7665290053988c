"""Finds the few passages that best answer a query."""

import functools
import math
import re
import sqlite3
from collections import defaultdict
from dataclasses import dataclass

from planloop.toolsets.documents.formats import extension
from planloop.toolsets.documents.passages import Passage
from planloop.toolsets.documents.terms import Query, Term, fold, parse, words

MAX_HITS = 4

_CANDIDATES = 100
_MOST_TERMS = 24
#: A hit is dropped if its score is below this share of the best.
_FLOOR = 0.35
_BM25 = "-bm25(words, 2.0, 2.0, 1.0)"  # the weights of title, heading and body
_NEGATIONS = {"no", "not", "never", "t", "cannot"}


@dataclass
class Hit:
    source: str
    passage: Passage
    score: float

    @property
    def text(self) -> str:
        """The passage on one line, after its title and heading."""
        passage = self.passage
        body = " ".join(passage.text[passage.lead :].split())
        trail = " > ".join(filter(None, (passage.title, passage.heading)))
        return ": ".join(filter(None, (trail, body)))

    @functools.cached_property
    def vocabulary(self) -> set[str]:
        return set(words(self.text))


def search(connection: sqlite3.Connection, text: str) -> list[Hit]:
    query = parse(text)
    terms = _rarest(connection, query.terms)
    if not terms:
        return []
    candidates = connection.execute(
        f"SELECT rowid FROM words WHERE words MATCH ? ORDER BY {_BM25} DESC LIMIT {_CANDIDATES}",
        (" OR ".join(f'"{term.phrase}"' for term in terms),),
    )
    rows = ",".join(str(row) for (row,) in candidates)
    scores = _scores(connection, rows, terms | _rarest(connection, query.extras[:_MOST_TERMS]))
    hits = []
    for row, source, *columns in connection.execute(f"SELECT * FROM passages WHERE id IN ({rows})"):
        passage = Passage(*columns)
        hits.append(Hit(source, passage, scores[row] * _standing(passage, query)))
    return _choose(sorted(hits, key=lambda hit: (-hit.score, hit.source, hit.passage.start)))


def _rarest(connection: sqlite3.Connection, terms: list[Term]) -> dict[Term, int]:
    """The terms that tell most, each with the number of passages that have it."""
    count = "SELECT count(*) FROM words WHERE words MATCH ?"
    found = {term: connection.execute(count, (f'"{term.phrase}"',)).fetchone()[0] for term in terms}
    present = sorted(filter(found.get, found), key=found.__getitem__)
    return {term: found[term] for term in present[:_MOST_TERMS]}


def _scores(connection: sqlite3.Connection, rows: str, terms: dict[Term, int]) -> dict[int, float]:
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
        for row, score in connection.execute(scoring, (f'"{term.phrase}"',)):
            scores[row] += score * exchange * term.weight
    return scores


def _standing(passage: Passage, query: Query) -> float:
    """What to multiply a score by, for what BM25 cannot see."""
    standing = 1.0
    if query.identifiers:
        heading, text = fold(f"{passage.title} {passage.heading}"), fold(passage.text)
        for name, share in query.identifiers.items():
            if _holds(heading, name):
                standing += 4 * share
            elif _holds(text, name):
                standing += 3 * share
    # Indexes and tables of contents have all of the words and none of the answers.
    return standing * (0.4 if passage.linked > 0.6 else 1.0)


def _holds(text: str, name: str) -> bool:
    whole = rf"(?<![a-z0-9_]){re.escape(name)}(?![a-z0-9_]|[-.][a-z0-9])"
    return name in text and re.search(whole, text) is not None


def _choose(ranked: list[Hit]) -> list[Hit]:
    chosen: list[Hit] = []
    for hit in ranked:
        if len(chosen) == MAX_HITS or hit.score < _FLOOR * ranked[0].score:
            break
        if not any(_repeats(hit, earlier) for earlier in chosen):
            chosen.append(hit)
    return chosen


def _repeats(hit: Hit, earlier: Hit) -> bool:
    """Whether a hit adds nothing. One changed name or number may be the answer, so it is kept."""
    new, lost = hit.vocabulary - earlier.vocabulary, earlier.vocabulary - hit.vocabulary
    if (new | lost) & _NEGATIONS or any(not word.isalpha() for word in new):
        return False
    if _is_export(hit.source, earlier.source):  # its markup and its cuts differ
        return len(new) <= 0.4 * len(hit.vocabulary)
    return not (new and lost) and len(new | lost) <= 0.15 * len(hit.vocabulary)


def _is_export(one: str, other: str) -> bool:
    """Whether two files look like one document in two formats."""
    names = [source.rpartition("/")[2].partition(".")[0] for source in (one, other)]
    return names[0] == names[1] and extension(one) != extension(other)
