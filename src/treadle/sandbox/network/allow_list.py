"""This module decides where a confined process may connect, and remembers what it refused."""

import socket
import threading
from collections.abc import Sequence

from treadle.core.hosts import LOCALHOST, AllowedHost, Destination, canonical_host, is_local
from treadle.sandbox.network.loopback import LOOPBACK_ADDRESSES

MAX_REFUSALS = 50


class Refused(Exception):
    """The allow-list lacks a destination. The message names the option that would add it."""


class AllowList:
    def __init__(self, allowed: Sequence[AllowedHost]) -> None:
        self._allowed = allowed
        self._refused: list[str] = []
        self.passed: set[Destination] = set()
        """These destinations were tried and not refused. They may have been unreachable."""
        self._lock = threading.Lock()

    def refused(self) -> tuple[str, ...]:
        with self._lock:
            return tuple(self._refused)

    def check(self, destination: Destination) -> None:
        """Raise Refused unless the destination is listed. No name is looked up."""
        if not self._allows(destination):
            raise self._refuse(destination, str(destination))
        self.passed.add(destination)

    def addresses(self, destination: Destination) -> list[str]:
        """Look up a listed destination, and return the addresses at which it may be reached.

        Whoever owns a name can point it at this machine or at a cloud's metadata service, so a
        loopback or link-local address must be listed itself.
        """
        found = {
            address: Destination(canonical_host(address), destination.port)
            for address in look_up(destination)
        }
        usable = [
            address
            for address, target in found.items()
            if not is_local(target.host) or self._allows(target)
        ]
        if not usable:
            self.passed.discard(destination)
            target = next(iter(found.values()))
            raise self._refuse(target, f"{destination}, which resolves to {target}")
        return usable

    def _allows(self, destination: Destination) -> bool:
        return any(each.allows(destination) for each in self._allowed)

    def _refuse(self, missing: Destination, description: str) -> Refused:
        with self._lock:
            if str(missing) not in self._refused and len(self._refused) < MAX_REFUSALS:
                self._refused.append(str(missing))
        return Refused(
            f"Treadle's sandbox refused {description}. The option --allow-host {missing} allows it."
        )


def look_up(destination: Destination) -> Sequence[str]:
    if destination.host == LOCALHOST:
        return LOOPBACK_ADDRESSES
    found = socket.getaddrinfo(destination.host, destination.port, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]
