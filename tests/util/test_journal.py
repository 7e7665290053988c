import os
from contextlib import closing

import pytest

from planloop.util.journal import Journal, append_to


@pytest.fixture
def file(tmp_path):
    return tmp_path / "journal.jsonl"


def test_a_new_journal_is_private_and_keeps_its_order(file):
    append_to(file, b"1\n")
    append_to(file, b"2\n", sync=True)
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"1\n2\n", 0o600)


@pytest.mark.parametrize(
    ("found", "kept"),
    [
        (b'{"a": 1}\n{"b": ', b'{"a": 1}\n'),
        (b'{"a": 1}\n"caf\xc3', b'{"a": 1}\n'),
        (b'{"a": 1}\n\0\0\0', b'{"a": 1}\n'),
        (b'{"a": ', b""),
        (b'{"a": 1}\r\n{"b": 2}', b'{"a": 1}\r\n{"b": 2}\n'),
        (b"a,b\r\n", b"a,b\r\n"),
    ],
)
def test_a_torn_last_line_is_dropped_and_a_whole_one_is_ended(file, found, kept):
    file.write_bytes(found)
    append_to(file, b"3\n")
    assert file.read_bytes() == kept + b"3\n"


def test_opening_changes_nothing(file):
    with pytest.raises(FileNotFoundError):
        Journal(file)
    file.write_bytes(b'{"a": ')
    Journal(file).close()
    assert file.read_bytes() == b'{"a": '


def test_the_lock_lasts_until_it_is_closed(file):
    with closing(Journal(file, os.O_CREAT)) as first, closing(Journal(file)) as second:
        first.lock(wait=False)
        with pytest.raises((BlockingIOError, PermissionError)):
            second.lock(wait=False)
        first.close()
        second.lock(wait=False)
        first.append(b"1\n")
        second.append(b"2\n")
    assert file.read_bytes() == b"2\n"
