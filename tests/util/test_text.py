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
    "text", ["Hello", FRENCH, SIMPLIFIED, SIMPLIFIED.strip(), JAPANESE, KOREAN, RUSSIAN]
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
        ("Склад открыт с восьми.", "koi8_r"),
        ("Pijamalı hasta yağız şoföre çabucak güvendi.", "cp1254"),
        ("Depo her sabah sekizde açılır.", "cp1254"),
        ("Sklad otevírá každé ráno v osm hodin.", "cp1250"),
        ("Magazyn jest otwarty codziennie od ósmej, proszę dzwonić.", "cp1250"),
        ("A raktár hétfőtől péntekig működik.", "cp1250"),
        ("Sandėlis atidaromas aštuntą valandą.", "cp1257"),
        ("Η αποθήκη ανοίγει στις οκτώ.", "cp1253"),
        ("המחסן נפתח בשמונה בבוקר.", "cp1255"),
        ("يفتح المستودع في الثامنة صباحا.", "cp1256"),
        ("คลังสินค้าเปิดแปดโมงเช้า", "cp874"),
        ("name,city\nJosé,Málaga\n", "cp1252"),
        pytest.param("plain line\n" * 30_000 + FRENCH, "cp1252", id="late in a long file"),
        pytest.param("plain line\n" * 30_000 + SIMPLIFIED, "utf-8", id="UTF-8, as late"),
    ],
)
def test_legacy_encodings(text: str, encoding: str) -> None:
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(
    "text",
    ["é", "café", "Größe", "ação", "¿Qué año?", "it’s", "“quoted”", "£5", "20°C ±2", "così"],
)
def test_short_windows_1252(text: str) -> None:
    assert decode(text.encode("cp1252")) == text


@pytest.mark.parametrize("ending", ["\r\n", "\r", "\r\r\n"])
def test_line_ends(ending: str) -> None:
    assert decode(FRENCH.replace("\n", ending).encode()) == FRENCH


def test_accents_are_composed() -> None:
    assert decode(unicodedata.normalize("NFD", FRENCH).encode()) == FRENCH


def test_utf8_that_was_cut_short() -> None:
    assert decode(SIMPLIFIED.encode()[:-2]).startswith(SIMPLIFIED[:-2])


def test_colour_codes_are_dropped() -> None:
    assert decode(b"\x1b[1;32mpassed\x1b[0m") == "passed"


def test_the_end_of_file_mark_of_dos_is_dropped() -> None:
    assert decode(FRENCH.encode("cp1252") * 2 + b"\x1a") == FRENCH * 2


@pytest.mark.parametrize("text", ["", "ID3,name\n", "BMW,MZ\n", "a +ADw- b", "x ~{<:Ky2;S{#,~} y"])
def test_ascii_that_looks_like_something_else(text: str) -> None:
    assert decode(text.encode()) == text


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
        random.Random(0).randbytes(4000),
    ],
    ids=["image", "every byte", "noise"],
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
