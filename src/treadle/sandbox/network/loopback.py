"""This module chooses the ports that are opened on the sandbox's own loopback."""

import itertools
import socket
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress

from treadle.core.hosts import FIRST_UNPRIVILEGED_PORT, LOCALHOST, AllowedHost

LOOPBACK_ADDRESSES = ("127.0.0.1", "::1")
MAX_LISTENERS = 253
"""Linux passes at most this many descriptors in one message."""
_MAX_REFUSING_LISTENERS = 64
_FIRST_PROXY_PORT = 61080
"""This is above the ports that Linux hands out, and no common server uses it."""
_LISTENING = "0A"
_REACHED_AT = {
    "127.0.0.1": ["127.0.0.1"],
    "0.0.0.0": ["127.0.0.1"],
    "::ffff:127.0.0.1": ["127.0.0.1"],
    "::1": ["::1"],
    "::": ["127.0.0.1", "::1"],
}


def plan_ports(allowed: Sequence[AllowedHost]) -> tuple[int, list[str]]:
    """Return the proxy's port, and each other ADDRESS:PORT on which to listen.

    A port of the machine that is not allowed is opened too, so that its refusal can be reported.
    That takes no port from the sandbox's own servers that they could have had outside it.
    """
    in_use = sorted(set(_machine_listeners()))
    listed = [each.port for each in allowed if each.host == LOCALHOST]
    forwarded = [(port, address) for port in listed if port for address in LOOPBACK_ADDRESSES]
    others = [(port, address) for port, address in in_use if port >= FIRST_UNPRIVILEGED_PORT]
    if None not in listed:
        others = others[:_MAX_REFUSING_LISTENERS]
    taken = {port for port, _ in forwarded + in_use}
    proxy_port = next(port for port in itertools.count(_FIRST_PROXY_PORT) if port not in taken)
    addresses = [f"{address}:{port}" for port, address in dict.fromkeys(forwarded + others)]
    return proxy_port, addresses[: MAX_LISTENERS - 1]


def _machine_listeners() -> Iterator[tuple[int, str]]:
    for name, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        with suppress(FileNotFoundError), open(f"/proc/net/{name}") as table:
            for row in itertools.islice(table, 1, None):
                _, local, _, state, _ = row.split(maxsplit=4)
                if state != _LISTENING:
                    break  # Linux lists the listening sockets first.
                digits, port = local.split(":")
                words = struct.iter_unpack(">I", bytes.fromhex(digits))
                packed = b"".join(struct.pack("=I", *word) for word in words)
                for address in _REACHED_AT.get(socket.inet_ntop(family, packed), ()):
                    yield int(port, 16), address
