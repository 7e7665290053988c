"""Proxies and certificates, as the system and the usual variables have them."""

import functools
import os
import ssl
import urllib.request
from urllib.parse import urlsplit

_BUNDLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    is_loopback = parts.hostname in ("localhost", "127.0.0.1", "::1")
    if is_loopback or urllib.request.proxy_bypass(parts.netloc):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")


def tls_for(url: str) -> ssl.SSLContext | bool:
    """What aiohttp takes as `ssl`. Raises OSError if a variable names no bundle."""
    if not url.startswith("https:"):
        return True
    return _trusting(next(filter(None, map(os.environ.get, _BUNDLES)), None))


@functools.cache
def _trusting(bundle: str | None) -> ssl.SSLContext:
    if bundle:
        return ssl.create_default_context(cafile=bundle)
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
