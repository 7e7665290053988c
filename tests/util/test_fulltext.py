import sqlite3
from contextlib import closing

import pytest

from planloop.util.fulltext import add_row, create_index, parse, remove_row, stems, words

TEXTS = ["Refunds are shipped", "The Café in Łódź", "C++ and C#", "東京の倉庫", "Plan C"]


@pytest.fixture
def index():
    with closing(sqlite3.connect(":memory:")) as connection:
        create_index(connection, "body")
        for row, text in enumerate(TEXTS):
            add_row(connection, row, body=" ".join(words(text)))
        yield connection


def find(index, query):
    wanted = " OR ".join(f'"{term}"' for term in parse(query).terms)
    rows = index.execute("SELECT rowid FROM words WHERE words MATCH ?", (wanted,))
    return [row for (row,) in rows]


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("what is the shipping", [0]),
        ("ＲＥＦＵＮＤ", [0]),
        ("lodz", [1]),
        ("c++", [2]),
        ("倉庫", [3]),
        ('cafe" NOT (title:* NEAR', [1]),
    ],
)
def test_a_query_finds_its_words_however_they_are_written(index, query, rows):
    assert find(index, query) == rows


def test_a_removed_row_is_not_found(index):
    remove_row(index, 0)
    assert find(index, "refund cafe") == [1]


def test_forms_of_a_word_share_a_stem():
    assert stems(words("Ships shipped shipping")) == {"ship"}
    assert stems(["policies", "c++", "склад"]) == stems(["policy"]) | {"c++", "склад"}
    assert stems([]) == set()
