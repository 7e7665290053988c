import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planloop.util.lenient_json import Unreadable, read_whole

scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
)


def values(text):
    return st.recursive(
        scalars | text,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
        max_leaves=8,
    )


printable = st.text(st.sampled_from("ab '\"\\\n\t{}[],:#/é时"))


@given(values(st.text()), st.booleans())
def test_strict_json_reads_as_itself(value, ascii_only):
    assert read_whole(json.dumps(value, ensure_ascii=ascii_only)) == value


@given(values(st.text()), st.booleans())
def test_a_repair_elsewhere_alters_no_value(value, ascii_only):
    written = json.dumps(value, ensure_ascii=ascii_only)
    assert read_whole(f"{{key: {written}, /* note */ }}") == {"key": value}


@given(values(printable))
def test_python_literals_read_as_the_same_value(value):
    assert read_whole(repr(value)) == value


@given(st.dictionaries(st.text(), values(st.text()), max_size=3), st.data())
def test_no_cut_off_object_is_read(value, data):
    text = json.dumps(value)
    with pytest.raises(Unreadable):
        read_whole(text[: data.draw(st.integers(0, len(text) - 1))])


@given(st.text(st.sampled_from("{}[]()\"'\\,:1e-.untrl #/*\n")))
def test_any_text_is_read_as_json_data_or_refused(text):
    with suppress(Unreadable):
        value = read_whole(text)
        assert json.loads(json.dumps(value, allow_nan=False)) == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (r'{"p": "C:\data\logs"}', {"p": r"C:\data\logs"}),
        (r'{"p": "\d+\.\w"}', {"p": r"\d+\.\w"}),
        ('{“q”: “a "b"”}', {"q": 'a "b"'}),
        ('{"code": """a\n"b" c"""}', {"code": 'a\n"b" c'}),
        ('{"a": 1, // why\n "u": "http://x"}', {"a": 1, "u": "http://x"}),
        ('{"a": #E1[x]}', {"a": "#E1[x]"}),
    ],
)
def test_other_spellings(text, value):
    assert read_whole(text) == value


@pytest.mark.parametrize(
    "text",
    [
        r'{"p": "C:\new\data"}',
        '{"q": "he said "hi" to me"}',
        "{'q': 'the baker's oven'}",
        '{"a": 1, "a": 2}',
        '{"a": NaN}',
        '{"a": 1e999}',
        '{"a": 007}',
        '{"a": 1,000}',
        '{"a": 2 + 3}',
        '{"a": bare words}',
        '{"a": ' + "9" * 5000 + "}",
        "[" * 100 + "]" * 100,
        "[" * 100_000,
    ],
    ids=lambda text: text[:30],
)
def test_what_would_take_a_guess_is_refused(text):
    with pytest.raises(Unreadable):
        read_whole(text)
