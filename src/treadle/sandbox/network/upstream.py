"""This module finds the user's own proxy, through which the allowed traffic goes on."""

import base64
import ipaddress
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes, urlsplit

from treadle.core.errors import TreadleError
from treadle.core.hosts import Destination, canonical_host, ip_address, is_local, split_port


@dataclass(frozen=True)
class Upstream:
    address: Destination
    headers: Sequence[tuple[bytes, bytes]] = field(repr=False)
    """These log in to the proxy."""


class Upstreams:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._for_tunnels = _read_proxy(env, "https_proxy", "all_proxy", "http_proxy")
        self._for_plain_http = _read_proxy(env, "http_proxy", "all_proxy")
        self._exempt = (env.get("no_proxy") or env.get("NO_PROXY", "")).replace(",", " ").split()

    def choose(self, destination: Destination, *, is_tunnel: bool) -> Upstream | None:
        if is_local(destination.host) or any(_exempts(e, destination) for e in self._exempt):
            return None
        return self._for_tunnels if is_tunnel else self._for_plain_http


def _read_proxy(env: Mapping[str, str], *names: str) -> Upstream | None:
    """Read the first of these variables that is set, in lower case or in upper case."""
    for name in (spelling for lower in names for spelling in (lower, lower.upper())):
        if value := env.get(name, "").strip():
            try:
                return _parse_proxy(value)
            except ValueError:
                raise TreadleError(
                    f"--allow-host cannot send traffic through the proxy that {name} names.",
                    f"Set {name} to http://[USER:PASSWORD@]HOST:PORT, or unset it. "
                    "A SOCKS proxy or an https:// proxy does not work with --allow-host.",
                ) from None
    return None


def _parse_proxy(value: str) -> Upstream:
    url = urlsplit(value if "://" in value else f"http://{value}")
    if url.scheme != "http":
        raise ValueError("an http:// proxy")
    headers = []
    if url.username is not None:
        login = unquote_to_bytes(f"{url.username}:{url.password or ''}")
        headers.append((b"Proxy-Authorization", b"Basic " + base64.b64encode(login)))
    return Upstream(Destination.parse(url.netloc.rpartition("@")[2], 80), headers)


def _exempts(entry: str, destination: Destination) -> bool:
    """An entry of NO_PROXY is `*`, a range of addresses, or a host with its subdomains."""
    with suppress(ValueError):
        if "/" in entry:
            address = ip_address(destination.host)
            return address is not None and address in ipaddress.ip_network(entry, strict=False)
        host, port = split_port(entry.lstrip("*."))
        is_within = f".{destination.host}".endswith(f".{canonical_host(host)}")
        return is_within and port in (None, destination.port)
    return entry == "*"
