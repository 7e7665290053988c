"""Keeps addresses that come from a model or a page away from private and loopback hosts."""

import asyncio
import ipaddress
import socket
from collections.abc import Iterable
from typing import TYPE_CHECKING

from planloop.core.results import ErrorKind
from planloop.toolsets.browser.sites import Site, with_scheme
from planloop.toolsets.web.http import WebError

if TYPE_CHECKING:
    from yarl import URL

MAX_ADDRESS_CHARACTERS = 4000

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
# Python calls these global: the IETF's own block, and Azure's host agent.
_INTERNAL = (ipaddress.ip_network("192.0.0.0/24"), ipaddress.ip_network("168.63.129.16/32"))


def web_address(given: str, base: "URL | None" = None) -> "URL":
    """An http or https address, parsed once, so that what is checked is what is connected to."""
    from yarl import URL

    if len(given) > MAX_ADDRESS_CHARACTERS:
        raise WebError(
            f"the address is over {MAX_ADDRESS_CHARACTERS:,} characters long",
            ErrorKind.BAD_ARGUMENTS,
        )
    try:
        url = base.join(URL(given.strip())) if base else URL(with_scheme(given))
        host, _ = url.host, url.port
    except ValueError:
        raise WebError("it is not a web address", ErrorKind.BAD_ARGUMENTS) from None
    if url.scheme not in ("http", "https") or not host or " " in host:
        raise WebError("it is not an http or https address", ErrorKind.BAD_ARGUMENTS)
    if url.raw_user or url.raw_password:
        raise WebError("an address may not hold a user name or password", ErrorKind.BAD_ARGUMENTS)
    return url.with_fragment(None)


def users_address(given: str, what: str) -> "URL":
    """An address from the user, in which a mistake is raised before anything runs."""
    if not isinstance(given, str):
        raise TypeError(f"{what} is text, not {given!r}.")
    try:
        return web_address(given)
    except WebError as error:
        shown = "" if "@" in given else f" {given[:200]!r}"  # it may hold a password
        raise ValueError(f"{what}{shown} cannot be used: {error}.") from None


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        inner = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else None
        if inner := inner or ip.ipv4_mapped or ip.sixtofour:
            return is_public(str(inner))
        return ip.is_global and ip in _GLOBAL_UNICAST and not ip.teredo
    return ip.is_global and not ip.is_multicast and not any(ip in net for net in _INTERNAL)


async def resolve(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


class Guard:
    def __init__(self, allowed: Iterable[Site] = ()) -> None:
        self._allowed = list(allowed)

    def trusting(self, url: "URL") -> "Guard":
        """The same guard, for a request to an address that the user gave."""
        return Guard([*self._allowed, *filter(None, [Site.of(str(url))])])

    async def clear(self, url: "URL") -> list[str] | None:
        """The only IP addresses to connect to, or None for a host that the user allows.

        A second look-up could give another answer, so the connection must make none.
        """
        site = Site.of(str(url))
        if site and any(allowed.holds(site) for allowed in self._allowed):
            return None
        try:
            addresses = await resolve(url.raw_host or "", url.port or 0)
        except (OSError, UnicodeError):
            raise WebError(f"the host {url.host} was not found", ErrorKind.NOT_FOUND) from None
        if not all(map(is_public, addresses)):
            raise WebError(
                f"{url.host_port_subcomponent} is a private or loopback host, which the user has "
                "not allowed",
                ErrorKind.REFUSED,
            )
        return addresses
