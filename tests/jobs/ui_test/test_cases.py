"""Files of tests."""

import pytest

from planloop.jobs.ui_test.cases import read_cases

ONE = '[[test]]\ngoal = "Pay €5"\ncontrol = "#pay"\nexpect = "paid"\n'
FILE = f'url = "localhost:8000/shop/"\n{ONE}'


@pytest.fixture
def read(tmp_path):
    def read(text, **overrides):
        (file := tmp_path / "tests.toml").write_bytes(
            text if isinstance(text, bytes) else text.encode()
        )
        return read_cases(file, overrides)

    return read


def test_a_test_has_its_own_keys_then_the_commands_then_the_files(read):
    text = f'viewport = "390x844"\n{FILE}{ONE}name = "own"\nurl = "cart?a=1"\npixels = false\n'
    assert [(case.name, case.url, case.viewport) for case in read(text)] == [
        ("Pay €5", "http://localhost:8000/shop/", "390x844"),
        ("own", "http://localhost:8000/shop/cart?a=1", "390x844"),
    ]
    moved = read(text, url="staging.example.com", pixels=True)
    assert [(case.url, case.pixels) for case in moved] == [
        ("https://staging.example.com", True),
        ("https://staging.example.com/cart?a=1", False),
    ]


def test_a_page_on_disk_is_found_beside_the_file(read, tmp_path):
    (page := tmp_path / "my page.html").touch()
    assert read(f'{ONE}url = "my page.html?broken#top"')[0].url == f"{page.as_uri()}?broken#top"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(read, encoding):
    assert read(FILE.replace("\n", "\r\n").encode(encoding)) == read(FILE)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "has 0 tests"),
        (FILE.replace("[[test]]", "[test]"), "double brackets"),
        (FILE.replace("[[test]]", "[[tests]]"), "Did you mean test?"),
        (
            FILE.replace("expect", "expects"),
            "test 1: There is no key 'expects'. Did you mean expect?",
        ),
        (FILE + 'pixels = "false"', "true or false"),
        (FILE + 'viewport = "big"', "WIDTHxHEIGHT"),
        (FILE.replace('"paid"', "“paid”"), "line 5, column 10). The line is 'expect = “paid”'"),
        (FILE.replace('"paid"', '" "'), "The expectation is empty"),
        (FILE.encode("cp1252"), "Line 3 is not UTF-8"),
        (FILE + ONE, "test 2: An earlier test is also called"),
        (ONE, "url is missing"),
        (ONE + 'url = "gone.html"', "there is no file"),
        ("#" * 1_000_001, "over the limit"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_bad_file_is_refused_with_its_cause(read, text, said):
    with pytest.raises(ValueError, match=r"tests\.toml") as raised:
        read(text)
    assert said in str(raised.value)
