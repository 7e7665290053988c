"""What two addresses say about their calls. See `Scope` for their form."""

from collections.abc import Iterator


def scope_of(path: str) -> str:
    """The scope that a call is in: a tool's inside, a gather's branch, or "" for the run."""
    return path.rpartition("/")[0]


def scopes_around(path: str) -> Iterator[str]:
    """The scopes that hold a call, innermost first: `3/1.0/2` is in `3/1.0`, `3` and the run's."""
    while path:
        yield (path := scope_of(path))


def enclosing(path: str) -> Iterator[str]:
    """The tool calls that a call was made inside, innermost first, then "" for the run."""
    return (scope for scope in scopes_around(path) if "." not in scope.rpartition("/")[2])


def within(path: str, outer: str) -> bool:
    return not outer or path.startswith(f"{outer}/")


def follows(path: str, earlier: str) -> bool:
    """Whether a call comes after another in the strategy's own order, and not beside it."""
    for one, other in zip(path.split("/"), earlier.split("/"), strict=False):
        if one != other:
            return int(one.partition(".")[0]) > int(other.partition(".")[0])
    return False


def ordinal_in(path: str, outer: str) -> int:
    """The number of the call made straight inside `outer` that a path belongs to; else -1."""
    first = path.removeprefix(f"{outer}/" if outer else "").partition("/")[0].partition(".")[0]
    return int(first) if first else -1
