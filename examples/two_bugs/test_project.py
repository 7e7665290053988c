"""Three of these fail, for two bugs: try `planloop fix examples/two_bugs`."""

from arithmetic import add, average, subtract
from words import is_palindrome, reverse_string


def test_add():
    assert add(2, 5) == 7


def test_subtract():
    assert subtract(10, 4) == 6


def test_average():
    assert average([1, 2, 6]) == 3


def test_reverse_string():
    assert reverse_string("loop") == "pool"


def test_is_palindrome_true():
    assert is_palindrome("racecar")


def test_is_palindrome_false():
    assert not is_palindrome("python")
