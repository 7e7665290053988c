"""Compares the address that a browser ended on with the one that was expected."""

from urllib.parse import parse_qsl, unquote, urlsplit


def require_address(expected: str) -> None:
    try:
        is_whole = urlsplit(expected).scheme in ("http", "https", "file")
    except ValueError:
        is_whole = False
    if not is_whole and not expected.startswith(("/", "#")):
        raise ValueError(f"A url starts with http://, https://, / or #, not {expected!r}.")


def is_at(address: str, expected: str) -> bool:
    """Each part that is expected has to be the same. More query parameters do no harm."""
    at, wanted = urlsplit(address), urlsplit(expected)
    hosts = {parts.netloc.lower().removeprefix("www.") for parts in (at, wanted)}
    paths = {unquote(parts.path).rstrip("/") for parts in (at, wanted)}
    return (
        (not wanted.netloc or len(hosts) == 1)
        and (expected.startswith("#") or len(paths) == 1)
        and set(parse_qsl(wanted.query)) <= set(parse_qsl(at.query))
        and (not wanted.fragment or unquote(wanted.fragment) == unquote(at.fragment))
    )
