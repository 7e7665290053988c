import pytest

from planloop.util import yaml_reader
from planloop.util.yaml_reader import YamlReader


def read(text):
    return YamlReader(text, "a.yaml").read()


@pytest.mark.parametrize("text", ["no", "on", "007", "1.10", "0x1F", "12:30", "2026-01-05", ".inf"])
def test_what_yaml_would_change_stays_text(text):
    assert read(f"{text}: {text}") == {text: text}


def test_the_types_are_those_of_json():
    found = read("[7, -1.5, True, false, null, ~, '7', \"null\", {a: }]")
    assert repr(found) == repr([7, -1.5, True, False, None, None, "7", "null", {"a": None}])
    assert read("# nothing") is None


def test_a_tag_builds_no_object():
    assert read("!!python/object/apply:builtins.len [[1]]") == [[1]]


def test_an_alias_is_read_and_counts_towards_the_limit(monkeypatch):
    monkeypatch.setattr(yaml_reader, "MAX_NODES", 10)
    assert read("[&a [1, 2], *a]") == [[1, 2], [1, 2]]
    with pytest.raises(ValueError, match="over 10 values with its aliases"):
        read("[&a [1, 2], *a, *a, *a]")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: a is given twice"),
        ("a: 1\nb: {{name}}", "line 2: text that starts with { or"),
        ("a: 1\nb: [1\nc: 2", "line 3: not YAML.* from line 2"),
        ("a: 1\nb: \x07", "line 2: not YAML: it has a control character"),
        ("&a [*a]", "over 40 levels deep"),
        pytest.param("- " * 5000, "check its nesting", id="too deep to parse"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, said):
    with pytest.raises(ValueError, match=rf"^a\.yaml.*{said}"):
        read(text)
