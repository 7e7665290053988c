import codecs
import contextlib
import random
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planloop.util.text import NotTextError, clean, decode

FRENCH = "Le café ouvre à 8 h — l’entrée coûte 5 €.\nFermé en août.\n"
SIMPLIFIED = "仓库每天早上八点开门，退货请联系客服部门。\n"
TRADITIONAL = "倉庫每天早上八點開門，退貨請聯絡客服部門。\n"
JAPANESE = "倉庫は毎朝八時に開きます。返品はサポートへ連絡してください。\n"
KOREAN = "창고는 매일 아침 여덟 시에 문을 엽니다.\n"
RUSSIAN = (
    "Склад открывается каждое утро в восемь часов. Возврат товара возможен в течение месяца.\n"
)


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text", ["Hi", FRENCH, SIMPLIFIED, SIMPLIFIED.strip(), JAPANESE, KOREAN, RUSSIAN, "Done 🎉"]
)
def test_unicode_with_and_without_a_mark(text: str, encoding: str, mark: str) -> None:
    assert decode((mark + text).encode(encoding)) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (FRENCH, "utf-32"),
        (FRENCH, "cp1252"),
        (SIMPLIFIED, "gb18030"),
        ("退货政策", "gb18030"),
        (TRADITIONAL, "gb18030"),
        (TRADITIONAL, "big5"),
        (JAPANESE, "shift_jis"),
        (JAPANESE, "euc_jp"),
        (KOREAN, "euc_kr"),
        (RUSSIAN, "cp1251"),
        pytest.param("plain line\n" * 20_000 + SIMPLIFIED, "gb18030", id="late in a long file"),
    ],
)
def test_legacy_encodings(text: str, encoding: str) -> None:
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(
    "text",
    ["é", "café", "Größe", "ação", "¿Qué año?", "it’s", "“quoted”", "£5", "20°C ±2", "ÅÄÖ", "così"],
)
def test_short_windows_1252(text: str) -> None:
    assert decode(text.encode("cp1252")) == text


@pytest.mark.parametrize("ending", ["\r\n", "\r", "\r\r\n"])
def test_line_ends(ending: str) -> None:
    assert decode(FRENCH.replace("\n", ending).encode()) == FRENCH


def test_accents_are_composed() -> None:
    assert decode(unicodedata.normalize("NFD", FRENCH).encode()) == FRENCH


def test_utf8_survives_a_stray_byte() -> None:
    assert decode(FRENCH.encode() + "Noël".encode("cp1252")) == FRENCH + "Noël"
    assert decode(SIMPLIFIED.encode()[:-2]).startswith(SIMPLIFIED[:-2])


def test_colour_codes_are_dropped() -> None:
    assert decode(b"\x1b[1;32mpassed\x1b[0m") == "passed"


def test_padding_is_dropped() -> None:
    assert decode(b"The end." + bytes(500)) == "The end."
    assert decode(b"The end.\x1a") == "The end."


def test_a_declared_encoding_settles_what_cannot_be_guessed() -> None:
    assert decode("Açıkça".encode("cp1254"), declared="ISO-8859-9") == "Açıkça"
    assert decode(JAPANESE.encode("iso2022_jp"), declared="iso-2022-jp") == JAPANESE


@pytest.mark.parametrize(
    "declared", ["iso-8859-1", "utf-8", "utf-16", "base64", "unheard-of", "\0"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_wrong_declaration_does_no_harm(declared: str, encoding: str) -> None:
    assert decode(FRENCH.encode(encoding), declared=declared) == FRENCH


@pytest.mark.parametrize(
    "data",
    [
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01",
        bytes(range(256)) * 4,
        b"\x01\0\x02\0" * 100,
        random.Random(0).randbytes(4000),
        codecs.BOM_UTF16_LE + b"\x01\0\x02\0" * 100,
    ],
    ids=["image", "every byte", "numbers", "noise", "numbers after a mark"],
)
def test_binary_data_is_refused(data: bytes) -> None:
    with pytest.raises(NotTextError, match="binary"):
        decode(data)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.text(st.characters(exclude_categories=["Cc", "Cs"])),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_any_text_comes_back(text: str, encoding: str) -> None:
    assert decode(text.encode(encoding)) == clean(text)


@settings(derandomize=True, deadline=None, database=None)
@given(st.binary())
def test_any_bytes_give_clean_text_or_are_refused(data: bytes) -> None:
    with contextlib.suppress(NotTextError):
        assert not {*b"\0\r"} & {*decode(data).encode()}
