"""This module reads the values of --allow-host, and says which destinations they allow."""

import ipaddress
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

LOCALHOST = "localhost"
FIRST_UNPRIVILEGED_PORT = 1024
DEFAULT_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}

_LOCALHOST_ADDRESSES = ("127.0.0.1", "::1", "0.0.0.0", "::")
_HOST_AND_PORT = re.compile(r"(\[[^\]]*:[^\]]*\]|[^:]*)(?::([^:]*))?")
# The last label is no number, because resolvers read `127.1` and `0x7f000001` as addresses.
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*(?!(?:[0-9]+|0x[0-9a-f]*)$)[a-z0-9_-]{1,63}")
_WANTED = "one HOST or HOST:PORT, such as example.com, *.example.com, localhost:5432 or [::1]:8080"


@dataclass(frozen=True)
class Destination:
    """A connection goes to this host and port. The host is written as `canonical_host` gives it."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str, default_port: int | None = None) -> "Destination":
        host, port = split_port(text)
        if (port := port or default_port) is None:
            raise ValueError("HOST:PORT")
        return cls(canonical_host(host), port)

    def __str__(self) -> str:
        return join_port(self.host, self.port)


@dataclass(frozen=True)
class AllowedHost:
    host: str
    """This is written as `canonical_host` gives it, after `*.` if it stands for subdomains."""
    port: int | None = None
    """None stands for any port."""

    @classmethod
    def parse(cls, text: str) -> "AllowedHost":
        """Read HOST[:PORT] or a URL. The ValueError has a phrase that says what is wanted."""
        text = text.strip()
        host, port = split_url(text) if "://" in text else split_port(text)
        if host.startswith("*."):
            domain = canonical_host(host[2:])
            if ip_address(host[2:].removesuffix(".")) or ip_address(domain):
                raise ValueError("a domain after *., such as *.example.com")
            return cls(f"*.{domain}", port)
        host = canonical_host(host)
        if host == LOCALHOST and port and port < FIRST_UNPRIVILEGED_PORT:
            raise ValueError(
                f"a port of {FIRST_UNPRIVILEGED_PORT} or more for localhost, "
                "because a lower one cannot be opened inside the sandbox"
            )
        return cls(host, port)

    def allows(self, destination: Destination) -> bool:
        if self.port not in (None, destination.port):
            return False
        if self.host.startswith("*."):
            return destination.host.endswith(self.host[1:])
        return destination.host == self.host

    def __str__(self) -> str:
        return join_port(self.host, self.port)


def canonical_host(text: str) -> str:
    """Return the one spelling that all spellings of a host share.

    A name is lower-case ASCII with no final dot, an address is in its shortest form with no
    brackets, and the addresses that mean `localhost` are `localhost`.
    """
    if not text.isascii():
        import idna

        try:
            text = idna.encode(text, uts46=True).decode()
        except UnicodeError:
            raise ValueError(_WANTED) from None
    text = text.lower().removesuffix(".")
    if address := ip_address(text):
        return LOCALHOST if str(address) in _LOCALHOST_ADDRESSES else str(address)
    if len(text) > 253 or not _NAME.fullmatch(text):
        raise ValueError(_WANTED)
    return text


def ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Return None for a name, and for an address with a zone, whose text could be anything."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    if isinstance(address, ipaddress.IPv6Address):
        return None if address.scope_id else address.ipv4_mapped or address
    return address


def is_local(host: str) -> bool:
    """Say whether a canonical host is this machine's loopback, or a link-local address."""
    address = ip_address(host)
    return address.is_loopback or address.is_link_local if address else host == LOCALHOST


def split_port(text: str) -> tuple[str, int | None]:
    if ip_address(text):
        return text, None
    if not (match := _HOST_AND_PORT.fullmatch(text)):
        raise ValueError(_WANTED)
    host, port = match.groups()
    if port is not None and not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 65536):
        raise ValueError("a port from 1 to 65535 after the colon, such as example.com:443")
    return host[1:-1] if ":" in host else host, int(port) if port else None


def split_url(text: str) -> tuple[str, int]:
    try:
        url = urlsplit(text)
    except ValueError:
        raise ValueError(_WANTED) from None
    host, port = split_port(url.netloc.rpartition("@")[2])
    if (port := port or DEFAULT_PORTS.get(url.scheme)) is None:
        raise ValueError("HOST:PORT, or a URL that has a port or starts with http:// or https://")
    return host, port


def join_port(host: str, port: int | None) -> str:
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
